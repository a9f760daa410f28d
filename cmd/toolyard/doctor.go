package main

import (
	"context"
	"fmt"
	"strings"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/command"
)

type doctorCmd struct {
	clientFlags
}

func (c *doctorCmd) Run(ctx context.Context) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	report, err := client.GetStatus(ctx, &pb.GetStatusRequest{})
	if err != nil {
		return err
	}
	findings := report.GetChecks()
	for _, server := range report.GetMcpServers() {
		findings = append(findings, serverFinding(server))
	}
	if c.JSON {
		err = printJSON(report)
	} else {
		fmt.Printf("Toolyard %s at %s, with %d tools\n", report.GetVersion(), c.Server, report.GetToolCount())
		printFindings(findings)
	}
	for _, finding := range findings {
		if err == nil && !finding.GetOk() {
			return command.Failed
		}
	}
	return err
}

func printFindings(findings []*pb.Check) {
	for _, finding := range findings {
		mark := "ok  "
		if !finding.GetOk() {
			mark = "WARN"
		}
		fmt.Printf("%s  %s: %s\n", mark, printable(finding.GetName()), strings.ReplaceAll(printable(finding.GetDetail()), "\n", "\n        "))
	}
}

func serverFinding(s *pb.McpServerStatus) *pb.Check {
	state := strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(s.GetState().String(), "MCP_SERVER_STATE_"), "_", " "))
	lines := append([]string{fmt.Sprintf("%s, %d tools (%s)", state, s.GetToolCount(), s.GetTransport())}, s.GetWarnings()...)
	if s.GetLastError() != "" {
		lines = append(lines, "last error: "+s.GetLastError())
	}
	for line := range strings.Lines(strings.TrimSpace(s.GetStderrTail())) {
		lines = append(lines, "stderr: "+strings.TrimSpace(line))
	}
	well := s.GetState() == pb.McpServerState_MCP_SERVER_STATE_READY || s.GetState() == pb.McpServerState_MCP_SERVER_STATE_IDLE ||
		s.GetState() == pb.McpServerState_MCP_SERVER_STATE_DISABLED && s.GetLastError() == ""
	return &pb.Check{Name: "mcp " + s.GetName(), Ok: well && len(s.GetWarnings()) == 0, Detail: strings.Join(lines, "\n")}
}
