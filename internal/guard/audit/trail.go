package audit

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// trailEvery is how long lines are collected before they are stored together.
	trailEvery = 200 * time.Millisecond
	// maxUnstored is how many lines wait for a store that is down. Later ones are only in the file.
	maxUnstored = 20_000
	// trailStep is how many lines one write stores, so that calls are served in between.
	trailStep = 100
)

// TrailStore keeps the lines of all replicas.
type TrailStore interface {
	AddAudit(ctx context.Context, lines []Line) error
}

// Query chooses lines from the trail. A zero field matches every line.
type Query struct {
	// Tool is a name, in which * stands for any text.
	Caller, Tool, Decision string
	Start, End             time.Time
	// Before is the number that the previous page ended with.
	Before int64
	Limit  int
}

// Usage sums up one caller's calls of one tool.
type Usage struct {
	Caller, Tool                  string
	Calls, Denied, Failed, Micros int64
}

// Trail copies a log's lines to the store, where an operator can query those of all replicas.
type Trail struct {
	store TrailStore
	log   *slog.Logger

	flushing sync.Mutex
	failing  bool

	mu       sync.Mutex
	unstored []Line
	// dropped counts the lines left out since the log last gave their number.
	dropped int
	timer   *time.Timer
	closed  bool
}

// NewTrail returns a trail that writes to store.
func NewTrail(store TrailStore, log *slog.Logger) *Trail { return &Trail{store: store, log: log} }

func (t *Trail) add(line Line) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.keep(append(t.unstored, line))
}

// putBack returns lines to their place, ahead of those that came during the attempt to store them.
func (t *Trail) putBack(lines []Line) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.keep(append(lines, t.unstored...))
}

// keep makes the earliest of these lines wait for the next attempt. The caller holds mu.
func (t *Trail) keep(lines []Line) {
	t.unstored = lines[:min(len(lines), maxUnstored)]
	if len(lines) > maxUnstored && t.dropped == 0 {
		t.log.Warn("too many audit lines wait for the store; later ones are only in the audit file", "limit", maxUnstored)
	}
	t.dropped += len(lines) - len(t.unstored)
	if t.timer == nil && !t.closed {
		t.timer = time.AfterFunc(trailEvery, t.Flush)
	}
}

// Flush stores the lines that are waiting. If that fails, they wait for the next attempt. A nil Trail has none.
func (t *Trail) Flush() {
	if t == nil {
		return
	}
	t.flushing.Lock()
	defer t.flushing.Unlock()
	t.mu.Lock()
	lines := t.unstored
	if t.timer != nil {
		t.timer.Stop()
	}
	t.unstored, t.timer = nil, nil
	t.mu.Unlock()
	for len(lines) > 0 {
		step := min(len(lines), trailStep)
		err := t.store.AddAudit(context.Background(), lines[:step])
		if err != nil && !t.failing {
			t.log.Warn("audit lines cannot be stored; trying again", "error", err)
		}
		if t.failing = err != nil; t.failing {
			t.putBack(lines)
			return
		}
		lines = lines[step:]
	}
	t.reportDropped()
}

func (t *Trail) reportDropped() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dropped > 0 {
		t.log.Warn("the store lacks audit lines, which are only in the audit file", "lines", t.dropped)
		t.dropped = 0
	}
}

// Close makes a last attempt to store what is waiting.
func (t *Trail) Close() {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.Flush()
	t.mu.Lock()
	t.dropped, t.unstored = t.dropped+len(t.unstored), nil
	t.mu.Unlock()
	t.reportDropped()
}
