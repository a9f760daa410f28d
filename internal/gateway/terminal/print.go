package terminal

import (
	"context"
	"fmt"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/transcript"
)

// cancelWait is how long an interrupted script waits for its run to be cancelled.
const cancelWait = 5 * time.Second

// Printer sends one message and prints its run, for scripts. Nobody is asked
// anything, so calls that need approval are denied.
type Printer struct {
	Client pb.ChatServiceClient
	// JSON prints every entry on a line. Otherwise Out gets the model's text, and Notes the notices and denials.
	JSON       bool
	Out, Notes io.Writer
}

// Run returns how the message's run ended. If ctx ends first, the run is cancelled.
func (p Printer) Run(ctx context.Context, start Start, text string) (*pb.RunEnded, error) {
	request := start.request(text)
	var heard time.Time
	for {
		stream, err := p.Client.Chat(ctx, request)
		for err == nil {
			var response *pb.ChatResponse
			if response, err = stream.Recv(); err != nil {
				break
			}
			entry := response.GetEntry()
			heard, request.ConversationId, request.AfterSequence = time.Now(), response.GetConversationId(), max(request.AfterSequence, entry.GetSequence())
			own := entry.GetMessageId() == request.MessageId && entry.GetParentCallId() == ""
			if err := p.print(response, own); err != nil {
				return nil, err
			}
			if own && entry.GetRunEnded() != nil {
				return entry.GetRunEnded(), nil
			}
		}
		if ctx.Err() != nil && !heard.IsZero() {
			p.cancel(context.WithoutCancel(ctx), request)
		}
		if status.Code(err) != codes.Unavailable || time.Since(heard) > reconnectFor {
			return nil, err
		}
		time.Sleep(retryEvery)
	}
}

func (p Printer) cancel(ctx context.Context, request *pb.ChatRequest) {
	ctx, stop := context.WithTimeout(ctx, cancelWait)
	defer stop()
	if _, err := p.Client.Cancel(ctx, &pb.ChatServiceCancelRequest{ConversationId: request.ConversationId, MessageId: request.MessageId}); err != nil {
		fmt.Fprintln(p.Notes, "The run may go on:", status.Convert(err).Message())
	}
}

func (p Printer) print(response *pb.ChatResponse, own bool) (err error) {
	switch entry := response.GetEntry(); {
	case entry == nil:
	case p.JSON:
		var line []byte
		if line, err = (protojson.MarshalOptions{UseProtoNames: true}).Marshal(response); err == nil {
			_, err = fmt.Fprintf(p.Out, "%s\n", line)
		}
	case own && entry.GetText() != nil:
		_, err = fmt.Fprintln(p.Out, Printable(entry.GetText().GetText()))
	case own && entry.GetEvent().GetNotice() != nil:
		fmt.Fprintln(p.Notes, Printable(entry.GetEvent().GetNotice().GetText()))
	case own && entry.GetEvent().GetBrief() != nil:
		fmt.Fprintln(p.Notes, Printable(entry.GetEvent().GetBrief().GetText()))
	case entry.GetEvent().GetToolResult().GetStatus() == pb.ResultStatus_RESULT_STATUS_DENIED:
		call := transcript.Call{Result: entry.GetEvent().GetToolResult()}
		fmt.Fprintln(p.Notes, Printable(call.Text()))
	case own && entry.GetRunEnded().GetError() != "":
		fmt.Fprintln(p.Notes, Printable(entry.GetRunEnded().GetError()))
	}
	return err
}
