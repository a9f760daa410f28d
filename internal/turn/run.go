package turn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/tool"
)

// Why a run is cancelled, as the model is told.
var (
	errCancelled = errors.New("the turn was cancelled")
	errAbandoned = errors.New("the caller went away")
	errDeadline  = errors.New("the caller's deadline passed")
	errLost      = errors.New("its session was deleted, or taken over by another server")
)

// planPrefix starts the name of the state that lists an open run's calls.
const planPrefix = "run/"

// plannedCall is a call as that list has it.
type plannedCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// order is what a caller asked a run to do.
type order struct {
	runner  *Runner
	live    *live
	caller  session.Caller
	session *session.Session
	// turnID is empty for a single call.
	id, turnID string
	// minted means that the server chose the id. resumes means that the caller has seen items of the run.
	minted, resumes          bool
	userInput, assistantText string
	calls                    []planned
	canAnswer                []pb.RequestKind
	// direct, when set, is a caller in this process that takes requests and events itself.
	direct tool.Client
}

// run is a turn or a single call under way on this replica.
type run struct {
	order
	claims  []session.Call
	journal *journal
	state   state
	ctx     context.Context
	cancel  context.CancelCauseFunc

	mu       sync.Mutex
	attached int
	grace    *time.Timer
	// stopped is set once something has told the agent to stop.
	stopped *pb.TurnCompleted
}

// again returns a fresh run for the same order.
func (u *run) again() *run { return &run{order: u.order} }

// open makes the run known on this replica. It must be matched by end.
func (u *run) open(request context.Context) {
	r := u.runner
	// The run outlives the request, but keeps its trace. It keeps the deadline too,
	// unless it is a turn that its caller named, and so can resume on another stream.
	ctx, expire := context.WithoutCancel(request), context.CancelFunc(func() {})
	if deadline, ok := request.Deadline(); ok && (u.turnID == "" || u.minted) {
		ctx, expire = context.WithDeadlineCause(ctx, deadline, errDeadline)
	}
	ctx, cancel := r.haltable(ctx)
	u.ctx, u.cancel = ctx, func(cause error) {
		cancel(cause)
		expire()
	}
	list := make([]plannedCall, len(u.calls))
	for i, call := range u.calls {
		list[i] = plannedCall{call.ID, call.Name[:min(len(call.Name), session.MaxIDBytes)]}
		if !call.repeat {
			u.claims = append(u.claims, session.Call{ID: call.ID, Run: u.id, Digest: call.digest})
		}
	}
	encoded, _ := json.Marshal(list) // strings always encode
	u.journal = &journal{
		runner: r, live: r.acquire(u.live.ref), planName: planPrefix + u.id, plan: encoded,
		broken:   func(err error) { u.cancel(fmt.Errorf("its progress could not be stored: %w", err)) },
		pending:  session.Batch{Run: u.id, Holder: r.Store.Holder(), Number: 1, Exclusive: u.turnID != "", Claims: u.claims},
		progress: progress{changed: make(chan struct{})},
	}
	u.state = state{runner: r, live: u.live, key: u.session.Key, changed: u.journal.stateChanged}
	u.live.register(u)
}

func (u *run) end() {
	u.live.unregister(u)
	u.journal.report(func(p *progress) { p.done = true })
	u.cancel(nil)
	u.mu.Lock()
	if u.grace != nil {
		u.grace.Stop()
	}
	u.mu.Unlock()
	u.runner.release(u.live)
	u.runner.leave()
}

// write is [journal.write] for items of this run.
func (u *run) write(edit func(b *session.Batch, first int), items ...*Item) {
	for _, item := range items {
		item.TurnId = u.turnID
	}
	u.journal.write(edit, items...)
}

// stop keeps the run's remaining calls from starting. The first reason stands.
func (u *run) stop(status pb.TurnStatus, reason string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.stopped == nil {
		u.stopped = &pb.TurnCompleted{Status: status, StopReason: reason}
	}
}

func (u *run) stopReason() *pb.TurnCompleted {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.stopped
}

// attach counts a stream in, until the function that it returns is called.
func (u *run) attach() (detach func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.attached++
	if u.grace != nil {
		u.grace.Stop()
	}
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.attached--; u.attached == 0 && u.ctx.Err() == nil {
			u.grace = time.AfterFunc(u.runner.Grace, u.abandon)
		}
	}
}

// abandon cancels the run, unless a stream has been attached on another replica.
// While the store is down none could attach, so the run waits for it.
func (u *run) abandon() {
	stored, err := u.runner.Store.Run(u.ctx, u.live.ref, u.id)
	left := u.runner.Grace - time.Since(stored.Touched)
	if err != nil && !errors.Is(err, session.ErrNotFound) {
		left = u.runner.Grace
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case u.attached > 0 || u.ctx.Err() != nil:
	case left > 0:
		u.grace = time.AfterFunc(left, u.abandon)
	default:
		u.cancel(errAbandoned)
	}
}
