package sqlstore

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/store/sqldb"
	"github.com/toolyard/toolyard/internal/tool"
)

// Create implements [session.Records].
func (s *Store) Create(ctx context.Context, r *session.Record) error {
	settings, err := json.Marshal(r.Settings)
	if err != nil {
		return err
	}
	now := time.Now().UnixMicro()
	// Rising, so that new rows lie together; never reused; the same on both databases.
	r.Ref, r.Revision, r.Created = session.Ref(now<<10|rand.Int64N(1<<10)), 1, time.UnixMicro(now)
	return s.db.Write(ctx, sqldb.Buffered, func(tx *sqldb.Tx) error {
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

// Get implements [session.Records].
func (s *Store) Get(ctx context.Context, key tool.Key) (*session.Record, error) {
	if r, ok := s.records.Get(key); ok {
		return r, nil
	}
	return query(ctx, s, func(tx *sqldb.Tx) (*session.Record, error) {
		r := &session.Record{Key: key}
		var created int64
		var settings []byte
		err := tx.Row(`SELECT ref, service, parent, COALESCE(parent_ref, 0), created, revision, settings FROM sessions WHERE owner = $1 AND id = $2`,
			key.Owner, key.ID)(&r.Ref, &r.Service, &r.Parent, &r.ParentRef, &created, &r.Revision, &settings)
		if err != nil {
			return nil, err
		}
		r.Created = time.UnixMicro(created)
		if err := json.Unmarshal(settings, &r.Settings); err != nil {
			return nil, err
		}
		if !s.Shared() {
			s.records.Add(key, r)
		}
		return r, nil
	})
}

// Update implements [session.Records]. It waits for the disk, so that a session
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

// Delete implements [session.Records].
func (s *Store) Delete(ctx context.Context, key tool.Key) error {
	return s.db.Write(ctx, sqldb.Synced, func(tx *sqldb.Tx) error {
		ref, err := scanOne[session.Ref](tx.Row(`SELECT ref FROM sessions WHERE owner = $1 AND id = $2`, key.Owner, key.ID))
		if err != nil {
			return notFound(err)
		}
		tx.Notify(string(session.RunsTopic))
		tx.Notify(string(session.WorkTopic))
		return s.remove(tx, ref)
	})
}

func (s *Store) remove(tx *sqldb.Tx, ref session.Ref) error {
	// The head is locked first, as in a commit, so that the two cannot deadlock.
	if err := tx.Do(`DELETE FROM heads WHERE ref = $1`, ref); err != nil {
		return err
	}
	children, err := collect(tx.Each(`SELECT ref FROM sessions WHERE parent_ref = $1`, ref), scanOne[session.Ref])
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := s.remove(tx, child); err != nil {
			return err
		}
	}
	tx.Notify(string(session.ItemsTopic(ref)))
	return tx.Each(`DELETE FROM sessions WHERE ref = $1 RETURNING owner, id`, ref)(func(scan sqldb.Scan) error {
		var key tool.Key
		err := scan(&key.Owner, &key.ID)
		s.records.Remove(key)
		return err
	})
}

// maxNameBytes keeps a state name within what PostgreSQL can index.
const maxNameBytes = 512

func stateName(name string) []byte {
	if len(name) <= maxNameBytes {
		return []byte(name)
	}
	sum := sha256.Sum256([]byte(name))
	return append([]byte(name[:maxNameBytes]), sum[:]...)
}

// Value implements [session.Records].
func (s *Store) Value(ctx context.Context, ref session.Ref, name string) ([]byte, error) {
	return query(ctx, s, func(tx *sqldb.Tx) ([]byte, error) { return value(tx, ref, name) })
}

func value(tx *sqldb.Tx, ref session.Ref, name string) ([]byte, error) {
	data, err := scanOne[[]byte](tx.Row(`SELECT value FROM state WHERE ref = $1 AND name = $2`, ref, stateName(name)))
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	if data == nil {
		data = []byte{}
	}
	return data, err
}

// Values implements [session.Records].
func (s *Store) Values(ctx context.Context, ref session.Ref, prefix string) (map[string][]byte, error) {
	return query(ctx, s, func(tx *sqldb.Tx) (map[string][]byte, error) {
		values := map[string][]byte{}
		return values, tx.Each(`SELECT name, value FROM state WHERE ref = $1 AND name >= $2 AND name < $3`,
			ref, []byte(prefix), []byte(prefix+"\xff"))(func(scan sqldb.Scan) error {
			var name, value []byte
			err := scan(&name, &value)
			values[string(name)] = value
			return err
		})
	})
}

// InitValue implements [session.Records].
func (s *Store) InitValue(ctx context.Context, ref session.Ref, name string, initial []byte) (stored []byte, err error) {
	err = s.db.Write(ctx, sqldb.Buffered, func(tx *sqldb.Tx) error {
		if err := touch(tx, ref); err != nil {
			return err
		}
		if err := tx.Do(`INSERT INTO state (ref, name, value) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, ref, stateName(name), initial); err != nil {
			return err
		}
		stored, err = value(tx, ref, name)
		return err
	})
	return stored, err
}

// DeleteValues implements [session.Records].
func (s *Store) DeleteValues(ctx context.Context, ref session.Ref, prefix string) error {
	return s.db.Write(ctx, sqldb.Buffered, func(tx *sqldb.Tx) error {
		if err := touch(tx, ref); err != nil {
			return err
		}
		return tx.Do(`DELETE FROM state WHERE ref = $1 AND name >= $2 AND name < $3`, ref, []byte(prefix), []byte(prefix+"\xff"))
	})
}

func setState(tx *sqldb.Tx, ref session.Ref, state map[string][]byte) (err error) {
	for name, value := range state {
		if value == nil {
			err = tx.Do(`DELETE FROM state WHERE ref = $1 AND name = $2`, ref, stateName(name))
		} else {
			err = tx.Do(`INSERT INTO state (ref, name, value) VALUES ($1, $2, $3)
				ON CONFLICT (ref, name) DO UPDATE SET value = excluded.value`, ref, stateName(name), value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
