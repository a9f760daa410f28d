package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

type mcpEntries = map[string]json.RawMessage

type mcpFile struct {
	MCPServers mcpEntries `json:"mcpServers"`
	Servers    mcpEntries `json:"servers"`
	Inputs     []mcpInput `json:"inputs"`
	// MCP is the section of VS Code's and of Gemini's settings.
	MCP struct {
		Servers  mcpEntries `json:"servers"`
		Inputs   []mcpInput `json:"inputs"`
		Allowed  []string   `json:"allowed"`
		Excluded []string   `json:"excluded"`
	} `json:"mcp"`
	// Projects is where Claude Code keeps each folder's own servers.
	Projects map[string]struct {
		MCPServers mcpEntries `json:"mcpServers"`
		turnedOff
	} `json:"projects"`
	turnedOff
	// excludedTools are those that Gemini's settings turn off, of any server.
	excludedTools []string
}

// turnedOff is how Claude Code disables servers, which may be those of another file.
type turnedOff struct {
	Own    []string `json:"disabledMcpServers"`
	Shared []string `json:"disabledMcpjsonServers"`
}

type mcpInput struct {
	ID      string `json:"id"`
	Default scalar `json:"default"`
}

// LoadMCP reads MCP files, and returns their servers sorted by name. Of two with
// one name the later wins. A file that cannot be read is an error, while an entry
// that cannot be used only disables its own server.
func LoadMCP(vars Variables, paths ...string) ([]Source, error) {
	byName, disabled := map[string]Source{}, []string(nil)
	for _, path := range paths {
		text, err := ReadText(path)
		if err != nil {
			return nil, fmt.Errorf("read --mcp-config: %w", err)
		}
		servers, off, err := parseMCP(path, text, vars)
		if err != nil {
			return nil, err
		}
		disabled = append(disabled, off...)
		for _, server := range servers {
			byName[server.Name] = server
		}
		if len(byName) > MaxMCPServers {
			return nil, fmt.Errorf("%s: there are more servers than the limit of %d", path, MaxMCPServers)
		}
	}
	var servers []Source
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		servers = append(servers, byName[name])
	}
	disable(servers, disabled)
	return servers, nil
}

// disable turns off the sources with these names.
func disable(sources []Source, names []string) {
	for i := range sources {
		if s := &sources[i]; slices.Contains(names, s.Name) {
			s.Disabled, s.Problem, s.Warnings = true, "", nil
		}
	}
}

// findEntries returns a file's entries, as Claude Code would write them.
func findEntries(path string, text []byte, workspace string, file *mcpFile) (mcpEntries, error) {
	if strings.EqualFold(filepath.Ext(path), ".toml") {
		return codexEntries(path, text)
	}
	var root mcpEntries
	if err := DecodeJSONC(path, text, &root); err != nil {
		return nil, err
	}
	if isOpencode(path, root) {
		return opencodeEntries(path, root)
	}
	if err := DecodeJSONC(path, text, file); err != nil {
		return nil, err
	}
	file.excludedTools = append(words(root["excludeTools"]), words([]byte(gjson.GetBytes(root["tools"], "exclude").Raw))...)
	entries, hasSection := mcpEntries{}, file.Projects != nil
	for _, section := range []mcpEntries{file.MCP.Servers, file.Servers, file.MCPServers, file.Projects[workspace].MCPServers} {
		maps.Copy(entries, section)
		hasSection = hasSection || section != nil
	}
	if maps.DeleteFunc(root, func(key string, _ json.RawMessage) bool { return isCommentKey(key) }); hasSection {
		return entries, nil
	}
	// Plugins write their servers with no section around them. Any other setting shows that this is another kind of file.
	for _, raw := range root {
		var entry struct{ Command, URL string }
		if json.Unmarshal(raw, &entry) != nil || entry.Command+entry.URL == "" {
			return nil, fmt.Errorf(`%s: found no servers; put them under "mcpServers" or "servers"`, path)
		}
	}
	return root, nil
}

// parseMCP also returns the names of the servers that the file turns off.
func parseMCP(path string, text []byte, vars Variables) (servers []Source, disabled []string, err error) {
	var file mcpFile
	entries, err := findEntries(path, text, vars.Workspace, &file)
	if err != nil {
		return nil, nil, err
	}
	if len(entries) > MaxMCPServers {
		return nil, nil, fmt.Errorf("%s: there are more servers than the limit of %d", path, MaxMCPServers)
	}
	for name, raw := range entries {
		if isCommentKey(name) {
			continue
		}
		server := readEntry(name, raw, expander{Variables: vars, pluginRoot: PluginRoot(path), inputs: slices.Concat(file.Inputs, file.MCP.Inputs)})
		if slices.Contains(file.MCP.Excluded, name) || file.MCP.Allowed != nil && !slices.Contains(file.MCP.Allowed, name) {
			server.Disabled, server.Problem = true, ""
		}
		server.Exclude = append(server.Exclude, toolsOf(name, file.excludedTools)...)
		if server.Problem != "" {
			server.Disabled, server.Problem = true, path+": "+server.Problem
		}
		servers = append(servers, server)
	}
	project := file.Projects[vars.Workspace]
	return servers, slices.Concat(file.Own, file.Shared, project.Own, project.Shared), nil
}

// toolsOf picks a server's own names out of Gemini's, which are server__tool or mcp_server_tool.
// A name without a server may be any server's.
func toolsOf(server string, names []string) (own []string) {
	for _, name := range names {
		if !strings.Contains(name, "__") && !strings.HasPrefix(name, "mcp_") {
			own = append(own, name)
		}
		for _, prefix := range []string{server + "__", "mcp_" + server + "_"} {
			if rest, ok := strings.CutPrefix(name, prefix); ok {
				own = append(own, rest)
			}
		}
	}
	return own
}

// scalar is a string that may have been written as a number or a boolean.
type scalar string

func (s *scalar) UnmarshalJSON(raw []byte) error {
	if bytes.ContainsAny(raw[:1], `"{[n`) {
		return json.Unmarshal(raw, (*string)(s))
	}
	*s = scalar(raw)
	return nil
}
