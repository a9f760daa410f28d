package store

import (
	"context"
	"errors"
	"time"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/store/sqldb"
)

// MaxQueued is how many runs may wait behind an agent's current one.
const MaxQueued = 100

// runsTopic tells every replica to look at its runs.
const runsTopic = "runs"

// Key names a run by its message.
type Key struct{ Owner, ID string }

// Run is the work that one message sets off.
type Run struct {
	Key
	// Session names the agent.
	Conversation, Session string
	// Input is fixed; Progress is what the last commit left. Both are the loop's to read.
	Input, Progress []byte
	// First is the number of the message's entry, and Last that of its run_ended, or 0.
	First, Last int64
	// Version counts commits.
	Version           int64
	Holder            string
	Cancelled, Closed bool
}

// Start is [Store.Enqueue] for a new conversation, whose own agent has the run's session.
func (s *Store) Start(ctx context.Context, title string, run *Run, message *pb.Entry) error {
	return s.db.Write(ctx, sqldb.Synced, func(tx *sqldb.Tx) error {
		err := tx.Do("INSERT INTO gateway_conversations (id, owner, title, session_id, created, messaged, updated) VALUES ($1, $2, $3, $4, $5, $5, $5)",
			run.Conversation, blob(run.Owner), blob(title), run.Session, time.Now().UnixMicro())
		if err != nil {
			return err
		}
		return enqueue(tx, run, message)
	})
}

// Enqueue logs a message, with any entries that go with it, and queues its run, for an agent that is made if it is new.
func (s *Store) Enqueue(ctx context.Context, run *Run, entries ...*pb.Entry) error {
	return s.db.Write(ctx, sqldb.Synced, func(tx *sqldb.Tx) error { return enqueue(tx, run, entries...) })
}

func enqueue(tx *sqldb.Tx, run *Run, entries ...*pb.Entry) error {
	last, err := lock(tx, run.Conversation)
	if err != nil {
		return err
	}
	run.First = last + 1
	n, err := tx.Exec("INSERT INTO gateway_runs (owner, id, conversation, session_id, first_sequence, input) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
		blob(run.Owner), run.ID, run.Conversation, run.Session, run.First, run.Input)
	if err != nil {
		return err
	} else if n == 0 {
		return ErrExists
	}
	var open int
	if err := tx.Row("SELECT count(*) FROM gateway_runs WHERE conversation = $1 AND session_id = $2 AND NOT closed", run.Conversation, run.Session)(&open); err != nil {
		return err
	} else if open > MaxQueued+1 {
		return ErrQueueFull
	}
	if err := tx.Do("INSERT INTO gateway_agents (session_id, conversation) VALUES ($1, $2) ON CONFLICT DO NOTHING", run.Session, run.Conversation); err != nil {
		return err
	}
	if err := tx.Do("UPDATE gateway_conversations SET messaged = updated WHERE id = $1 AND session_id = $2", run.Conversation, run.Session); err != nil {
		return err
	}
	return appendEntries(tx, run.Conversation, last, entries)
}

const runColumns = "owner, id, conversation, session_id, input, progress, first_sequence, last_sequence, version, holder, cancelled, closed FROM gateway_runs"

func (s *Store) readRun(ctx context.Context, where string, args ...any) (*Run, error) {
	r := &Run{}
	return r, notFound(s.db.Read(ctx, func(tx *sqldb.Tx) error {
		return tx.Row("SELECT "+runColumns+" WHERE "+where, args...)(
			&r.Owner, &r.ID, &r.Conversation, &r.Session, &r.Input, &r.Progress, &r.First, &r.Last, &r.Version, &r.Holder, &r.Cancelled, &r.Closed)
	}))
}

// Run returns a run.
func (s *Store) Run(ctx context.Context, key Key) (*Run, error) {
	return s.readRun(ctx, "owner = $1 AND id = $2", blob(key.Owner), key.ID)
}

// LatestRun returns the run that an agent began last.
func (s *Store) LatestRun(ctx context.Context, conversation, session string) (*Run, error) {
	return s.readRun(ctx, "conversation = $1 AND session_id = $2 AND version > 0 ORDER BY first_sequence DESC LIMIT 1", conversation, session)
}

