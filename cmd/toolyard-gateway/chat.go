package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/mattn/go-isatty"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/gateway/conversation"
	"github.com/toolyard/toolyard/internal/gateway/terminal"
	"github.com/toolyard/toolyard/internal/host/command"
	"github.com/toolyard/toolyard/internal/host/rpc"
)

type chatCmd struct {
	Prompt         string     `short:"p" env:"-" help:"Send this message, print the answer, and exit. Text on a pipe is added to it, or is the message. Calls that need approval are denied."`
	Image          []string   `env:"-" sep:"none" placeholder:"FILE" help:"Attach this image to the first message. May be repeated."`
	JSON           bool       `env:"-" help:"With -p or a pipe: print every entry as a line of JSON."`
	Resume         resumeFlag `env:"-" placeholder:"[ID]" help:"Continue this conversation, or the latest."`
	PermissionMode modeFlag   `env:"-" placeholder:"MODE" help:"default, acceptEdits, plan, dontAsk or bypassPermissions, no wider than the tool server's own."`
	gatewayFlags
}

// gatewayFlags say how to reach a running gateway.
type gatewayFlags struct {
	Server      string           `env:"TOOLYARD_GATEWAY" default:"${listen}" placeholder:"ADDR" help:"The gateway's gRPC address (${default})."`
	Credentials rpc.ClientConfig `embed:"" group:"Credentials"`
}

func (f gatewayFlags) withClient(use func(pb.ChatServiceClient) error) error {
	conn, err := rpc.Dial(f.Server, f.Credentials, rpc.Telemetry{})
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(pb.NewChatServiceClient(conn))
}

// pipeWait is how long a pipe may be silent when -p has a message already. A
// parent process may have left one open that nothing will ever be written to.
const pipeWait = 3 * time.Second

type modeFlag pb.PermissionMode

func (f *modeFlag) UnmarshalText(text []byte) error {
	for name, mode := range pb.PermissionMode_value {
		if mode != 0 && strings.EqualFold(strings.ReplaceAll(name, "_", ""), "PermissionMode"+string(text)) {
			*f = modeFlag(mode)
			return nil
		}
	}
	return fmt.Errorf("%q must be default, acceptEdits, plan, dontAsk or bypassPermissions", text)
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
	return c.withClient(func(client pb.ChatServiceClient) error { return c.talk(ctx, client) })
}

func (c *chatCmd) talk(ctx context.Context, client pb.ChatServiceClient) error {
	conversation, err := c.Resume.conversation(ctx, client)
	if err != nil {
		return err
	}
	start := terminal.Start{Conversation: conversation, Mode: pb.PermissionMode(c.PermissionMode)}
	for _, path := range c.Image {
		if start.Images, err = terminal.AddImage(start.Images, path); err != nil {
			return fmt.Errorf("--image: %w", err)
		}
	}
	if c.Prompt != "" || !isatty.IsTerminal(os.Stdin.Fd()) {
		return c.print(ctx, client, start)
	}
	if c.JSON || !isatty.IsTerminal(os.Stdout.Fd()) {
		fmt.Fprintln(os.Stderr, "toolyard-gateway: give the message with -p, or on standard input")
		return command.Usage
	}
	if conversation, err = terminal.Chat(ctx, client, start); conversation != "" {
		fmt.Println("To continue: toolyard-gateway chat --resume", conversation)
	}
	return err
}

func (c *chatCmd) print(ctx context.Context, client pb.ChatServiceClient, start terminal.Start) error {
	text, err := c.message(ctx)
	if err != nil {
		return fmt.Errorf("standard input: %w", err)
	}
	end, err := terminal.Printer{Client: client, JSON: c.JSON, Out: os.Stdout, Notes: os.Stderr}.Run(ctx, start, text)
	switch {
	case err != nil || end.GetStatus() == pb.RunStatus_RUN_STATUS_COMPLETED:
		return err
	case end.GetStatus() == pb.RunStatus_RUN_STATUS_BLOCKED || end.GetStatus() == pb.RunStatus_RUN_STATUS_REFUSED:
		return command.Denied
	}
	return command.Failed
}

// message is the text of -p, and then that of standard input.
func (c *chatCmd) message(ctx context.Context) (string, error) {
	if isatty.IsTerminal(os.Stdin.Fd()) {
		return c.Prompt, nil
	}
	input, begun := bufio.NewReader(os.Stdin), make(chan struct{})
	go func() {
		defer close(begun)
		_, _ = input.Peek(1) // reading on meets the same error
	}()
	var silent <-chan time.Time
	if c.Prompt != "" {
		silent = time.After(pipeWait)
	}
	select {
	case <-begun:
	case <-silent:
		fmt.Fprintf(os.Stderr, "toolyard-gateway: standard input was silent for %v, and is left out\n", pipeWait)
		return c.Prompt, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
	piped, err := io.ReadAll(io.LimitReader(input, 2*conversation.MaxTextBytes+4)) // as UTF-16 it may be twice as long
	if err == nil && len(piped) > 2*conversation.MaxTextBytes+2 {
		err = fmt.Errorf("a message may have %d bytes; put long text in a file for the model to read", conversation.MaxTextBytes)
	}
	if err == nil {
		piped, err = config.CleanText(piped)
	}
	if c.Prompt == "" || len(piped) == 0 {
		return c.Prompt + string(piped), err
	}
	return c.Prompt + "\n\n" + string(piped), err
}
