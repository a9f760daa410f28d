//go:build integration && linux

package chaos

import (
	"context"
	"fmt"
	"strings"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/llm/llmtest"
)

const (
	messagesPerConversation = 3
	stepsPerMessage         = 2
	callsPerStep            = 2
	promptPrefix            = "Work on "
	answerPrefix            = "Done with "
)

// playModel makes a message's calls step by step, then answers. Their ledger ids
// follow from the history alone, so a step that is taken twice shows.
func playModel(req llmtest.Request) llmtest.Reply {
	message, step := "", 0
	for _, m := range req.Messages {
		for _, text := range m.Texts {
			if id, ok := strings.CutPrefix(text, promptPrefix); ok {
				message, step = id, 0
			}
		}
		if len(m.Calls) > 0 {
			step++
		}
	}
	if step == stepsPerMessage {
		return llmtest.Say(answerPrefix + message)
	}
	var reply llmtest.Reply
	for i := range callsPerStep {
		reply.Calls = append(reply.Calls, llmtest.Call{Name: markTool, Input: ledgerInput{fmt.Sprintf("%s-%d-%d", message, step, i), 60}.String()})
	}
	return reply
}

// chatClient holds one conversation after another.
type chatClient struct {
	*load
	name          string
	conversations []*conversation
}

// conversation is what a client sent, and saw across its streams.
type conversation struct {
	id       string
	messages []string
	entries  []*pb.Entry
}

func (c *chatClient) talk() {
	for n := 0; !c.stopping.Load(); n++ {
		if n%messagesPerConversation == 0 {
			c.conversations = append(c.conversations, &conversation{})
		}
		if !c.send(c.conversations[len(c.conversations)-1], fmt.Sprintf("%s-m%d", c.name, n)) {
			return
		}
	}
}

func (c *chatClient) send(conv *conversation, message string) bool {
	conv.messages = append(conv.messages, message)
	req := &pb.ChatRequest{ConversationId: conv.id, MessageId: message, Text: promptPrefix + message}
	return c.persist("message "+message, func(ctx context.Context) error {
		stream, err := c.chat.Chat(ctx, req)
		return receive(stream, err, func(response *pb.ChatResponse) error {
			if entry := response.GetEntry(); entry != nil {
				conv.id, conv.entries, req.AfterSequence = response.ConversationId, append(conv.entries, entry), entry.Sequence
				if entry.GetEvent().GetToolResult() != nil {
					c.calls.Add(1)
				}
			}
			return nil
		})
	})
}
