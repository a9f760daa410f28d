package turn

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/tool"
	"github.com/toolyard/toolyard/internal/wire"
)

// maxRequestBytes keeps a request, which a tool may make of anything, within a response.
const maxRequestBytes = 4<<20 - 4<<10

// ErrWithdrawn means that a request was closed without an answer.
var ErrWithdrawn = errors.New("the request was withdrawn")

// Ask implements [tool.Client]. Visibility never hides a request.
func (c *card) Ask(ctx context.Context, asked tool.Request) (tool.Answer, error) {
	u := c.run
	if u.direct != nil {
		return u.direct.Ask(ctx, asked)
	}
	request := wire.Request(asked)
	kind := wire.RequestKind(request)
	if !slices.Contains(u.canAnswer, kind) {
		return tool.Answer{}, tool.ErrNobodyToAsk
	}
	if proto.Size(request) > maxRequestBytes {
		return tool.Answer{}, errors.New("the request is too large to send to the caller")
	}
	ctx, withdraw := context.WithCancel(ctx)
	defer withdraw()
	if !c.startAsking(withdraw) {
		return tool.Answer{}, ErrWithdrawn
	}
	defer c.asking.Done()

	request.RequestId, request.CallId, request.SessionId = session.NewID("req_"), c.callID, u.session.ID
	request.Name, request.Source = c.target.Name, sourceOf(c.target.Visibility())
	event := &pb.Event{Kind: &pb.Event_Request{Request: request}}
	u.write(func(b *session.Batch, _ int) {
		b.Asked = append(b.Asked, session.Request{ID: request.RequestId, Kind: int32(kind), Data: []byte(c.callID)})
	}, eventItem(event))
	if err := u.journal.flush(); err != nil {
		return tool.Answer{}, err
	}
	u.runner.copyToRoot(ctx, u.session, request, event)

	reply, err := u.runner.awaitAnswer(ctx, u.session.Owner, request.RequestId)
	resolved := withdrawn(request)
	if err == nil {
		resolved = answered(request, reply)
	}
	u.write(func(b *session.Batch, _ int) { b.Withdrawn = append(b.Withdrawn, request.RequestId) }, eventItem(resolvedEvent(resolved)))
	u.runner.copyToRoot(ctx, u.session, request, resolvedEvent(resolved))
	answer, _ := wire.FromAnswer(reply)
	return answer, err
}

func (c *card) startAsking(withdraw context.CancelFunc) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.asking.Add(1)
		c.withdraw = append(c.withdraw, withdraw)
	}
	return !c.closed
}

func answered(request *pb.Request, reply *pb.RespondRequest) *pb.RequestResolved {
	resolved := &pb.RequestResolved{RequestId: request.RequestId, CallId: request.CallId, Resolution: pb.Resolution_RESOLUTION_ANSWERED}
	if approval := reply.GetApproval(); approval != nil {
		resolved.Answer = &pb.RequestResolved_Approval{Approval: approval}
	} else if question := reply.GetQuestion(); question != nil {
		resolved.Answer = &pb.RequestResolved_Question{Question: question}
	} else if form := reply.GetElicitation(); form != nil {
		resolved.Answer = &pb.RequestResolved_Elicitation{Elicitation: form.Action}
	}
	return resolved
}

// copyToRoot shows what a sub-agent asks of a person where the person is looking.
func (r *Runner) copyToRoot(ctx context.Context, s *session.Session, request *pb.Request, event *pb.Event) {
	if s.Parent == "" || request.GetSubagent() != nil || request.GetClientTool() != nil {
		return
	}
	if err := r.Announce(ctx, s.Root().Ref, event); err != nil && !errors.Is(err, session.ErrNotFound) {
		r.Logger.WarnContext(ctx, "a sub-agent's request could not be copied to its root session", "session", s.ID, "error", err)
	}
}

// awaitAnswer waits, through any outage of the store, until a request is closed.
func (r *Runner) awaitAnswer(ctx context.Context, owner, id string) (*pb.RespondRequest, error) {
	signal, stop := r.Store.Subscribe(session.RequestTopic(id))
	defer stop()
	for {
		request, err := r.Store.Request(ctx, owner, id)
		if errors.Is(err, session.ErrNotFound) {
			return nil, ErrWithdrawn
		}
		if err == nil && !request.Open {
			return decodeAnswer(request)
		}
		select {
		case <-signal:
		case <-time.After(recheckEvery):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func decodeAnswer(request session.Request) (*pb.RespondRequest, error) {
	if len(request.Answer) == 0 {
		return nil, ErrWithdrawn
	}
	reply := &pb.RespondRequest{}
	return reply, proto.Unmarshal(request.Answer, reply)
}
