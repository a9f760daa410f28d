// Command toolyard is the tool server and its command line.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/toolyard/toolyard/internal/app"
	"github.com/toolyard/toolyard/internal/telemetry"
)

// Exit codes, for scripts.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitDenied      = 3
	exitUnreachable = 4
)

const description = `Toolyard searches, suggests and runs tools for LLM agents, over gRPC.

Exit codes: 0 done, 1 failed or nothing found, 2 wrong usage, 3 the call was denied, 4 the server cannot be reached.`

type cli struct {
	Version kong.VersionFlag `env:"-" help:"Print the version."`

	Serve  serveCmd  `cmd:"" help:"Run the tool server."`
	Search searchCmd `cmd:"" help:"Find tools by what they do."`
	Exec   execCmd   `cmd:"" help:"Run a tool."`
	Tools  toolsCmd  `cmd:"" help:"List the tools, or show one in full."`
	Doctor doctorCmd `cmd:"" help:"Say what is in force on a server, and what needs attention."`
	MCP    mcpCmd    `cmd:"" name:"mcp" help:"Manage MCP servers, or serve MCP on standard input and output."`
	Eval   evalCmd   `cmd:"" help:"Measure search quality on a catalog and labelled queries."`
	Models modelsCmd `cmd:"" help:"Fetch and list embedding models for search."`
}

// exitCode ends the program with a code, after its command has said why.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func main() {
	app.RunIfHelper()
	os.Exit(run())
}

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends a drain at once.
	context.AfterFunc(ctx, stop)
	parser := kong.Must(&cli{}, kong.Name("toolyard"), kong.Description(description), kong.DefaultEnvars("TOOLYARD"),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Vars{"version": "toolyard " + telemetry.Version(), "listen": "127.0.0.1:50051", "http_listen": "127.0.0.1:8051"})
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "toolyard: %v\nSee toolyard --help.\n", err)
		return exitUsage
	}
	err = command.Run()
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	text, code := explain(err)
	fmt.Fprintln(os.Stderr, "toolyard:", text)
	return code
}
