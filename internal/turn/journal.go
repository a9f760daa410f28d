package turn

import (
	"errors"
	"sync"
	"time"

	"github.com/toolyard/toolyard/internal/session"
)

const (
	// gatherFor is how long items wait for company. A quick turn thus takes one commit.
	gatherFor = 2 * time.Millisecond
	// maxPending is how many items may wait before their writer has to.
	maxPending = 64
	// maxTailBytes is how much of the latest items a run keeps for its streams.
	// One that falls further behind reads from the store.
	maxTailBytes = 256 << 10
	// A commit that fails is retried for as long as the server runs. After
	// patience, streams are told, so that their callers need not hang.
	firstRetry, longestRetry = 20 * time.Millisecond, time.Second
	patience                 = 3 * time.Second
)

// journal gathers a run's changes into batches and stores them in order.
type journal struct {
	runner *Runner
	live   *live
	// planName and plan are the state that tells, while the run is open, what calls it owes results for.
	planName string
	plan     []byte
	// broken hears, once, that nothing more can be stored.
	broken func(error)

	flushing sync.Mutex

	mu      sync.Mutex
	pending session.Batch
	items   []*Item
	names   []string
	timer   *time.Timer
	// tail holds every stored item of the run that is numbered above tailAfter.
	tail      []tailItem
	tailBytes int
	tailAfter int64
	progress  progress
}

type tailItem struct {
	item *Item
	size int
}

// progress is how far a run's storing has come.
type progress struct {
	// opened is set once the first batch is stored, closing once the last is on
	// its way, and done once the run has ended.
	opened, closing, done bool
	// err is why nothing is being stored; fatal, if nothing more will be.
	err   error
	fatal bool
	// changed is closed at the next change.
	changed chan struct{}
}

// write adds to the next batch. The function gets it, with the index that the first of items will have.
func (j *journal) write(edit func(b *session.Batch, first int), items ...*Item) {
	j.mu.Lock()
	if j.progress.closing || j.progress.fatal {
		j.mu.Unlock()
		return
	}
	if edit != nil {
		edit(&j.pending, len(j.items))
	}
	j.items = append(j.items, items...)
	j.progress.closing = j.pending.Close
	if j.timer == nil && !j.pending.Close {
		j.timer = time.AfterFunc(gatherFor, func() { _ = j.flush() }) // its failure reaches broken
	}
	j.mu.Unlock()
}

func (j *journal) stateChanged(name string) {
	j.write(func(*session.Batch, int) { j.names = append(j.names, name) })
}

// keepPace stores what waits if there is much of it, which bounds a run's memory.
func (j *journal) keepPace() {
	j.mu.Lock()
	behind := len(j.items) >= maxPending
	j.mu.Unlock()
	if behind {
		_ = j.flush() // its failure reaches broken
	}
}

// flush stores all that has been written.
func (j *journal) flush() error {
	j.flushing.Lock()
	defer j.flushing.Unlock()
	j.mu.Lock()
	if j.progress.fatal {
		defer j.mu.Unlock()
		return j.progress.err
	}
	if j.timer == nil && !j.pending.Close && j.pending.Number > 1 {
		j.mu.Unlock()
		return nil
	}
	if j.timer != nil {
		j.timer.Stop()
	}
	batch, items, names := j.pending, j.items, j.names
	j.pending = session.Batch{Run: batch.Run, Holder: batch.Holder, Number: batch.Number + 1}
	j.items, j.names, j.timer = nil, nil, nil
	j.mu.Unlock()

	if opens := batch.Number == 1; opens && !batch.Close {
		setState(&batch, j.planName, j.plan)
	} else if !opens && batch.Close {
		setState(&batch, j.planName, nil)
	}
	last, err := j.store(&batch, items, names)
	if err != nil {
		j.report(func(p *progress) { p.err, p.fatal = err, true })
		j.broken(err)
		return err
	}
	j.report(func(p *progress) {
		p.opened, p.err = true, nil
		j.extendTail(items, batch.Items, last)
	})
	return nil
}

func (j *journal) store(batch *session.Batch, items []*Item, names []string) (last int64, err error) {
	if batch.Items, err = encode(items); err != nil {
		return 0, err
	}
	start := time.Now()
	for delay := firstRetry; ; delay = min(2*delay, longestRetry) {
		last, err = j.live.commit(j.runner.alive, j.runner.Store, *batch, names)
		// Nothing has taken effect before the first batch, so its failure is a refusal.
		if err == nil || batch.Number == 1 || errors.Is(err, session.ErrFenced) || errors.Is(err, session.ErrNotFound) {
			return last, err
		}
		if time.Since(start) > patience {
			j.report(func(p *progress) { p.err = err })
		}
		select {
		case <-j.runner.alive.Done():
			return 0, err
		case <-time.After(delay):
		}
	}
}

// extendTail always keeps the newest batch, which a waiting stream is about to read.
func (j *journal) extendTail(items []*Item, encoded [][]byte, last int64) {
	for len(j.tail) > 0 && j.tailBytes > maxTailBytes {
		j.tailAfter, j.tailBytes = j.tail[0].item.Sequence, j.tailBytes-j.tail[0].size
		j.tail[0], j.tail = tailItem{}, j.tail[1:]
	}
	for i, item := range items {
		item.Sequence = last - int64(len(items)-1-i)
		j.tail = append(j.tail, tailItem{item, len(encoded[i])})
		j.tailBytes += len(encoded[i])
	}
}

func (j *journal) report(change func(*progress)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.progress)
	close(j.progress.changed)
	j.progress.changed = make(chan struct{})
}

// since returns the stored items after a number, unless the tail has moved past it.
func (j *journal) since(after int64) (items []*Item, inTail bool, p progress) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if after < j.tailAfter {
		return nil, false, j.progress
	}
	first := len(j.tail)
	for first > 0 && j.tail[first-1].item.Sequence > after {
		first--
	}
	for _, t := range j.tail[first:] {
		items = append(items, t.item)
	}
	return items, true, j.progress
}

func (j *journal) status() progress {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.progress
}

// holder returns the lease that the run was opened under.
func (j *journal) holder() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.pending.Holder
}

func setState(b *session.Batch, name string, value []byte) {
	if b.State == nil {
		b.State = map[string][]byte{}
	}
	b.State[name] = value
}
