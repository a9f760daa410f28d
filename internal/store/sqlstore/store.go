// Package sqlstore keeps sessions and all that belongs to them, in SQLite or
// PostgreSQL. The two share every statement; what differs belongs to package sqldb.
// Its tests hold both to the same promises.
package sqlstore

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"io/fs"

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

// Store is the tool server's database. It refuses with the errors of package session.
type Store struct {
	db *sqldb.DB
	// records caches sessions on SQLite, where no other process can change them. A nil
	// record says that there is none. The cache changes only inside reads and writes,
	// which SQLite runs one at a time.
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

// Shared reports whether other replicas use the store too.
func (s *Store) Shared() bool { return s.db.Shared() }

// Holder names this replica's current lease.
func (s *Store) Holder() string { return s.db.Holder() }

// Subscribe signals after changes to a topic, on any replica. Signals are
// merged and may be spurious: subscribe, then read, then wait.
func (s *Store) Subscribe(topic session.Topic) (<-chan struct{}, func()) {
	return s.db.Subscribe(string(topic))
}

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

// Health returns why the database cannot be written, or nil if it can.
func (s *Store) Health(ctx context.Context) error { return s.db.Health(ctx) }