// WatchRuns signals when a run may have been cancelled or deleted.
func (s *Store) WatchRuns() (signal <-chan struct{}, stop func()) { return s.db.Subscribe(runsTopic) }

// Held is a run that this replica is to drive.
type Held struct {
	Key
	Holder    string
	Cancelled bool
}

// Claim takes every run that is next for its agent and has no living holder. It
// returns all that this replica holds, old and new.
func (s *Store) Claim(ctx context.Context) (held []Held, err error) {
	holder := s.db.Holder()
	var free []Held
	err = s.db.Read(ctx, func(tx *sqldb.Tx) error {
		return tx.Each(`SELECT owner, id, holder, cancelled FROM gateway_runs r WHERE NOT closed AND (holder = $1 OR holder = '' OR `+s.db.Dead("holder")+`)
			AND NOT EXISTS (SELECT 1 FROM gateway_runs e WHERE e.conversation = r.conversation AND e.session_id = r.session_id
				AND e.first_sequence < r.first_sequence AND NOT e.closed)`, holder)(func(scan sqldb.Scan) error {
			var h Held
			err := scan(&h.Owner, &h.ID, &h.Holder, &h.Cancelled)
			if h.Holder == holder {
				held = append(held, h)
			} else {
				free = append(free, h)
			}
			return err
		})
	})
	for _, h := range free {
		if err != nil {
			break
		}
		err = s.db.Write(ctx, sqldb.Buffered, func(tx *sqldb.Tx) error {
			if err := s.db.Fence(tx, holder); err != nil {
				return err
			}
			var conversation string
			err := tx.Row("UPDATE gateway_runs SET holder = $3, drafts = NULL WHERE owner = $1 AND id = $2 AND holder = $4 AND NOT closed RETURNING conversation",
				blob(h.Owner), h.ID, holder, h.Holder)(&conversation)
			if h.Holder != "" {
				tx.Notify(conversation) // the last holder's drafts are gone
			}
			return notFound(err)
		})
		if err == nil {
			held = append(held, Held{h.Key, holder, h.Cancelled})
		} else if errors.Is(err, ErrNotFound) {
			err = nil // another replica was quicker
		}
	}
	return held, err
}

// Cancel asks a run to stop.
func (s *Store) Cancel(ctx context.Context, key Key) error {
	return s.db.Write(ctx, sqldb.Synced, func(tx *sqldb.Tx) error {
		tx.Notify(runsTopic)
		return tx.Do("UPDATE gateway_runs SET cancelled = TRUE WHERE owner = $1 AND id = $2 AND NOT closed", blob(key.Owner), key.ID)
	})
}

// CancelAgent asks all of an agent's runs to stop, the queued ones too.
func (s *Store) CancelAgent(ctx context.Context, conversation, session string) error {
	return s.db.Write(ctx, sqldb.Synced, func(tx *sqldb.Tx) error {
		tx.Notify(runsTopic)
		return tx.Do("UPDATE gateway_runs SET cancelled = TRUE WHERE conversation = $1 AND session_id = $2 AND NOT closed", conversation, session)
	})
}

// CancelCurrent asks an agent's current run to stop, or with no session every run of the conversation.
func (s *Store) CancelCurrent(ctx context.Context, conversation, session string) error {
	return s.db.Write(ctx, sqldb.Synced, func(tx *sqldb.Tx) error {
		if _, err := lock(tx, conversation); err != nil {
			return err
		}
		tx.Notify(runsTopic)
		if session == "" {
			return tx.Do("UPDATE gateway_runs SET cancelled = TRUE WHERE conversation = $1 AND NOT closed", conversation)
		}
		return tx.Do(`UPDATE gateway_runs SET cancelled = TRUE WHERE conversation = $1 AND NOT closed AND first_sequence =
			(SELECT min(first_sequence) FROM gateway_runs WHERE conversation = $1 AND session_id = $2 AND NOT closed)`, conversation, session)
	})
}
