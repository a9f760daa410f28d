package grpc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/toolyard/toolyard/internal/source"
	"github.com/toolyard/toolyard/internal/tool"
)

// MaxStreamMessages is how many messages of a stream are read.
const MaxStreamMessages = 1000

var errStreamCut = errors.New("the stream was cut short")

// CallTool implements [source.Conn].
func (c *Conn) CallTool(ctx context.Context, _ source.Caller, name string, input json.RawMessage) (tool.Result, error) {
	known := c.methods.Load()
	method, codec := known.byTool[name], codec{ctx: ctx, conn: c, methods: known}
	if method == nil {
		return tool.Result{}, fmt.Errorf("%w: it no longer has the method", source.ErrNotSent)
	}
	if isWrapped(method.Input()) {
		input = json.RawMessage(gjson.GetBytes(input, "value").Raw)
	}
	request := dynamicpb.NewMessage(method.Input())
	if err := codec.decode(input, request); err != nil {
		return tool.Failf("Nothing was sent, because the input is no %s: %v", method.Input().Name(), err), nil
	}
	calling, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	calling, token, err := c.authorize(calling)
	if err != nil {
		return tool.Result{}, fmt.Errorf("%w: %w", source.ErrNotSent, err)
	}
	path := fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name())
	stream, err := c.channel.NewStream(calling, &grpc.StreamDesc{ServerStreams: method.IsStreamingServer()}, path)
	if err != nil {
		// A new connection does not wait out this one's backoff.
		if err = c.unreachable(err); ctx.Err() == nil {
			c.End(err)
		}
		return tool.Result{}, fmt.Errorf("%w: %w", source.ErrNotSent, err)
	}
	if method.IsStreamingServer() {
		defer time.AfterFunc(source.StreamTime(ctx), func() { stop(errStreamCut) }).Stop()
	}
	replies, err := exchange(stream, request, method, codec)
	if ctx.Err() != nil && err != nil {
		return tool.Result{}, context.Cause(ctx)
	} else if err != nil && context.Cause(calling) != nil {
		err = errStreamCut
	}
	_ = c.noteRefusal(ctx, err, token) // if that leaves no login, the next call asks for one
	return resultOf(method, replies, err, codec), nil
}

func exchange(stream grpc.ClientStream, request *dynamicpb.Message, method protoreflect.MethodDescriptor, codec codec) (replies [][]byte, err error) {
	// After io.EOF, receiving gives the reason.
	if err := stream.SendMsg(request); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	for size := 0; ; {
		reply := dynamicpb.NewMessage(method.Output())
		values := budget{what: "the response", limit: maxResponseValues, types: resolver{codec.methods.types, codec}}
		if err := values.receive(stream, reply); errors.Is(err, io.EOF) {
			return replies, nil
		} else if err != nil {
			return replies, err
		}
		if len(replies) == MaxStreamMessages || size > source.MaxMessageBytes {
			return replies, errStreamCut
		}
		text := codec.encode(reply)
		if replies, size = append(replies, text), size+len(text); !method.IsStreamingServer() {
			return replies, nil
		}
	}
}

func resultOf(method protoreflect.MethodDescriptor, replies [][]byte, err error, codec codec) (result tool.Result) {
	switch s := status.Convert(err); {
	case errors.Is(err, errStreamCut):
		result = tool.Textf("The stream had not ended, and was closed after these %d messages.", len(replies))
	case err != nil:
		text := fmt.Sprintf("gRPC status %s: %s", code.Code(s.Code()), s.Message())
		for _, detail := range s.Proto().GetDetails() {
			text += "\n" + string(codec.encode(detail))
		}
		tooLarge := s.Code() == codes.ResourceExhausted && strings.Contains(s.Message(), "larger than")
		if s.Code() == codes.Unavailable || s.Code() == codes.DeadlineExceeded || tooLarge {
			text += "\nThe call may have taken effect; check before you repeat it."
		}
		if result = tool.Text(text).With(tool.Failed); len(replies) == 0 {
			return result
		}
	}
	if result.Structured = bytes.Join(replies, []byte(",\n")); method.IsStreamingServer() {
		result.Structured = slices.Concat([]byte("["), result.Structured, []byte("]"))
	}
	result.Content = append(result.Content, tool.Content{Text: string(result.Structured)})
	return result
}
