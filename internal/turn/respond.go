package turn

import (
	"context"
	"encoding/json"
	"errors"

	"google.golang.org/protobuf/proto"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/tool"
	"github.com/toolyard/toolyard/internal/wire"
)

// MaxReplyBytes bounds a person's answer, which is shown again in request_resolved.
const MaxReplyBytes = 256 << 10

// Respond stores the answer to a request of the session, or of one of its sub-agents.
func (r *Runner) Respond(ctx context.Context, owner string, reply *pb.RespondRequest) error {
	answer, kind := wire.FromAnswer(reply)
	if err := checkReply(reply, answer, kind); err != nil {
		return err
	}
	request, err := r.findRequest(ctx, tool.Key{Owner: owner, ID: reply.GetSessionId()}, reply.GetRequestId())
	if err != nil {
		return err
	}
	if wanted := pb.RequestKind(request.Kind); kind != wanted {
		return session.Refuse(session.ErrInvalid, "the request is of kind %v, and the answer of kind %v", wanted, kind)
	}
	// Only the answer counts in telling a repeat, not the session that it came through.
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(&pb.RespondRequest{Answer: reply.Answer})
	if err != nil {
		return err
	}
	var news *session.Batch
	if request.Run == "" {
		if news, err = workNews(request, answer); err != nil {
			return err
		}
	}
	err = r.Store.Answer(ctx, owner, request.ID, encoded, news)
	if errors.Is(err, session.ErrClosed) {
		return session.Refuse(session.ErrClosed, "request %q was already answered otherwise, or withdrawn", request.ID)
	}
	return err
}

func checkReply(reply *pb.RespondRequest, answer tool.Answer, kind pb.RequestKind) error {
	switch {
	case kind == pb.RequestKind_REQUEST_KIND_UNSPECIFIED:
		return session.Refuse(session.ErrInvalid, "there is no answer: set approval, question, subagent, client_tool, elicitation or schedule")
	case reply.GetSubagent() == nil && reply.GetClientTool() == nil && proto.Size(reply) > MaxReplyBytes:
		return session.Refuse(session.ErrInvalid, "the answer is longer than %d bytes", MaxReplyBytes)
	case answer.Form != nil && !json.Valid(answer.Form):
		return session.Refuse(session.ErrInvalid, "content_json is not valid JSON")
	case answer.Result.Structured != nil && !json.Valid(answer.Result.Structured):
		return session.Refuse(session.ErrInvalid, "structured_json is not valid JSON")
	}
	return session.CheckID("request_id", reply.GetRequestId())
}

// IsOpen reports whether a request still waits for its answer.
func (r *Runner) IsOpen(ctx context.Context, owner string, req *pb.GetRequestRequest) (bool, error) {
	if err := session.CheckID("request_id", req.GetRequestId()); err != nil {
		return false, err
	}
	request, err := r.findRequest(ctx, tool.Key{Owner: owner, ID: req.GetSessionId()}, req.GetRequestId())
	return request.Open, err
}

func (r *Runner) findRequest(ctx context.Context, via tool.Key, id string) (session.Request, error) {
	request, err := r.Store.Request(ctx, via.Owner, id)
	for key := request.Key; err == nil; {
		if key == via {
			return request, nil
		}
		var record *session.Record
		if record, err = r.Store.Get(ctx, key); err == nil {
			key.ID = record.Parent
		}
	}
	if errors.Is(err, session.ErrNotFound) {
		err = session.Refuse(session.ErrNotFound, "session %.128q has no request %q", via.ID, id)
	}
	return request, err
}

// Cancel stops a turn wherever it runs; with no id, the one under way.
func (r *Runner) Cancel(ctx context.Context, s *session.Session, turnID string) (err error) {
	if err := session.CheckID("turn_id", turnID); err != nil {
		return err
	}
	l := r.acquire(s.Ref)
	defer r.release(l)
	if u := l.activeTurn(); u != nil && (turnID == "" || u.turnID == turnID) {
		u.cancel(errCancelled)
		return nil
	}
	id := turnRunPrefix + turnID
	if turnID == "" {
		if _, id, err = r.Store.Head(ctx, s.Ref); err != nil || id == "" {
			return err
		}
	}
	if err = r.Store.CancelRun(ctx, s.Ref, id); errors.Is(err, session.ErrNotFound) {
		return session.Refuse(session.ErrNotFound, "session %q has no turn %q", s.ID, turnID)
	}
	return err
}
