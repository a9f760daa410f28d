// Command toolyard is the tool server and its command line.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

type cli struct {
	Eval   evalCmd   `cmd:"" help:"Measure search quality on a catalog and labelled queries."`
	Models modelsCmd `cmd:"" help:"Fetch and list embedding models for search."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	command := kong.Parse(&cli{}, kong.Name("toolyard"), kong.BindTo(ctx, (*context.Context)(nil)))
	command.FatalIfErrorf(command.Run())
}
