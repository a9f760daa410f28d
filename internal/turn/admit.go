package turn

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"strings"

	"github.com/toolyard/toolyard/internal/session"
)

// A run's id says what it is, so that a turn's and a call's cannot collide.
const (
	turnRunPrefix = "turn/"
	callRunPrefix = "call/"
	// admitAttempts allows for losing a race with another replica, which the next lookup then sees.
	admitAttempts = 3
)

// Call is a call that a model asked for.
type Call struct {
	// ID is minted when empty.
	ID    string
	Name  string
	Input json.RawMessage
}

// planned is a call in a run.
type planned struct {
	Call
	// minted ids cannot have been used before.
	minted bool
	digest []byte
	// repeat is set when another run has claimed the id, and so gives the result.
	repeat bool
}

func plan(calls []Call) ([]planned, error) {
	if len(calls) > MaxCalls {
		return nil, session.Refuse(session.ErrInvalid, "the turn has %d calls; the limit is %d", len(calls), MaxCalls)
	}
	all, ids := make([]planned, len(calls)), make(map[string]bool, len(calls))
	for i, call := range calls {
		if err := session.CheckID("call_id", call.ID); err != nil {
			return nil, err
		}
		if ids[call.ID] {
			return nil, session.Refuse(session.ErrInvalid, "two calls have the call_id %q", call.ID)
		}
		minted := call.ID == ""
		if minted {
			call.ID = session.NewID("call_")
		}
		all[i], ids[call.ID] = planned{Call: call, minted: minted, digest: digest(call)}, true
	}
	return all, nil
}

// digest stands for what a call means. Spacing and key order do not count,
// since a retry may encode its input anew.
func digest(call Call) []byte {
	hash := sha256.New()
	hash.Write([]byte(call.Name + "\x00"))
	input := call.Input
	if len(bytes.TrimSpace(input)) == 0 {
		input = json.RawMessage("{}")
	}
	var value any
	dec := json.NewDecoder(bytes.NewReader(input))
	dec.UseNumber()
	if dec.Decode(&value) != nil || dec.More() || json.NewEncoder(hash).Encode(value) != nil {
		hash.Write(input)
	}
	return hash.Sum(nil)[:16]
}

// admit starts u, unless a run of its id exists. It returns the run if that is
// on this replica, and nil if it is in the store.
//
// With a store of its own, a replica's memory is enough to claim ids, and the
// claim is stored with the first batch. A shared store has to decide at once.
func (r *Runner) admit(ctx context.Context, u *run) (*run, error) {
	u.live.admitting.Lock()
	defer u.live.admitting.Unlock()
	for attempt := 1; ; attempt++ {
		if local, known, err := r.findRun(ctx, u); known || err != nil {
			return local, err
		}
		if err := r.checkFree(ctx, u); err != nil {
			return nil, err
		}
		if err := r.enter(); err != nil {
			return nil, err
		}
		u.open(ctx)
		if !r.Store.Shared() {
			break
		}
		err := u.journal.flush()
		if err == nil {
			break
		}
		u.end()
		if errors.Is(err, session.ErrBusy) {
			return nil, errBusy("")
		}
		if !errors.Is(err, session.ErrExists) || attempt == admitAttempts {
			return nil, err
		}
		u = u.again()
	}
	go u.work()
	return u, nil
}

func (r *Runner) findRun(ctx context.Context, u *run) (local *run, known bool, err error) {
	if u.turnID == "" {
		// A single call's run has the call's id, so the claim tells of both.
		err := r.findClaim(ctx, u.live, &u.calls[0])
		return u.live.run(u.id), u.calls[0].repeat, err
	}
	if local := u.live.run(u.id); local != nil || u.minted {
		return local, local != nil, nil
	}
	_, err = r.Store.Run(ctx, u.live.ref, u.id)
	if errors.Is(err, session.ErrNotFound) {
		return nil, false, nil
	}
	return nil, err == nil, err
}

// checkFree refuses a new run that cannot start, and finds which calls of a turn are repeats.
func (r *Runner) checkFree(ctx context.Context, u *run) error {
	if u.resumes {
		return session.Refuse(session.ErrNotFound, "there is no turn %q to resume; send after_sequence 0 to start it", u.turnID)
	}
	if err := u.session.CheckWorkspace(); err != nil || u.turnID == "" {
		return err
	}
	if other := u.live.activeTurn(); other != nil && !r.endedElsewhere(ctx, other) {
		// A watcher can hear of a turn's end a moment before it is cleared away.
		for p := other.journal.status(); !p.done; p = other.journal.status() {
			if !p.closing || p.err != nil {
				return errBusy(other.turnID)
			}
			<-p.changed
		}
	}
	for i := range u.calls {
		if err := r.findClaim(ctx, u.live, &u.calls[i]); err != nil {
			return err
		}
	}
	return nil
}

// endedElsewhere reports whether a shared store has closed a turn that is still
// winding down here. Its caller may have seen it end, and so must not be refused.
func (r *Runner) endedElsewhere(ctx context.Context, u *run) bool {
	if !r.Store.Shared() {
		return false
	}
	stored, err := r.Store.Run(ctx, u.live.ref, u.id)
	return err == nil && !stored.Open
}

func (r *Runner) findClaim(ctx context.Context, l *live, call *planned) (err error) {
	if call.minted {
		return nil
	}
	claim, ok := l.claim(call.ID)
	if !ok {
		if claim, err = r.Store.Call(ctx, l.ref, call.ID); errors.Is(err, session.ErrNotFound) {
			call.repeat = false
			return nil
		} else if err != nil {
			return err
		}
	}
	if !bytes.Equal(claim.Digest, call.digest) {
		return session.Refuse(session.ErrExists, "call_id %q was used in this session with another tool or input; give this call an id of its own", call.ID)
	}
	call.repeat = true
	return nil
}

func errBusy(turnID string) error {
	return session.Refuse(session.ErrBusy, "%s is running in this session; wait for it, or Cancel it", strings.TrimSpace("another turn "+turnID))
}
