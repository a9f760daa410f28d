// Package sqlstore is the [session.Store] on SQLite or PostgreSQL. The two
// share every statement; what differs belongs to package sqldb.
package sqlstore

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"io/fs"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/store/sqldb"
	"github.com/toolyard/toolyard/internal/tool"
)

//go:embed migrations
var migrations embed.FS

const (
	cachedRecords = 4096
	// pruneStep is how many sessions, or parts of outputs, one write removes, so
	// that calls are served in between.
	pruneStep = 16
)

// Store implements [session.Store].
type Store struct {
	db *sqldb.DB
	// records spares calls a query where nobody else can write. It changes only
	// inside reads and writes, which SQLite runs one at a time.
	records *lru.Cache[tool.Key, *session.Record]
}

// Open opens the database that opts names. It sets their Name and Migrations.
func Open(ctx context.Context, opts sqldb.Options) (*Store, error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	records, err := lru.New[tool.Key, *session.Record](cachedRecords)
	if err != nil {
		return nil, err
	}
	opts.Name, opts.Migrations = "toolyard", files
	db, err := sqldb.Open(ctx, opts)
	if err != nil {
		return nil, err
	}
	return &Store{db: db, records: records}, nil
}

// Close closes the database.
func (s *Store) Close() error { return s.db.Close() }

// Shared implements [session.Store].
func (s *Store) Shared() bool { return s.db.Shared() }

// Holder implements [session.Log].
func (s *Store) Holder() string { return s.db.Holder() }

// Subscribe implements [session.Store].
func (s *Store) Subscribe(topic session.Topic) (<-chan struct{}, func()) {
	return s.db.Subscribe(string(topic))
}

// Prune implements [session.Store].
func (s *Store) Prune(ctx context.Context, sessions, outputs time.Time) error {
	for more := true; more && ctx.Err() == nil; {
		err := s.db.Write(ctx, sqldb.Buffered, func(tx *sqldb.Tx) error {
			idle, err := collect(tx.Each(idleSessions, sessions.UnixMicro(), pruneStep), scanOne[session.Ref])
			if err != nil {
				return err
			}
			for _, ref := range idle {
				if err := s.remove(tx, ref); err != nil {
					return err
				}
			}
			n, err := tx.Exec(`DELETE FROM outputs WHERE id IN (SELECT id FROM outputs WHERE created < $1 LIMIT $2)`, outputs.UnixMicro(), pruneStep)
			more = len(idle) > 0 || n > 0
			return err
		})
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// idleSessions finds sessions with no children left, so a family goes leaves first.
const idleSessions = `SELECT ref FROM heads h WHERE active < $1
	AND NOT EXISTS (SELECT 1 FROM sessions WHERE parent_ref = h.ref)
	AND NOT EXISTS (SELECT 1 FROM schedules WHERE ref = h.ref)
	AND NOT EXISTS (SELECT 1 FROM runs WHERE ref = h.ref AND is_open)
	AND NOT EXISTS (SELECT 1 FROM requests WHERE ref = h.ref AND is_open)
	LIMIT $2`

// query reads one value.
func query[T any](ctx context.Context, s *Store, read func(*sqldb.Tx) (T, error)) (value T, err error) {
	err = s.db.Read(ctx, func(tx *sqldb.Tx) error {
		value, err = read(tx)
		return err
	})
	return value, notFound(err)
}

func collect[T any](each func(func(sqldb.Scan) error) error, scanRow func(sqldb.Scan) (T, error)) ([]T, error) {
	var all []T
	err := each(func(scan sqldb.Scan) error {
		value, err := scanRow(scan)
		all = append(all, value)
		return err
	})
	return all, err
}

func scanOne[T any](scan sqldb.Scan) (value T, err error) {
	err = scan(&value)
	return value, err
}

func notFound(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return session.ErrNotFound
	}
	return err
}

// changed returns a check on a statement's outcome that gives none if it changed no row.
func changed(none error) func(int64, error) error {
	return func(n int64, err error) error {
		if err == nil && n == 0 {
			return none
		}
		return err
	}
}

// optional stores a zero Ref as NULL, which a foreign key lets pass.
func optional(ref session.Ref) sql.NullInt64 {
	return sql.NullInt64{Int64: int64(ref), Valid: ref != 0}
}
