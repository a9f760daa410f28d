package conversation

import (
	"context"
	"sync"
	"time"

	"github.com/toolyard/toolyard/internal/gateway/store"
)

const (
	// claimEvery is how often a replica looks for runs that others have left.
	claimEvery = 500 * time.Millisecond
	// longestPruneGap is how often old conversations are looked for, unless retention is shorter.
	longestPruneGap = 10 * time.Minute
)

// driver is the goroutine of a run that this replica holds.
type driver struct {
	holder string
	// abandon leaves the run as it was last committed; cancel brings it to an end.
	abandon, cancel context.CancelFunc
	done            chan struct{}
}

func (s *Service) poke() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// schedule keeps one driver going for each run that the store says is this replica's.
func (s *Service) schedule(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	changed, stop := s.Store.WatchRuns()
	defer stop()
	drivers := map[store.Key]*driver{}
	tick := time.Tick(claimEvery)
	for failing := false; ; {
		held, err := s.Store.Claim(ctx)
		if err == nil {
			s.reconcile(ctx, drivers, held, &running)
		} else if !failing && ctx.Err() == nil {
			s.Log.Warn("runs cannot be claimed; trying again", "error", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		case <-changed:
		case <-tick:
		}
	}
}

func (s *Service) reconcile(ctx context.Context, drivers map[store.Key]*driver, held []store.Held, running *sync.WaitGroup) {
	holders := make(map[store.Key]string, len(held))
	for _, h := range held {
		holders[h.Key] = h.Holder
	}
	for key, d := range drivers {
		select {
		case <-d.done:
			delete(drivers, key)
		default:
			if holders[key] != d.holder {
				d.abandon()
			}
		}
	}
	for _, h := range held {
		if d := drivers[h.Key]; d != nil {
			if h.Cancelled {
				d.cancel()
			}
			continue
		}
		alive, abandon := context.WithCancel(ctx)
		wanted, cancel := context.WithCancel(alive)
		d := &driver{holder: h.Holder, abandon: abandon, cancel: cancel, done: make(chan struct{})}
		if drivers[h.Key] = d; h.Cancelled {
			cancel()
		}
		running.Go(func() {
			closed := s.drive(alive, wanted, h)
			abandon()
			close(d.done)
			if closed {
				s.poke() // the agent may have another run
			}
		})
	}
}

func (s *Service) prune(ctx context.Context) {
	for {
		removed, err := s.Store.Prune(ctx, time.Now().Add(-s.Retention))
		if err != nil && ctx.Err() == nil {
			s.Log.Warn("old conversations could not be removed; trying again later", "error", err)
		}
		for _, c := range removed {
			_ = s.deleteSession(ctx, c.Owner, c.Session) // otherwise the tool server's own retention takes it
		}
		if (err != nil || len(removed) == 0) && !sleep(ctx, min(longestPruneGap, max(s.Retention/2, 100*time.Millisecond))) {
			return
		}
	}
}
