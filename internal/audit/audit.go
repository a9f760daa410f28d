// Package audit keeps a line of JSON for each call: who made it, what it was,
// and what was decided.
//
// A line has reached the operating system when [Log.Write] returns, so it
// survives a crash of the server, though not of the machine.
package audit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	fastjson "github.com/segmentio/encoding/json"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolyard/toolyard/internal/tool"
)

// Defaults for [Options].
const (
	DefaultMaxBytes = 64 << 20
	DefaultKeep     = 4
)

// usualLine is room for most lines.
const usualLine = 512

// Options bound a log's size.
type Options struct {
	// MaxBytes is the size at which the file is rotated.
	MaxBytes int64
	// Keep is how many rotated files stay, named path.1 (the newest) and so on.
	Keep int
	// Log hears of lines that could not be written.
	Log *slog.Logger
}

// Record is one call.
type Record struct {
	// Caller is the end user, and Service the delegate that acted for them.
	Caller, Service string
	Session, CallID string
	Tool            string
	// Input is shortened, and its secrets removed, before it is written.
	Input    json.RawMessage
	Decision tool.Verdict
	Reason   string
	Status   tool.Status
	Duration time.Duration
}

type line struct {
	Time     string          `json:"time"`
	Caller   string          `json:"caller"`
	Service  string          `json:"service,omitempty"`
	Session  string          `json:"session,omitempty"`
	CallID   string          `json:"call_id"`
	Tool     string          `json:"tool"`
	Input    json.RawMessage `json:"input,omitempty"`
	Decision string          `json:"decision"`
	Reason   string          `json:"reason,omitempty"`
	Status   string          `json:"status"`
	Micros   int64           `json:"duration_us"`
	TraceID  string          `json:"trace_id,omitempty"`
}

// Log is an audit log, safe for concurrent use. A nil Log discards.
type Log struct {
	path string // empty for standard output
	opts Options

	mu      sync.Mutex
	file    *os.File
	size    int64
	failing bool
}

// Open appends to the file at path, which only its owner may read. The path "-" is standard output.
func Open(path string, opts Options) (*Log, error) {
	opts.MaxBytes, opts.Keep = cmp.Or(opts.MaxBytes, DefaultMaxBytes), cmp.Or(opts.Keep, DefaultKeep)
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	if path == "-" {
		return &Log{opts: opts, file: os.Stdout}, nil
	}
	l := &Log{path: path, opts: opts}
	if err := l.open(); err != nil {
		return nil, fmt.Errorf("open the audit log: %w", err)
	}
	return l, nil
}

func (l *Log) open() error {
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	if l.file, l.size = file, info.Size(); !info.Mode().IsRegular() {
		l.path = "" // a device or a pipe is not ours to rotate
		return nil
	}
	return file.Chmod(0o600)
}

// Write adds a line, with the trace id of ctx. A failure is logged, and does not fail the call.
func (l *Log) Write(ctx context.Context, r Record) {
	if l == nil {
		return
	}
	entry := line{
		Time:   timestamp(time.Now()),
		Caller: r.Caller, Service: r.Service, Session: shorten(r.Session), CallID: shorten(r.CallID), Tool: shorten(r.Tool),
		Input: RedactJSON(r.Input), Decision: r.Decision.String(), Reason: Redact(r.Reason),
		Status: r.Status.String(), Micros: r.Duration.Microseconds(),
	}
	if span := trace.SpanContextFromContext(ctx); span.HasTraceID() {
		entry.TraceID = span.TraceID().String()
	}
	text, err := fastjson.Append(make([]byte, 0, usualLine), &entry, fastjson.EscapeHTML)

	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		err = l.append(append(text, '\n'))
	}
	if err != nil && !l.failing {
		l.opts.Log.ErrorContext(ctx, "cannot write the audit log; calls go unrecorded until it works again", "error", err)
	}
	l.failing = err != nil
}

// timestamp has milliseconds. It goes by RFC3339, the one layout that Go formats quickly.
func timestamp(t time.Time) string {
	text := t.UTC().AppendFormat(make([]byte, 0, 24), time.RFC3339)
	ms := t.Nanosecond() / 1e6
	return string(append(text[:len(text)-1], '.', byte('0'+ms/100), byte('0'+ms/10%10), byte('0'+ms%10), 'Z'))
}

func (l *Log) append(text []byte) error {
	if l.path != "" && l.size > 0 && l.size+int64(len(text)) > l.opts.MaxBytes {
		if err := l.rotate(); err != nil {
			return err
		}
	}
	n, err := l.file.Write(text)
	l.size += int64(n)
	return err
}

func (l *Log) rotate() error {
	_ = l.file.Close() // closed already, if the last rotation failed
	for n := l.opts.Keep; n > 0; n-- {
		from := l.path
		if n > 1 {
			from = fmt.Sprintf("%s.%d", l.path, n-1)
		}
		if _, err := os.Stat(l.path); errors.Is(err, fs.ErrNotExist) {
			break // only the reopening is left to do
		}
		if err := os.Rename(from, fmt.Sprintf("%s.%d", l.path, n)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return l.open()
}

// Close closes the file.
func (l *Log) Close() error {
	if l == nil || l.file == os.Stdout {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.path = ""
	return l.file.Close()
}
