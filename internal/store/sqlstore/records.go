package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/store/sqldb"
	"github.com/toolyard/toolyard/internal/tool"
)

// Create stores a new session, and assigns its Ref and Revision.
func (s *Store) Create(ctx context.Context, r *session.Record) error {
	settings, err := json.Marshal(r.Settings)
	if err != nil {
		return err
	}
	now := time.Now().UnixMicro()
	// Rising, so that new rows lie together; never reused; the same on both databases.
	r.Ref, r.Revision, r.Created = session.Ref(now<<10|rand.Int64N(1<<10)), 1, time.UnixMicro(now)
	return s.db.Write(ctx, sqldb.Buffered, func(tx *sqldb.Tx) error {
		s.records.Remove(r.Key)
		if r.ParentRef != 0 {
			if err := touch(tx, r.ParentRef); err != nil {
				return err
			}
		}
		err := changed(session.ErrExists)(tx.Exec(`INSERT INTO sessions (ref, owner, id, service, parent, parent_ref, created, revision, settings)
			VALUES ($1, $2, $3, $4, $5, $6, $7, 1, $8) ON CONFLICT (owner, id) DO NOTHING`,
			r.Ref, r.Owner, r.ID, r.Service, r.Parent, optional(r.ParentRef), now, settings))
		if err != nil {
			return err
		}
		return tx.Do(`INSERT INTO heads (ref, last, active) VALUES ($1, 0, $2)`, r.Ref, now)
	})
}

// touch marks a session as in use, and keeps it from being deleted during the write.
func touch(tx *sqldb.Tx, ref session.Ref) error {
	return changed(session.ErrNotFound)(tx.Exec(`UPDATE heads SET active = $2 WHERE ref = $1`, ref, time.Now().UnixMicro()))
}

const recordColumns = `ref, owner, id, service, parent, COALESCE(parent_ref, 0), created, revision, settings`

func scanRecord(scan sqldb.Scan) (*session.Record, error) {
	r := &session.Record{}
	var created int64
	var settings []byte
	if err := scan(&r.Ref, &r.Owner, &r.ID, &r.Service, &r.Parent, &r.ParentRef, &created, &r.Revision, &settings); err != nil {
		return nil, err
	}
	r.Created = time.UnixMicro(created)
	return r, json.Unmarshal(settings, &r.Settings)
}

// Get returns a record that the caller must not change.
func (s *Store) Get(ctx context.Context, key tool.Key) (*session.Record, error) {
	if r, ok := s.records.Get(key); r != nil {
		return r, nil
	} else if ok {
		return nil, session.ErrNotFound
	}
	return query(ctx, s, func(tx *sqldb.Tx) (*session.Record, error) {
		r, err := scanRecord(tx.Row(`SELECT `+recordColumns+` FROM sessions WHERE owner = $1 AND id = $2`, key.Owner, key.ID))
		if (err == nil || errors.Is(err, sql.ErrNoRows)) && !s.Shared() {
			s.records.Add(key, r)
		}
		return r, err
	})
}

// Summaries lists the sessions before a Ref (0 for the start), the newest first. An empty owner means all.
func (s *Store) Summaries(ctx context.Context, owner string, before session.Ref, limit int) ([]session.Summary, error) {
	return query(ctx, s, func(tx *sqldb.Tx) ([]session.Summary, error) {
		return collect(tx.Each(`SELECT s.ref, owner, id, service, parent, created, active, bytes, EXISTS (SELECT 1 FROM runs WHERE ref = s.ref AND is_open)
			FROM sessions s JOIN heads h ON h.ref = s.ref WHERE ($1 = '' OR owner = $1) AND s.ref < $2 ORDER BY s.ref DESC LIMIT $3`, asText(owner), cmp.Or(before, math.MaxInt64), limit),
			func(scan sqldb.Scan) (one session.Summary, err error) {
				var created, active int64
				err = scan(&one.Ref, &one.Owner, &one.ID, &one.Service, &one.Parent, &created, &active, &one.Bytes, &one.Running)
				one.Created, one.Active = time.UnixMicro(created), time.UnixMicro(active)
				return one, err
			})
	})
}

