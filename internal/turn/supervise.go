package turn

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/toolyard/toolyard/internal/session"
)

// sweepEvery is how soon the runs of a replica that lost its lease are closed.
const sweepEvery = time.Second

func (r *Runner) supervise() {
	signal, stop := r.Store.Subscribe(session.RunsTopic)
	defer stop()
	failing := false
	for tick := time.Tick(sweepEvery); ; {
		select {
		case <-r.alive.Done():
			return
		case <-signal:
		case <-tick:
		}
		err := r.sweep(r.alive)
		if err != nil && !failing && r.alive.Err() == nil {
			r.Logger.Warn("open runs cannot be checked; trying again", "error", err)
		}
		failing = err != nil
	}
}

type runKey struct {
	ref session.Ref
	id  string
}

// sweep squares this replica's runs with the store. It cancels those that were
// cancelled, deleted or taken over, and closes stored ones that nobody is running.
func (r *Runner) sweep(ctx context.Context) error {
	// Listed before the store is, so that each was stored by then.
	expected := r.storedRuns()
	open, err := r.Store.OpenRuns(ctx)
	if err != nil {
		return err
	}
	var errs []error
	for _, stored := range open {
		l := r.acquire(stored.Ref)
		u := l.run(stored.ID)
		r.release(l)
		if u == nil || u.journal.holder() != stored.Holder || stored.Holder != r.Store.Holder() {
			errs = append(errs, r.recover(ctx, stored))
			continue
		}
		delete(expected, runKey{stored.Ref, stored.ID})
		if stored.Cancelled {
			u.cancel(errCancelled)
		}
	}
	for _, u := range expected {
		u.cancel(errLost) // harmless if it has just ended
	}
	return errors.Join(errs...)
}

// storedRuns returns the runs of this replica whose first batch is in the store.
func (r *Runner) storedRuns() map[runKey]*run {
	r.mu.Lock()
	sessions := slices.Collect(maps.Values(r.live))
	r.mu.Unlock()
	runs := map[runKey]*run{}
	for _, l := range sessions {
		l.mu.Lock()
		local := slices.Collect(maps.Values(l.runs))
		l.mu.Unlock()
		for _, u := range local {
			if u.journal.status().opened {
				runs[runKey{l.ref, u.id}] = u
			}
		}
	}
	return runs
}
