package app

import (
	"context"
	"time"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/mcp/upstream"
)

// MCPConfig holds the flags of MCP.
type MCPConfig struct {
	Lazy        bool          `help:"Start a server whose tools are remembered only when one is called."`
	IdleTimeout time.Duration `placeholder:"DURATION" help:"Stop a lazy server that has not been called for this long. By default it runs on."`
	Pin         bool          `help:"Hold back a tool that is new or has changed, until 'toolyard mcp approve'."`
}

// startMCP connects the upstreams and mounts the front door.
func (a *App) startMCP(context.Context) error {
	cfg := a.cfg.MCP
	upstreams, err := upstream.Start(upstream.Options{
		Files: a.cfg.MCPConfig, Workspace: a.cfg.Workspace, DataDir: a.cfg.DataDir, Lazy: cfg.Lazy, IdleTimeout: cfg.IdleTimeout, Pin: cfg.Pin,
		Catalog: a.catalog, Tracer: a.telemetry.Tracer(), Log: a.log,
	})
	if err != nil {
		return err
	}
	a.background(upstreams.Run)
	a.loaded = upstreams.Loaded()
	a.reporters = append(a.reporters, func(report *pb.GetStatusResponse) {
		var stale error
		if report.McpServers, stale = upstreams.Status(); stale != nil {
			report.Checks = append(report.Checks, &pb.Check{Name: "mcp configuration", Detail: "the edit is not in force: " + stale.Error()})
		}
	})
	return nil
}
