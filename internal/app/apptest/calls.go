package apptest

import (
	"errors"
	"io"
	"strings"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
)

// Call makes a tool call from JSON text.
func Call(id, name, input string) *pb.ToolCall {
	return &pb.ToolCall{CallId: id, Name: name, Arguments: &pb.ToolCall_InputJson{InputJson: input}}
}

// Text joins a result's text.
func Text(result *pb.ToolResult) string {
	var parts []string
	for _, part := range result.GetContent() {
		parts = append(parts, part.GetText())
	}
	return strings.Join(parts, "\n")
}

// Exec runs one call through ExecuteTool. The session may be empty.
func (s *Server) Exec(session, name, input string) *pb.ToolResult {
	s.t.Helper()
	response, err := s.ExecuteTool(s.t.Context(), &pb.ExecuteToolRequest{
		SessionId: session, Name: name, Arguments: &pb.ExecuteToolRequest_InputJson{InputJson: input},
	})
	if err != nil {
		s.t.Fatalf("ExecuteTool(%s): %v", name, err)
	}
	return response.GetResult()
}

// Expect fails the test unless the result has the status, and each of the texts in it.
func (s *Server) Expect(result *pb.ToolResult, status pb.ResultStatus, texts ...string) {
	s.t.Helper()
	ok := result.GetStatus() == status
	for _, text := range texts {
		ok = ok && strings.Contains(Text(result), text)
	}
	if !ok {
		s.t.Fatalf("%s gave %v %.2000q, want %v with %q", result.GetName(), result.GetStatus(), Text(result), status, texts)
	}
}

// The statuses, for short.
const (
	OK          = pb.ResultStatus_RESULT_STATUS_OK
	Failed      = pb.ResultStatus_RESULT_STATUS_ERROR
	Denied      = pb.ResultStatus_RESULT_STATUS_DENIED
	Cancelled   = pb.ResultStatus_RESULT_STATUS_CANCELLED
	Interrupted = pb.ResultStatus_RESULT_STATUS_INTERRUPTED
)

// Items is a turn's stream.
type Items []*pb.TurnResponse

// Play streams a turn to its end. answer, which may be nil, sees each request
// and returns its answer, or nil to leave it open; the ids are filled in.
func (s *Server) Play(req *pb.TurnRequest, answer func(*pb.Request) *pb.RespondRequest) (items Items) {
	s.t.Helper()
	stream, err := s.Turn(s.t.Context(), req)
	for err == nil {
		var item *pb.TurnResponse
		if item, err = stream.Recv(); err != nil {
			break
		}
		items = append(items, item)
		if request := item.GetEvent().GetRequest(); request != nil && answer != nil {
			if reply := answer(request); reply != nil {
				reply.SessionId, reply.RequestId = req.GetSessionId(), request.GetRequestId()
				_, err = s.Respond(s.t.Context(), reply)
			}
		}
	}
	if !errors.Is(err, io.EOF) {
		s.t.Fatalf("Turn: %v", err)
	}
	return items
}

// Approval is an answer to an approval request.
func Approval(answer *pb.ApprovalAnswer) *pb.RespondRequest {
	return &pb.RespondRequest{Answer: &pb.RespondRequest_Approval{Approval: answer}}
}

// Result returns what the model is told of a call.
func (items Items) Result(callID string) *pb.ToolResult {
	for _, item := range items {
		if result := item.GetModelInput().GetResult(); result.GetCallId() == callID {
			return result
		}
	}
	return nil
}

// Context joins the text that the model is given beside results.
func (items Items) Context() (text string) {
	for _, item := range items {
		text += item.GetModelInput().GetContext()
	}
	return text
}

// Kinds names each event, such as "tool_call", in order.
func (items Items) Kinds() (kinds []string) {
	for _, item := range items {
		if event := item.GetEvent().ProtoReflect(); event.IsValid() {
			kinds = append(kinds, string(event.WhichOneof(event.Descriptor().Oneofs().Get(0)).Name()))
		}
	}
	return kinds
}

// Events returns the events that get, such as (*pb.Event).GetNotice, finds.
func Events[T any](items Items, get func(*pb.Event) *T) (found []*T) {
	for _, item := range items {
		if event := get(item.GetEvent()); event != nil {
			found = append(found, event)
		}
	}
	return found
}
