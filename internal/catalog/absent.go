package catalog

// Absent is an MCP server whose tools are not known.
type Absent struct {
	Server string
	// Prefix is how the names of its tools would begin.
	Prefix string
	Reason Absence
}

// Absence completes a sentence about a server.
type Absence string

// Why a server's tools are not known.
const (
	Connecting Absence = "is still connecting"
	Failed     Absence = "could not be started or reached"
	NeedsLogin Absence = "waits for `toolyard mcp login`"
	Disabled   Absence = "is disabled"
)

func (a Absent) String() string { return "The MCP server " + a.Server + " " + string(a.Reason) }

// SetAbsent records the servers that have brought no tools.
func (c *Catalog) SetAbsent(servers []Absent) { c.absent.Store(&servers) }

// Absent returns what [Catalog.SetAbsent] recorded.
func (c *Catalog) Absent() []Absent {
	if servers := c.absent.Load(); servers != nil {
		return *servers
	}
	return nil
}

// Absent is [Catalog.Absent].
func (f *Filter) Absent() []Absent { return f.catalog.Absent() }

// Connecting names the absent servers that may bring their tools at any moment.
func (c *Catalog) Connecting() (names []string) {
	for _, a := range c.Absent() {
		if a.Reason == Connecting {
			names = append(names, a.Server)
		}
	}
	return names
}
