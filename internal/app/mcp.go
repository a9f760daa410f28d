package app

import "context"

// MCPConfig holds the flags of MCP.
type MCPConfig struct{}

// startMCP connects the upstreams and mounts the front door.
func (a *App) startMCP(context.Context) error {
	loaded := make(chan struct{})
	close(loaded)
	a.loaded = loaded
	return nil
}
