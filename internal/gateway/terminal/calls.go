package terminal

import (
	"context"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/sethvargo/go-retry"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/transcript"
)

const (
	// reconnectFor is how long a gateway may be away before a call gives up.
	reconnectFor = time.Minute
	retryEvery   = 250 * time.Millisecond
)

// reconnecting repeats a call while the gateway is unavailable. The call must be safe to repeat.
func reconnecting(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, reconnectFor)
	defer cancel()
	return retry.Constant(ctx, retryEvery, func(ctx context.Context) error {
		err := call(ctx)
		if status.Code(err) == codes.Unavailable {
			return retry.RetryableError(err)
		}
		return err
	})
}

// follow shows the conversation from its start, in place of any other.
func (m *model) follow() tea.Cmd {
	if m.unfollow != nil {
		m.unfollow()
	}
	ctx, stop := context.WithCancel(m.ctx)
	conversation, updates := m.conversation, make(chan transcript.Update, maxBatch)
	m.unfollow, m.updates, m.transcript, m.scroll = stop, updates, transcript.New(), 0
	return tea.Batch(m.nextUpdates(), func() tea.Msg {
		defer close(updates)
		err := transcript.Follow(ctx, m.client, conversation, 0, func(update transcript.Update) {
			select {
			case updates <- update:
			case <-ctx.Done():
			}
		})
		if ctx.Err() != nil {
			return nil
		}
		return followEnded{err}
	})
}

func (m *model) nextUpdates() tea.Cmd {
	from := m.updates
	return func() tea.Msg {
		first, open := <-from
		if !open {
			return nil
		}
		batch := []transcript.Update{first}
		for len(from) > 0 && len(batch) < maxBatch {
			batch = append(batch, <-from)
		}
		return updatesMsg{from, batch}
	}
}

// send waits only until the message is stored. Its run arrives through follow.
func (m *model) send() tea.Cmd {
	request := Start{m.conversation, m.mode, m.images}.request(m.input.Value())
	request.ChosenTools, request.CanAnswer = m.chosen, transcript.Answerable()
	m.input.Reset()
	m.sending, m.chosen, m.images, m.scroll, m.notice, m.undo = true, nil, nil, 0, "", nil
	m.sentIDs[request.MessageId] = true
	return func() tea.Msg {
		return sentMsg{request, reconnecting(m.ctx, func(ctx context.Context) error {
			stream, err := m.client.Chat(ctx, request)
			if err != nil {
				return err
			}
			first, err := stream.Recv()
			if err == nil {
				request.ConversationId = first.GetConversationId()
			}
			return err
		})}
	}
}

func (m *model) sent(msg sentMsg) tea.Cmd {
	m.sending = false
	if msg.err != nil {
		m.problem = status.Convert(msg.err).Message()
		m.restoreMessage(&pb.UserMessage{Text: msg.request.Text, ChosenTools: msg.request.ChosenTools, Images: msg.request.Images})
		return nil
	}
	if m.mode = pb.PermissionMode_PERMISSION_MODE_UNSPECIFIED; m.conversation != "" {
		return nil
	}
	m.conversation = msg.request.ConversationId
	return m.follow()
}

func (m *model) respond(reply *pb.ChatServiceRespondRequest) tea.Cmd {
	reply.ConversationId, m.answered, m.scroll = m.conversation, time.Now(), 0
	if filled := reply.GetElicitation().GetContentJson(); filled != "" {
		m.painter.filled[reply.RequestId] = filled
	}
	return func() tea.Msg {
		return answeredMsg{reply.GetApproval().GetReason(), reconnecting(m.ctx, func(ctx context.Context) error {
			_, err := m.client.Respond(ctx, reply)
			return err
		})}
	}
}

// cancel stops the run under way and those queued or, when only background agents are left, those.
func (m *model) cancel() tea.Cmd {
	again := time.Since(m.cancelled) < settleTime
	if m.cancelled = time.Now(); again {
		return nil // it was meant for the run that has just stopped
	}
	request := &pb.ChatServiceCancelRequest{ConversationId: m.conversation, Queued: true, All: !m.transcript.Running()}
	return func() tea.Msg {
		if _, err := m.client.Cancel(m.ctx, request); err != nil {
			return failedMsg{err}
		}
		return nil
	}
}

func (m *model) report(action pb.RecommendationAction) tea.Cmd {
	return func() tea.Msg {
		_, _ = m.client.ReportRecommendation(m.ctx, &pb.ReportRecommendationRequest{Action: action}) // only a metric
		return nil
	}
}
