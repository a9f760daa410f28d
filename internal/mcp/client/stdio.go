package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/process"
)

const (
	// exitWait is how long a program has to leave once its input is closed, and again after SIGTERM.
	exitWait = time.Second
	// drainWait is how long what a program wrote last may take to be read.
	drainWait = 200 * time.Millisecond
)

// program is a connection to a child process. Unlike the SDK's, it passes over
// lines that are not messages, and ends all that the child started.
type program struct {
	conn          *Conn
	process       *process.Process
	stdin, stdout *os.File
	lines         *bufio.Scanner
	queued        []jsonrpc.Message
	// writing is a lock that can be waited for with a context.
	writing chan struct{}
	// exited is closed once exit says how the process ended.
	exited   chan struct{}
	exit     error
	stop     func()
	stopping atomic.Bool
}

func (c *Conn) startProgram(endpoint config.MCPEndpoint) (mcp.Transport, error) {
	cmd, err := command(endpoint)
	if err != nil {
		return nil, err
	}
	childIn, stdin, errIn := os.Pipe()
	stdout, childOut, errOut := os.Pipe()
	defer closeFiles(childIn, childOut)
	p := &program{conn: c, stdin: stdin, stdout: stdout, writing: make(chan struct{}, 1), exited: make(chan struct{})}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = childIn, childOut, c.opts.Stderr, drainWait
	if err = cmp.Or(errIn, errOut); err == nil {
		p.process, err = process.StartTethered(cmd)
	}
	if err != nil {
		closeFiles(stdin, stdout)
		return nil, err
	}
	p.lines = bufio.NewScanner(stdout)
	p.lines.Buffer(nil, MaxMessageBytes)
	p.stop = sync.OnceFunc(p.shutDown)
	c.program, c.release = p, p.stop
	go func() {
		_ = p.process.Wait() // the state says more
		p.process.Kill()
		p.exit = fmt.Errorf("the server's process ended (%v)", cmd.ProcessState)
		close(p.exited)
		// A descendant that got away may still hold the pipe open.
		_ = stdout.SetReadDeadline(time.Now().Add(drainWait))
	}()
	return &tapped{Transport: p, tap: &c.tap}, nil
}

func closeFiles(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

func (p *program) Connect(context.Context) (mcp.Connection, error) { return p, nil }

func (p *program) SessionID() string { return "" }

func (p *program) Read(context.Context) (jsonrpc.Message, error) {
	for len(p.queued) == 0 {
		if !p.lines.Scan() {
			return nil, p.broken(p.lines.Err())
		}
		line := bytes.TrimSpace(p.lines.Bytes())
		if p.queued = messagesIn(line); p.queued == nil && len(line) > 0 && p.conn.opts.Stray != nil {
			p.conn.opts.Stray(line)
		}
	}
	msg := p.queued[0]
	p.queued[0], p.queued = nil, p.queued[1:]
	return msg, nil
}

// messagesIn reads a message, a batch, or a message that follows a stray print without a line break.
func messagesIn(line []byte) (messages []jsonrpc.Message) {
	if msg, err := jsonrpc.DecodeMessage(line); err == nil {
		return []jsonrpc.Message{msg}
	}
	var batch []json.RawMessage
	if json.Unmarshal(line, &batch) != nil {
		for _, start := range []string{`{"jsonrpc"`, `{"result"`, `{"`} {
			if i := bytes.Index(line, []byte(start)); i > 0 {
				if msg, err := jsonrpc.DecodeMessage(line[i:]); err == nil {
					return []jsonrpc.Message{msg}
				}
			}
		}
	}
	for _, item := range batch {
		if msg, err := jsonrpc.DecodeMessage(item); err == nil {
			messages = append(messages, msg)
		}
	}
	return messages
}

// broken ends the connection, with the best account of why.
func (p *program) broken(err error) error {
	if p.stopping.Load() {
		return errClosed // whoever stopped it has the reason
	}
	if errors.Is(err, bufio.ErrTooLong) {
		err = fmt.Errorf("the server sent a message larger than the limit of %d MiB", MaxMessageBytes>>20)
	} else if p.exits(exitWait) {
		err = p.exit
	} else {
		err = errors.New("the server closed its standard input or output")
	}
	p.conn.end(err)
	return err
}

func (p *program) Write(ctx context.Context, msg jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(msg)
	if err != nil {
		return err
	}
	return p.send(ctx, msg, line)
}

func (p *program) send(ctx context.Context, msg jsonrpc.Message, line []byte) error {
	line = append(line, '\n')
	select {
	case p.writing <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	x := p.conn.tap.sending(ctx, msg)
	n, err := p.writeUntil(ctx, line)
	if n == 0 {
		p.conn.tap.undelivered(x)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) && n > 0 {
		// Half a line would garble the next message.
		go func() {
			_, _ = p.stdin.Write(line[n:])
			<-p.writing
		}()
		return ctx.Err()
	}
	if <-p.writing; err != nil && ctx.Err() == nil {
		return p.broken(err)
	}
	return err
}

// writeUntil gives up when ctx ends, since a server that has stopped reading would block it for ever.
func (p *program) writeUntil(ctx context.Context, line []byte) (int, error) {
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = p.stdin.SetWriteDeadline(time.Unix(1, 0))
		close(interrupted)
	})
	n, err := p.stdin.Write(line)
	if !stop() {
		<-interrupted
		_ = p.stdin.SetWriteDeadline(time.Time{})
	}
	return n, err
}

func (p *program) Close() error {
	p.stop()
	return nil
}

func (p *program) shutDown() {
	p.stopping.Store(true)
	closeFiles(p.stdin)
	if !p.exits(exitWait) {
		if p.process.Terminate(); !p.exits(exitWait) {
			p.process.Kill()
			<-p.exited
		}
	}
	closeFiles(p.stdout)
}

func (p *program) exits(within time.Duration) bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(within):
		return false
	}
}
