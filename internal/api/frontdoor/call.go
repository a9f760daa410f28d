package frontdoor

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/host/rpc"
	"github.com/toolyard/toolyard/internal/run/execute"
	"github.com/toolyard/toolyard/internal/run/runlog"
	"github.com/toolyard/toolyard/internal/run/turn"
	"github.com/toolyard/toolyard/internal/source/builtin/catalogtools"
)

// needsAgentLoop lists the tools that would report success to a connection, and then never take effect.
var needsAgentLoop = map[string]string{
	"Agent":      "an MCP client cannot run a sub-agent for the server; do the work yourself",
	"CronCreate": "a prompt cannot be sent to an MCP client later",
}

func (d *Door) call(ctx context.Context, req *mcp.CallToolRequest) (mcp.Result, error) {
	if state := req.Params.RequestState; state != "" && state != askingRoots {
		return d.resume(ctx, req, d.requester(ctx, req))
	}
	handle, input := cutHandle(req.Params.Arguments)
	call := runlog.Call{Name: req.Params.Name, Input: input}
	from, questions, err := d.identify(ctx, req, attempt{req.Params.RequestState, req.Params.InputResponses, call, handle})
	if err != nil {
		return nil, err
	} else if questions != nil {
		return &mcp.CallToolResult{InputRequests: questions, RequestState: askingRoots}, nil
	}
	ctx = catalogtools.WithCore(withTrace(ctx, req), d.findable)
	single, err := d.plan(ctx, from, call)
	if err != nil {
		return nil, err
	}
	v := newPeer(req, single)
	single.Client = v
	run := func(ctx context.Context) (mcp.Result, error) {
		response, err := d.opts.Turns.Execute(ctx, single)
		if err != nil {
			return nil, d.protocolError(ctx, err)
		}
		out := result(response, req.ProtocolVersion())
		if from.handleNote != "" {
			out.Content = append(out.Content, &mcp.TextContent{Text: from.handleNote})
		}
		return out, nil
	}
	if v.elicitation != nil && req.ProtocolVersion() >= firstStateless {
		return d.runPausable(ctx, req, from, v, run)
	}
	v.elicit = elicitOn(ctx, req.Session)
	defer v.report(ctx, req)()
	return run(ctx)
}

func newPeer(req request, single turn.Single) *peer {
	p := &peer{remembers: single.SessionID != ""}
	if offered := req.ClientCapabilities(); offered != nil {
		p.elicitation = offered.Elicitation
	}
	return p
}

// elicitOn asks with a request's own context, which makes the SDK ask on that request's stream.
func elicitOn(request context.Context, ss *mcp.ServerSession) func(context.Context, *mcp.ElicitParams) (*mcp.ElicitResult, error) {
	return func(asking context.Context, form *mcp.ElicitParams) (*mcp.ElicitResult, error) {
		ctx, cancel := context.WithCancel(request)
		defer cancel()
		defer context.AfterFunc(asking, cancel)()
		return ss.Elicit(ctx, form)
	}
}

// plan refuses an unknown tool, as the protocol wants, and chooses the call's session.
func (d *Door) plan(ctx context.Context, from requester, call runlog.Call) (turn.Single, error) {
	if string(call.Input) == "null" {
		call.Input = nil
	}
	single := turn.Single{Caller: from.caller, SessionID: from.sessionID, Private: from.connection != nil, Call: call}
	s, err := d.opts.Sessions.Peek(ctx, from.key())
	if err != nil {
		return single, d.protocolError(ctx, err)
	}
	if entry, _ := s.Tools().Lookup(call.Name); entry == nil {
		return single, invalid("there is no tool named %.128q; ToolSearch finds tools by what they do", call.Name)
	}
	if from.connection == nil {
		return single, nil
	}
	target := execute.Find(ctx, s, call.Name, call.Input)
	if reason, ok := needsAgentLoop[target.Name]; ok {
		return single, invalid("%s was not run: %s", target.Name, reason)
	}
	from.connection.stored.Store(true)
	return single, nil
}

// withTrace continues the request's own trace. In a session, ctx holds that of the first request.
func withTrace(ctx context.Context, req *mcp.CallToolRequest) context.Context {
	if parent, ok := req.Params.Meta["traceparent"].(string); ok {
		state, _ := req.Params.Meta["tracestate"].(string)
		return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": parent, "tracestate": state})
	}
	if req.Extra == nil || req.Session.ID() == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(trace.ContextWithSpanContext(ctx, trace.SpanContext{}), propagation.HeaderCarrier(req.Extra.Header))
}

func result(response *pb.ExecuteToolResponse, revision string) *mcp.CallToolResult {
	r := response.GetResult()
	out := &mcp.CallToolResult{IsError: r.GetStatus() != pb.ResultStatus_RESULT_STATUS_OK, Content: []mcp.Content{}}
	for _, part := range r.GetContent() {
		if image := part.GetImage(); image != nil {
			out.Content = append(out.Content, &mcp.ImageContent{Data: image.GetData(), MIMEType: image.GetMimeType()})
		} else {
			out.Content = append(out.Content, &mcp.TextContent{Text: part.GetText()})
		}
	}
	notes := response.GetContext()
	if reason := response.GetStopReason(); reason != "" {
		notes = append(notes, "Stop here: "+reason)
	}
	for _, note := range notes {
		out.Content = append(out.Content, &mcp.TextContent{Text: note})
	}
	// Some clients show a model only the structured part. That of a built-in tool
	// is for programs, and an upstream's must not hide a hook's words.
	structured := json.RawMessage(r.GetStructuredJson())
	fits := len(structured) > 0 && (revision >= firstStateless || bytes.HasPrefix(structured, []byte("{")))
	if fits && len(notes) == 0 && strings.HasPrefix(r.GetName(), "mcp__") {
		out.StructuredContent = structured
	}
	return out
}

func invalid(format string, args ...any) error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf(format, args...)}
}

// protocolError says what a gRPC caller would be told, in the terms of JSON-RPC.
func (d *Door) protocolError(ctx context.Context, err error) error {
	refused := status.Convert(rpc.ToStatus(ctx, d.opts.Log, err))
	if refused.Code() == codes.InvalidArgument || refused.Code() == codes.NotFound {
		return invalid("%s", refused.Message())
	}
	return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: refused.Message()}
}
