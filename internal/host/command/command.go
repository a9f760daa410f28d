// Package command is the frame that both binaries' command lines share:
// signals, variables, help, version, completion and exit codes.
package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"reflect"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/toolyard/toolyard/internal/host/telemetry"
)

// Exit ends the program with a code, after its command has said why.
type Exit int

// The exit codes, for scripts.
const (
	Failed      Exit = 1
	Usage       Exit = 2
	Denied      Exit = 3
	Unreachable Exit = 4
)

func (e Exit) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// Common is embedded in a program's grammar.
type Common struct {
	Version    kong.VersionFlag `env:"-" help:"Print the version."`
	Completion completionCmd    `cmd:"" help:"Print a completion script for a shell."`
}

// Program is a binary's command line.
type Program struct {
	Name, Description string
	// Listen and HTTPListen are its default addresses.
	Listen, HTTPListen string
	// Explain turns an error into words for a person, and an exit code.
	Explain func(error) (string, Exit)
}

// Run parses the arguments into grammar, a pointer to a kong struct, runs the
// chosen command and returns the exit code.
func (p Program) Run(grammar any) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends a drain at once.
	context.AfterFunc(ctx, stop)
	parser := kong.Must(grammar, kong.Name(p.Name), kong.Description(p.Description), kong.DefaultEnvars("TOOLYARD"),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.TypeMapper(reflect.TypeFor[time.Duration](), kong.MapperFunc(decodeDuration)),
		kong.NamedMapper("path", kong.MapperFunc(decodePath)),
		kong.Vars{"version": p.Name + " " + telemetry.Version(), "listen": p.Listen, "http_listen": p.HTTPListen})
	args := os.Args[1:]
	switch {
	case len(args) == 0:
		args = []string{"--help"}
	case args[0] == "help" || args[0] == "version":
		args = append(args[1:], "--"+args[0])
	case args[0] == completeArgument:
		complete(os.Stdout, parser.Model.Node, args[1:])
		return 0
	}
	unsetEmptyVariables(parser.Model.Node)
	chosen, err := parser.Parse(args)
	if err != nil {
		node, _ := descend(parser.Model.Node, args)
		fmt.Fprintf(os.Stderr, "%s: %v\nSee %s --help.\n", p.Name, err, node.FullPath())
		return int(Usage)
	}
	err = chosen.Run()
	if code, ok := errors.AsType[Exit](err); ok || err == nil {
		return int(code)
	}
	// Kong joins the command's error to nothing, which would garble a status's message.
	if joined, ok := err.(interface{ Unwrap() []error }); ok && len(joined.Unwrap()) == 1 {
		err = joined.Unwrap()[0]
	}
	text, code := p.Explain(err)
	fmt.Fprintf(os.Stderr, "%s: %s\n", p.Name, text)
	return int(code)
}
