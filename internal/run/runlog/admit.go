package runlog

import (
	"context"
	"errors"
	"strings"
	"time"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/session"
)

const (
	// A run's id starts with its kind, so that a turn's and a call's cannot collide.
	turnPrefix = "turn/"
	callPrefix = "call/"
	// admitAttempts allows for losing a race with another replica. The next lookup then finds the winner.
	admitAttempts = 3
	// dropLag allows for a new message that overtakes the news of a dropped stream.
	dropLag = 250 * time.Millisecond
)

// errNotStored means that a run ended before any of it was stored, so it did nothing.
var errNotStored = session.ErrUnavailable.Withf("the store is unavailable, and the call was not taken")

// Plan is a run to start.
type Plan struct {
	// TurnID is empty for a single call.
	TurnID string
	Calls  []PlannedCall
	Step   Step
	// Overlap lets the turn run beside the session's others.
	Overlap bool
	// NewMessage says that the turn brings a message from the user, which withdraws parked turns.
	NewMessage bool

	id string
	// minted is set when the server chose the run's id, so that no caller can ask for it again.
	minted bool
	// after is the last item that the caller has seen.
	after int64
}

// Step is what a parked turn needs, beside its calls, to go on. It is a stored format.
type Step struct {
	Service       string           `json:"service,omitempty"`
	AssistantText string           `json:"assistant_text,omitempty"`
	CanAnswer     []pb.RequestKind `json:"can_answer"`
}

func (p Plan) exclusive() bool { return p.TurnID != "" && !p.Overlap }

// PlanTurn checks a turn. An empty id is minted.
func PlanTurn(turnID string, calls []Call, after int64) (Plan, error) {
	planned, err := planCalls(calls)
	p := Plan{TurnID: turnID, Calls: planned, minted: turnID == "", after: after}
	if p.minted {
		p.TurnID = session.NewID("turn_")
	}
	p.id = turnPrefix + p.TurnID
	return p, errors.Join(err, session.CheckID("turn_id", turnID), checkAfter(after))
}

// PlanCall checks a single call.
func PlanCall(call Call) (Plan, error) {
	planned, err := planCalls([]Call{call})
	if err != nil {
		return Plan{}, err
	}
	return Plan{Calls: planned, id: callPrefix + planned[0].ID, minted: planned[0].minted}, nil
}

// Play starts a run, unless one of its id exists, and sends the run's items until
// it ends. A new run calls work, on a goroutine that can outlive ctx.
func (l *Log) Play(ctx context.Context, s *session.Session, p Plan, work func(*Run), lanes Lanes, send func(*Item) error) error {
	local, err := l.admit(ctx, s, p, work)
	if err != nil {
		return err
	}
	single := p.TurnID == ""
	if single && p.minted {
		defer local.cancel(errAbandoned)
	}
	f := &follower{log: l, ref: s.Ref, run: p.id, turnID: p.TurnID, after: p.after, lanes: lanes, send: send}
	if err = f.followRun(ctx, local); single && local == nil && errors.Is(err, session.ErrNotFound) {
		// The call has no run of its own, because a turn claimed its id.
		result, err := l.AwaitResult(ctx, s.Ref, p.Calls[0].ID)
		if err != nil {
			return err
		}
		return send(ResultItem(result))
	}
	return err
}

// admit returns the run if it is on this replica, and nil if only the store has it.
func (l *Log) admit(ctx context.Context, s *session.Session, p Plan, work func(*Run)) (*Run, error) {
	live := l.acquire(s.Ref)
	defer l.release(live)
	live.admitting.Lock()
	defer live.admitting.Unlock()
	for attempt := 1; ; attempt++ {
		if local, exists, err := l.findRun(ctx, s.Ref, p); exists || err != nil {
			return local, err
		}
		if err := l.checkFree(ctx, s, p); err != nil {
			return nil, err
		}
		r, err := l.open(ctx, s, p)
		if err != nil {
			return nil, err
		}
		// Other replicas must see the claims before anything runs. A lone replica has
		// them in memory, so they go with the next commit and a quick turn takes only one.
		if l.Store.Shared() {
			err = r.Flush()
		}
		if err == nil {
			go r.do(work)
			return r, nil
		}
		r.end()
		if errors.Is(err, session.ErrFenced) {
			return nil, errNotStored // this replica has lost its lease, and is about to take a new one
		}
		if !errors.Is(err, session.ErrExists) && !errors.Is(err, session.ErrBusy) || attempt == admitAttempts {
			return nil, err
		}
	}
}

