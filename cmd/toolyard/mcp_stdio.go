package main

import (
	"context"
	"os"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/mcp/bridge"
)

type mcpStdioCmd struct {
	serverFlags
}

func (c *mcpStdioCmd) Help() string {
	return `This is a bridge: start "toolyard serve" first. The client gets ToolSearch, ExecuteTool and the always-loaded tools.

Example:

	claude mcp add toolyard -- toolyard mcp stdio`
}

func (c *mcpStdioCmd) Run(ctx context.Context) error {
	client, err := connect(c.serverFlags, pb.NewMcpServiceClient)
	if err != nil {
		return err
	}
	return bridge.Run(ctx, client, os.Stdin, os.Stdout)
}
