package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/command"
	"github.com/toolyard/toolyard/internal/rpc"
)

// reconnectFor is how long a gateway may be away during a run.
const reconnectFor = time.Minute

type chatCmd struct {
	Prompt      string           `short:"p" required:"" env:"-" help:"Send this message, print the answer, and exit. Calls that need approval are denied."`
	Resume      string           `env:"-" placeholder:"ID" help:"Continue this conversation."`
	Server      string           `default:"${listen}" placeholder:"ADDR" help:"The gateway's gRPC address (${default})."`
	Credentials rpc.ClientConfig `embed:"" group:"Credentials"`
}

func (c *chatCmd) Run(ctx context.Context) error {
	conn, err := rpc.Dial(c.Server, c.Credentials, rpc.Telemetry{})
	if err != nil {
		return err
	}
	defer conn.Close()
	client := pb.NewChatServiceClient(conn)
	req := &pb.ChatRequest{ConversationId: c.Resume, MessageId: rand.Text(), Text: c.Prompt}
	var heard time.Time
	for {
		stream, err := client.Chat(ctx, req)
		for err == nil {
			var response *pb.ChatResponse
			if response, err = stream.Recv(); err != nil {
				break
			}
			entry := response.GetEntry()
			heard, req.ConversationId, req.AfterSequence = time.Now(), response.ConversationId, max(req.AfterSequence, entry.GetSequence())
			if entry.GetMessageId() != req.MessageId {
				continue
			}
			if text := entry.GetText(); text != nil {
				fmt.Println(printable(text.Text))
			} else if end := entry.GetRunEnded(); end != nil {
				return exitOf(end)
			}
		}
		if ctx.Err() != nil && !heard.IsZero() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
			defer cancel()
			_, _ = client.Cancel(ctx, &pb.ChatServiceCancelRequest{ConversationId: req.ConversationId, MessageId: req.MessageId})
		}
		if status.Code(err) != codes.Unavailable || time.Since(heard) > reconnectFor {
			return err
		}
		time.Sleep(250 * time.Millisecond)
	}
}

func exitOf(end *pb.RunEnded) error {
	if end.Status == pb.RunStatus_RUN_STATUS_COMPLETED {
		return nil
	}
	fmt.Fprintln(os.Stderr, "toolyard-gateway:", printable(end.Error))
	if end.Status == pb.RunStatus_RUN_STATUS_BLOCKED || end.Status == pb.RunStatus_RUN_STATUS_REFUSED {
		return command.Denied
	}
	return command.Failed
}

// printable keeps a model's text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}
