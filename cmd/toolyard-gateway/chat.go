package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/alecthomas/kong"
	"github.com/mattn/go-isatty"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/command"
	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/gateway/terminal"
	"github.com/toolyard/toolyard/internal/rpc"
)

type chatCmd struct {
	Prompt      string           `short:"p" env:"-" help:"Send this message, print the answer, and exit. So does a message on a pipe. Calls that need approval are denied."`
	JSON        bool             `env:"-" help:"With -p or a pipe: print every entry as a line of JSON."`
	Resume      resumeFlag       `env:"-" placeholder:"[ID]" help:"Continue this conversation, or the latest."`
	Server      string           `default:"${listen}" placeholder:"ADDR" help:"The gateway's gRPC address (${default})."`
	Credentials rpc.ClientConfig `embed:"" group:"Credentials"`
}

// resumeFlag's value may be left out.
type resumeFlag struct {
	set bool
	id  string
}

func (f *resumeFlag) Decode(ctx *kong.DecodeContext) error {
	if f.set = true; !ctx.Scan.Peek().IsValue() {
		return nil
	}
	return ctx.Scan.PopValueInto("id", &f.id)
}

func (f *resumeFlag) conversation(ctx context.Context, client pb.ChatServiceClient) (string, error) {
	if !f.set || f.id != "" {
		return f.id, nil
	}
	latest, err := client.ListConversations(ctx, &pb.ListConversationsRequest{PageSize: 1})
	if err != nil {
		return "", err
	}
	if len(latest.GetConversations()) == 0 {
		return "", errors.New("there is no conversation to resume")
	}
	return latest.GetConversations()[0].GetConversationId(), nil
}

func (c *chatCmd) Run(ctx context.Context) error {
	conn, err := rpc.Dial(c.Server, c.Credentials, rpc.Telemetry{})
	if err != nil {
		return err
	}
	defer conn.Close()
	client := pb.NewChatServiceClient(conn)
	conversation, err := c.Resume.conversation(ctx, client)
	if err != nil {
		return err
	}
	if c.Prompt != "" || !isatty.IsTerminal(os.Stdin.Fd()) {
		return c.print(ctx, client, conversation)
	}
	if c.JSON || !isatty.IsTerminal(os.Stdout.Fd()) {
		fmt.Fprintln(os.Stderr, "toolyard-gateway: give the message with -p, or on standard input")
		return command.Usage
	}
	if conversation, err = terminal.Chat(ctx, client, conversation); conversation != "" {
		fmt.Println("To continue: toolyard-gateway chat --resume", conversation)
	}
	return err
}

func (c *chatCmd) print(ctx context.Context, client pb.ChatServiceClient, conversation string) error {
	if c.Prompt == "" {
		text, err := io.ReadAll(io.LimitReader(os.Stdin, config.MaxTextBytes))
		if err == nil {
			text, err = config.CleanText(text)
		}
		if c.Prompt = string(text); err != nil {
			return fmt.Errorf("standard input: %w", err)
		}
	}
	end, err := terminal.Printer{Client: client, JSON: c.JSON, Out: os.Stdout, Notes: os.Stderr}.Run(ctx, conversation, c.Prompt)
	switch {
	case err != nil || end.GetStatus() == pb.RunStatus_RUN_STATUS_COMPLETED:
		return err
	case end.GetStatus() == pb.RunStatus_RUN_STATUS_BLOCKED || end.GetStatus() == pb.RunStatus_RUN_STATUS_REFUSED:
		return command.Denied
	}
	return command.Failed
}