func (l *Log) findRun(ctx context.Context, ref session.Ref, p Plan) (local *Run, exists bool, err error) {
	if p.TurnID == "" {
		// A single call's run exists if the call's id is claimed.
		err := l.findClaim(ctx, ref, &p.Calls[0])
		return l.localRun(ref, p.id), p.Calls[0].Repeat, err
	}
	if local := l.localRun(ref, p.id); local != nil || p.minted {
		return local, local != nil, nil
	}
	_, err = l.Store.Run(ctx, ref, p.id)
	if errors.Is(err, session.ErrNotFound) {
		return nil, false, nil
	}
	return nil, err == nil, err
}

// checkFree refuses a new run that cannot start, and finds which calls of a turn are repeats.
func (l *Log) checkFree(ctx context.Context, s *session.Session, p Plan) error {
	if p.after > 0 {
		return session.ErrNotFound.Withf("there is no turn %q to resume; send after_sequence 0 to start it", p.TurnID)
	}
	if err := s.CheckWorkspace(); err != nil || p.TurnID == "" {
		return err
	}
	for i := range p.Calls {
		if err := l.findClaim(ctx, s.Ref, &p.Calls[i]); err != nil {
			return err
		}
	}
	return l.makeRoom(ctx, s.Ref, p)
}

// makeRoom withdraws the parked turns that a new message ends, and refuses a turn that another excludes.
func (l *Log) makeRoom(ctx context.Context, ref session.Ref, p Plan) error {
	if p.Overlap && !p.NewMessage {
		return nil
	}
	lagging, stop := context.WithTimeout(ctx, dropLag)
	defer stop()
	for _, other := range l.localTurns(ref) {
		if p.NewMessage && other.onlyWaits() {
			select {
			case <-other.ctx.Done():
			case <-lagging.Done():
			}
		}
		if !other.awaitEnd() && p.exclusive() && other.exclusive() && !l.closedElsewhere(ctx, other) {
			return errBusy(other.TurnID)
		}
	}
	open, err := l.Store.OpenRunsOf(ctx, ref)
	for _, other := range open {
		if other.ID == p.id {
			continue // another replica has just admitted this very turn, which storing it will show
		}
		if other.Parked && p.NewMessage {
			l.adopting.Lock()
			err := l.withdraw(context.WithoutCancel(ctx), other, errSuperseded)
			l.adopting.Unlock()
			if err == nil {
				continue
			} else if !errors.Is(err, session.ErrFenced) {
				return err
			}
		}
		if other.Exclusive && p.exclusive() {
			return errBusy(strings.TrimPrefix(other.ID, turnPrefix))
		}
	}
	return err
}

// awaitEnd waits for a run that is storing its last batch, and reports whether it has ended.
// A watcher can hear of a turn's end just before the turn is unregistered.
func (r *Run) awaitEnd() bool {
	for status := r.journal.status(); !status.done; status = r.journal.status() {
		if !status.closing && !r.Parked() || status.err != nil {
			return false
		}
		<-status.changed
	}
	return true
}

// closedElsewhere reports whether another replica has closed a turn that is still
// stopping here. Its caller may have seen it end, and so must not be refused.
func (l *Log) closedElsewhere(ctx context.Context, r *Run) bool {
	stored, err := l.Store.Run(ctx, r.live.ref, r.id)
	return err == nil && !stored.Open
}

func errBusy(turnID string) error {
	return session.ErrBusy.With("turn_id", turnID).Withf("%s is running in this session; wait for it, or Cancel it", strings.TrimSpace("another turn "+turnID))
}

func checkAfter(after int64) error {
	if after < 0 {
		return session.ErrInvalid.Withf("after_sequence must not be negative")
	}
	return nil
}
