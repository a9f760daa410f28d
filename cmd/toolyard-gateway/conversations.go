package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/terminal"
	"github.com/toolyard/toolyard/internal/gateway/transcript"
)

type conversationsCmd struct {
	List   listCmd   `cmd:"" default:"withargs" help:"List conversations, the latest first."`
	Rename renameCmd `cmd:"" help:"Give a conversation another title."`
	Export exportCmd `cmd:"" help:"Print a conversation as Markdown."`
}

type listCmd struct {
	Words []string `arg:"" optional:"" help:"Only those whose title, messages and answers have all of these."`
	gatewayFlags
}

func (c *listCmd) Run(ctx context.Context) error {
	return c.withClient(func(client pb.ChatServiceClient) error {
		for req := (&pb.ListConversationsRequest{Query: strings.Join(c.Words, " ")}); ; {
			page, err := client.ListConversations(ctx, req)
			for _, found := range page.GetConversations() {
				state := "idle"
				if found.Waiting {
					state = "waiting"
				} else if found.Running {
					state = "running"
				}
				fmt.Printf("%s  %s  %-7s  %s\n", found.ConversationId, found.UpdateTime.AsTime().Local().Format(time.DateTime), state, terminal.Printable(found.Title))
			}
			if req.PageToken = page.GetNextPageToken(); req.PageToken == "" {
				return err
			}
		}
	})
}

type renameCmd struct {
	ID    string `arg:"" help:"The conversation."`
	Title string `arg:"" help:"Its new title."`
	gatewayFlags
}

func (c *renameCmd) Run(ctx context.Context) error {
	return c.withClient(func(client pb.ChatServiceClient) error {
		_, err := client.RenameConversation(ctx, &pb.RenameConversationRequest{ConversationId: c.ID, Title: c.Title})
		return err
	})
}

type exportCmd struct {
	ID string `arg:"" help:"The conversation."`
	gatewayFlags
}

func (c *exportCmd) Run(ctx context.Context) error {
	return c.withClient(func(client pb.ChatServiceClient) error {
		conversation, log, err := transcript.Read(ctx, client, c.ID)
		if err == nil {
			_, err = fmt.Print(terminal.Printable(log.Export(conversation.Title)))
		}
		return err
	})
}