// Update changes the settings atomically, unless change fails. It waits for the disk, so that a session
// that was narrowed stays so.
func (s *Store) Update(ctx context.Context, key tool.Key, change func(*session.Settings) error) error {
	return s.db.Write(ctx, sqldb.Synced, func(tx *sqldb.Tx) error {
		s.records.Remove(key)
		var ref session.Ref
		var data []byte
		err := tx.Row(`UPDATE sessions SET revision = revision + 1 WHERE owner = $1 AND id = $2 RETURNING ref, settings`, key.Owner, key.ID)(&ref, &data)
		if err != nil {
			return notFound(err)
		}
		var settings session.Settings
		if err := json.Unmarshal(data, &settings); err != nil {
			return err
		}
		if err := change(&settings); err != nil {
			return err
		}
		if data, err = json.Marshal(settings); err != nil {
			return err
		}
		return tx.Do(`UPDATE sessions SET settings = $2 WHERE ref = $1`, ref, data)
	})
}

// Delete removes a session and its descendants, and returns them.
func (s *Store) Delete(ctx context.Context, key tool.Key) (removed []*session.Record, err error) {
	err = s.db.Write(ctx, sqldb.Synced, func(tx *sqldb.Tx) error {
		ref, err := scanOne[session.Ref](tx.Row(`SELECT ref FROM sessions WHERE owner = $1 AND id = $2`, key.Owner, key.ID))
		if err != nil {
			return notFound(err)
		}
		tx.Notify(string(session.RunsTopic))
		tx.Notify(string(session.WorkTopic))
		removed, err = s.remove(tx, ref)
		return err
	})
	return removed, err
}

// idleSessions finds only sessions without children, so children are removed before their parents.
const idleSessions = `SELECT ref FROM heads h WHERE active < $1
	AND NOT EXISTS (SELECT 1 FROM sessions WHERE parent_ref = h.ref)
	AND NOT EXISTS (SELECT 1 FROM schedules WHERE ref = h.ref)
	AND NOT EXISTS (SELECT 1 FROM runs WHERE ref = h.ref AND is_open)
	AND NOT EXISTS (SELECT 1 FROM requests WHERE ref = h.ref AND is_open)
	LIMIT $2`

// DeleteIdle removes a few sessions that have been idle since the given time, and returns
// them. Call it until it returns none. A session with a schedule or open work stays.
func (s *Store) DeleteIdle(ctx context.Context, since time.Time) (removed []*session.Record, err error) {
	err = s.db.Write(ctx, sqldb.Buffered, func(tx *sqldb.Tx) error {
		idle, err := collect(tx.Each(idleSessions, since.UnixMicro(), pruneStep), scanOne[session.Ref])
		if err == nil {
			removed, err = s.remove(tx, idle...)
		}
		return err
	})
	return removed, err
}

func (s *Store) remove(tx *sqldb.Tx, refs ...session.Ref) (removed []*session.Record, err error) {
	for _, ref := range refs {
		// The head is locked first, as in a commit, so that the two cannot deadlock.
		if err := tx.Do(`DELETE FROM heads WHERE ref = $1`, ref); err != nil {
			return nil, err
		}
		children, err := collect(tx.Each(`SELECT ref FROM sessions WHERE parent_ref = $1`, ref), scanOne[session.Ref])
		if err != nil {
			return nil, err
		}
		descendants, err := s.remove(tx, children...)
		if err != nil {
			return nil, err
		}
		tx.Notify(string(session.ItemsTopic(ref)))
		// There is no row if another replica has just removed it.
		own, err := collect(tx.Each(`DELETE FROM sessions WHERE ref = $1 RETURNING `+recordColumns, ref), scanRecord)
		if err != nil {
			return nil, err
		}
		for _, r := range own {
			s.records.Remove(r.Key)
		}
		removed = slices.Concat(removed, descendants, own)
	}
	return removed, nil
}
