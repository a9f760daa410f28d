package gatewaytest

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
)

// patience turns a stream that hangs into a failure.
const patience = 2 * time.Minute

// Stream is one message's Chat stream, as a frontend keeps it. It fails the
// test on a gap or a repeat, and on a draft that is not the start of its entry.
type Stream struct {
	Conversation, Message string
	Entries               Entries
	// Drafts holds the text of the open drafts, by id.
	Drafts map[string]string

	t      testing.TB
	stream grpc.ServerStreamingClient[pb.ChatResponse]
	drop   context.CancelFunc
	last   int64
}

// Send starts a Chat, and waits until its message is stored.
func (g *Gateway) Send(req *pb.ChatRequest) *Stream {
	g.t.Helper()
	s := &Stream{t: g.t}
	s.open(g, req)
	return s.Until(func(*pb.ChatResponse) bool { return true })
}

// Say sends a message, to a new conversation if that is "", and waits for its run to end.
func (g *Gateway) Say(conversation, text string) *Stream {
	g.t.Helper()
	return g.Send(&pb.ChatRequest{ConversationId: conversation, Text: text}).Finish()
}

// Refusal returns the error of a Chat that must be refused.
func (g *Gateway) Refusal(req *pb.ChatRequest) error {
	stream, err := g.Chat(g.t.Context(), req)
	if err == nil {
		_, err = stream.Recv()
	}
	return err
}

// Log reads a whole conversation.
func (g *Gateway) Log(conversation string) (entries Entries) {
	g.t.Helper()
	for {
		page, err := g.ReadConversation(g.t.Context(), &pb.ReadConversationRequest{ConversationId: conversation, AfterSequence: int64(len(entries))})
		if err != nil {
			g.t.Fatalf("ReadConversation: %v", err)
		}
		if entries = append(entries, page.Entries...); int64(len(entries)) >= page.Conversation.LastSequence {
			return entries
		}
	}
}

func (s *Stream) open(g *Gateway, req *pb.ChatRequest) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	stream, err := g.Chat(ctx, req)
	if s.stream, s.drop, s.Drafts = stream, cancel, map[string]string{}; err != nil {
		s.t.Fatalf("Chat: %v", err)
	}
}

// Reconnect drops the stream, and goes on from its last entry at a gateway.
func (s *Stream) Reconnect(g *Gateway) *Stream {
	s.t.Helper()
	s.drop()
	s.open(g, &pb.ChatRequest{MessageId: s.Message, AfterSequence: s.last})
	return s
}

// Until reads until a response is as wanted.
func (s *Stream) Until(wanted func(*pb.ChatResponse) bool) *Stream {
	s.t.Helper()
	for {
		response, err := s.next()
		if err != nil {
			s.t.Fatalf("the stream ended too soon: %v\nafter %v", err, s.Entries)
		} else if wanted(response) {
			return s
		}
	}
}

// UntilDraft reads until an open draft has this text.
func (s *Stream) UntilDraft(text string) *Stream {
	s.t.Helper()
	return s.Until(func(r *pb.ChatResponse) bool { return s.Drafts[r.GetDraft().GetDraftId()] == text })
}

// UntilRequest reads until a request, and returns it.
func (s *Stream) UntilRequest() (request *pb.Request) {
	s.t.Helper()
	s.Until(func(r *pb.ChatResponse) bool {
		request = r.GetEntry().GetEvent().GetRequest()
		return request != nil
	})
	return request
}

// Finish reads to the end.
func (s *Stream) Finish() *Stream {
	s.t.Helper()
	for {
		if _, err := s.next(); errors.Is(err, io.EOF) {
			return s
		} else if err != nil {
			s.t.Fatalf("Chat: %v\nafter %v", err, s.Entries)
		}
	}
}

func (s *Stream) next() (*pb.ChatResponse, error) {
	response, err := s.stream.Recv()
	if err != nil {
		return nil, err
	}
	s.Conversation, s.Message = response.ConversationId, response.MessageId
	if d := response.GetDraft(); d.GetDiscarded() {
		delete(s.Drafts, d.DraftId)
	} else if d != nil {
		s.Drafts[d.DraftId] += d.Text
	}
	entry := response.GetEntry()
	if entry == nil {
		return response, nil
	}
	if s.last != 0 && entry.Sequence != s.last+1 {
		s.t.Errorf("entry %d came after %d", entry.Sequence, s.last)
	}
	s.Entries, s.last = append(s.Entries, entry), entry.Sequence
	for _, text := range []*pb.ModelText{entry.GetText(), entry.GetThinking()} {
		if draft := s.Drafts[text.GetDraftId()]; !strings.HasPrefix(text.GetText(), draft) {
			s.t.Errorf("the draft %q was replaced by %q", draft, text.GetText())
		}
		delete(s.Drafts, text.GetDraftId())
	}
	return response, nil
}

// Expect fails the test unless the run has ended with the status, and with each of the texts in its error.
func (s *Stream) Expect(status pb.RunStatus, texts ...string) *Stream {
	s.t.Helper()
	end := s.Entries[len(s.Entries)-1].GetRunEnded()
	ok := end.GetStatus() == status
	for _, text := range texts {
		ok = ok && strings.Contains(end.GetError(), text)
	}
	if !ok {
		s.t.Fatalf("the run ended with {%v}, want %v with %q", end, status, texts)
	}
	return s
}

// The statuses, for short.
const (
	Completed = pb.RunStatus_RUN_STATUS_COMPLETED
	Cancelled = pb.RunStatus_RUN_STATUS_CANCELLED
	Failed    = pb.RunStatus_RUN_STATUS_FAILED
	Blocked   = pb.RunStatus_RUN_STATUS_BLOCKED
	Stopped   = pb.RunStatus_RUN_STATUS_STOPPED
	Limited   = pb.RunStatus_RUN_STATUS_LIMIT_REACHED
	Refused   = pb.RunStatus_RUN_STATUS_REFUSED
)

// Entries is part of a conversation's log.
type Entries []*pb.Entry

// Text joins what the conversation's own model wrote, a block to a line.
func (entries Entries) Text() string {
	var lines []string
	for _, entry := range entries {
		if entry.GetText() != nil && entry.ParentCallId == "" {
			lines = append(lines, entry.GetText().Text)
		}
	}
	return strings.Join(lines, "\n")
}

// Kinds names each entry in order, an event by its own kind, such as "tool_call".
func (entries Entries) Kinds() (kinds []string) {
	for _, entry := range entries {
		m := entry.ProtoReflect()
		if event := entry.GetEvent(); event != nil {
			m = event.ProtoReflect()
		}
		kinds = append(kinds, string(m.WhichOneof(m.Descriptor().Oneofs().Get(0)).Name()))
	}
	return kinds
}

// Events returns the events that get, such as (*pb.Event).GetNotice, finds.
func Events[T any](entries Entries, get func(*pb.Event) *T) (found []*T) {
	for _, entry := range entries {
		if event := get(entry.GetEvent()); event != nil {
			found = append(found, event)
		}
	}
	return found
}
