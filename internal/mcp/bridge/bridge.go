// Package bridge joins an MCP client that speaks on standard input and output to
// a running server's front door. Messages pass through unchanged.
package bridge

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/rpc"
)

const (
	// maxLineBytes leaves room for gRPC's framing.
	maxLineBytes = rpc.MaxRequestBytes - 1<<10
	// lastAnswersWait is how long open requests may take once the input has ended.
	lastAnswersWait = 5 * time.Second

	parseError = `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"the line is not a JSON-RPC message"}}`
)

type bridge struct {
	stream pb.McpService_BridgeClient
	// answered is signalled whenever open shrinks.
	answered chan struct{}

	mu   sync.Mutex
	out  io.Writer
	open map[jsonrpc.ID]bool
}

// Run relays messages until in, ctx or the server ends.
func Run(ctx context.Context, client pb.McpServiceClient, in io.Reader, out io.Writer) error {
	relaying, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stream, err := client.Bridge(relaying)
	if err != nil {
		return err
	}
	b := &bridge{stream: stream, out: out, open: map[jsonrpc.ID]bool{}, answered: make(chan struct{}, 1)}
	// A read cannot be interrupted, so this is not waited for.
	go func() {
		if err := b.send(in); err != nil {
			cancel(err)
		}
	}()
	for {
		response, err := stream.Recv()
		switch {
		case errors.Is(err, io.EOF), ctx.Err() != nil:
			return nil
		case relaying.Err() != nil:
			return context.Cause(relaying)
		case err != nil:
			return err
		}
		if err := b.write(response.GetMessage()); err != nil {
			return err
		}
	}
}

func (b *bridge) send(in io.Reader) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxLineBytes)
	for lines.Scan() {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(line) == 0 {
			continue
		}
		msg, err := jsonrpc.DecodeMessage(line)
		if err != nil && (line[0] != '[' || !json.Valid(line)) {
			_ = b.write([]byte(parseError)) // the next answer meets the same error
			continue
		}
		if req, ok := msg.(*jsonrpc.Request); ok && req.IsCall() && req.Method != "subscriptions/listen" {
			b.mu.Lock()
			b.open[req.ID] = true
			b.mu.Unlock()
		}
		if b.stream.Send(&pb.BridgeRequest{Message: bytes.Clone(line)}) != nil {
			return nil // Recv has the reason
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a message is larger than the limit of %d MiB", rpc.MaxRequestBytes>>20)
	}
	b.awaitAnswers()
	return errors.Join(lines.Err(), b.stream.CloseSend())
}

// awaitAnswers lets a script that pipes its requests in read their answers.
func (b *bridge) awaitAnswers() {
	for timeout := time.After(lastAnswersWait); ; {
		b.mu.Lock()
		open := len(b.open)
		b.mu.Unlock()
		if open == 0 {
			return
		}
		select {
		case <-b.answered:
		case <-timeout:
			return
		}
	}
}

func (b *bridge) write(line []byte) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, err := b.out.Write(append(line, '\n'))
	if msg, _ := jsonrpc.DecodeMessage(line); msg != nil {
		if response, ok := msg.(*jsonrpc.Response); ok {
			delete(b.open, response.ID)
			select {
			case b.answered <- struct{}{}:
			default:
			}
		}
	}
	return err
}
