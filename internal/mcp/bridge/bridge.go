// Package bridge joins an MCP client that speaks on standard input and output to
// a front door, in this process or in a running server. Messages pass through
// unchanged, and a line that is not one gets an error without ending the connection.
package bridge

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolyard/toolyard/internal/rpc"
)

const (
	// maxLineBytes leaves room for gRPC's framing.
	maxLineBytes = rpc.MaxRequestBytes - 1<<10
	// lastAnswersWait is how long open requests may take once the input has ended.
	lastAnswersWait = 5 * time.Second

	parseError = `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"the line is not a JSON-RPC message"}}` + "\n"
)

// A Door talks to one client, a message on each line, until in ends. It writes each message whole.
type Door func(ctx context.Context, in io.ReadCloser, out io.WriteCloser) error

type bridge struct {
	// answered is signalled whenever open shrinks.
	answered chan struct{}

	mu   sync.Mutex
	out  io.Writer
	open map[jsonrpc.ID]bool
}

// Run relays messages until in, ctx or the door ends.
func Run(ctx context.Context, door Door, in io.Reader, out io.Writer) error {
	b := &bridge{out: out, open: map[jsonrpc.ID]bool{}, answered: make(chan struct{}, 1)}
	checked, feed := io.Pipe()
	defer func() { _ = checked.Close() }()
	defer context.AfterFunc(ctx, func() { _ = feed.Close() })()
	// A read cannot be interrupted, so this is not waited for.
	go func() { _ = feed.CloseWithError(b.send(in, feed)) }()
	if err := door(ctx, checked, b); ctx.Err() == nil {
		return err
	}
	return nil
}

func scanLines(in io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxLineBytes)
	return lines
}

func (b *bridge) send(in io.Reader, door io.Writer) error {
	lines := scanLines(in)
	for lines.Scan() {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(line) == 0 {
			continue
		}
		msg, err := jsonrpc.DecodeMessage(line)
		if err != nil && (line[0] != '[' || !json.Valid(line)) {
			_, _ = b.Write([]byte(parseError)) // the next answer meets the same error
			continue
		}
		if req, ok := msg.(*jsonrpc.Request); ok && req.IsCall() && req.Method != "subscriptions/listen" {
			b.mu.Lock()
			b.open[req.ID] = true
			b.mu.Unlock()
		}
		if _, err := door.Write(append(slices.Clip(line), '\n')); err != nil {
			return nil // the door has the reason
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a message is larger than the limit of %d MiB", rpc.MaxRequestBytes>>20)
	}
	b.awaitAnswers()
	return lines.Err()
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

// Write passes a message to the client.
func (b *bridge) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	n, err := b.out.Write(line)
	if msg, _ := jsonrpc.DecodeMessage(line); msg != nil {
		if response, ok := msg.(*jsonrpc.Response); ok {
			delete(b.open, response.ID)
			select {
			case b.answered <- struct{}{}:
			default:
			}
		}
	}
	return n, err
}

// Close leaves the client's output open, as it belongs to the process.
func (b *bridge) Close() error { return nil }
