package session

// Connecting returns the MCP servers whose tools no session has yet.
func (m *Manager) Connecting() []string { return m.opts.Catalog.Connecting() }
