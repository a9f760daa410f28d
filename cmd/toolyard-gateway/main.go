// Command toolyard-gateway holds conversations between people and a model that uses Toolyard's tools.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/toolyard/toolyard/internal/gateway/conversation"
	"github.com/toolyard/toolyard/internal/rpc"
	"github.com/toolyard/toolyard/internal/telemetry"
)

// Exit codes, for scripts.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitDenied      = 3
	exitUnreachable = 4
)

const description = `The Toolyard gateway holds conversations with a model, whose tools a Toolyard server runs.

Exit codes: 0 done, 1 failed, 2 wrong usage, 3 a hook or the model refused, 4 a server cannot be reached.`

type cli struct {
	Version kong.VersionFlag `env:"-" help:"Print the version."`

	Serve serveCmd `cmd:"" default:"withargs" help:"Run the gateway."`
	Chat  chatCmd  `cmd:"" help:"Talk to the model, through a running gateway."`
}

// exitCode ends the program with a code, after its command has said why.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends a drain at once.
	context.AfterFunc(ctx, stop)
	parser := kong.Must(&cli{}, kong.Name("toolyard-gateway"), kong.Description(description), kong.DefaultEnvars("TOOLYARD"),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Vars{"version": "toolyard-gateway " + telemetry.Version(), "listen": "127.0.0.1:50052", "http_listen": "127.0.0.1:8052"})
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "toolyard-gateway: %v\nSee toolyard-gateway --help.\n", err)
		return exitUsage
	}
	err = command.Run()
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	text, code := explain(err)
	fmt.Fprintln(os.Stderr, "toolyard-gateway:", text)
	return code
}

// explain turns an error into words for a person, and an exit code.
func explain(err error) (string, int) {
	type statusError interface {
		error
		GRPCStatus() *status.Status
	}
	if inner, ok := errors.AsType[statusError](err); ok {
		err = inner // a wrapped status has its code in its message
	}
	switch s := status.Convert(err); {
	case s.Code() == codes.Unavailable && rpc.Reason(err) == "":
		return "cannot reach the gateway; start one with `toolyard-gateway serve`, or name it with --server\n  " + s.Message(), exitUnreachable
	case s.Code() == codes.Unavailable || errors.Is(err, conversation.ErrToolsUnavailable):
		return s.Message(), exitUnreachable
	case s.Code() == codes.Unauthenticated:
		return s.Message() + "; give a token with --token-file or TOOLYARD_TOKEN", exitFailed
	case s.Code() == codes.Unimplemented:
		return "--server does not name a gateway (the tool server has another port): " + s.Message(), exitUnreachable
	default:
		return s.Message(), exitFailed
	}
}
