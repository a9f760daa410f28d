package app

import (
	"context"
	"path/filepath"
	"time"

	"github.com/toolyard/toolyard/internal/store/sqldb"
	"github.com/toolyard/toolyard/internal/store/sqlstore"
)

// longestPruneGap is how often old data is looked for, unless retention is shorter.
const longestPruneGap = 10 * time.Minute

func (a *App) openStore(ctx context.Context) error {
	return a.openStoreIn(ctx, a.cfg.DataDir)
}

func (a *App) openStoreIn(ctx context.Context, dir string) error {
	store, err := sqlstore.Open(ctx, sqldb.Options{URL: a.cfg.Store, Path: filepath.Join(dir, "toolyard.db"), LeaseTTL: a.cfg.LeaseTTL, Logger: a.log})
	if err != nil {
		return err
	}
	a.store = store
	a.onClose(func() {
		if err := store.Close(); err != nil {
			a.log.Warn("the store did not close cleanly", "error", err)
		}
	})
	a.addCheck("store", func() (bool, string) {
		if _, err := store.OpenRuns(context.Background()); err != nil {
			return false, err.Error()
		}
		if store.Shared() {
			return true, "PostgreSQL"
		}
		return true, "SQLite, in " + a.cfg.DataDir
	})
	a.background(a.prune)
	return nil
}

func (a *App) prune(ctx context.Context) {
	gap := longestPruneGap
	cutoff := func(retention time.Duration) time.Time {
		if retention <= 0 {
			return time.Unix(0, 0)
		}
		gap = min(gap, max(retention/2, 100*time.Millisecond))
		return time.Now().Add(-retention)
	}
	for {
		if err := a.store.Prune(ctx, cutoff(a.cfg.Retention), cutoff(a.cfg.OutputRetention)); err != nil && ctx.Err() == nil {
			a.log.Warn("old sessions could not be removed; trying again later", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(gap):
		}
	}
}
