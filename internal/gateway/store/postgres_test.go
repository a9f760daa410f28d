//go:build integration && unix

package store_test

import (
	"testing"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/store"
	"github.com/toolyard/toolyard/internal/store/pgtest"
	"github.com/toolyard/toolyard/internal/store/sqldb"
)

func TestPostgreSQL(t *testing.T) {
	server := pgtest.Start(t)
	conform(t, func(t *testing.T) sqldb.Options { return sqldb.Options{URL: server.NewDatabase(t)} })

	t.Run("a replica that has lost its lease cannot write", func(t *testing.T) {
		ctx, opts := t.Context(), sqldb.Options{URL: server.NewDatabase(t)}
		a, b := open(t, opts), open(t, opts)
		a.start("c")
		run := a.claim()["c"]
		b.same(len(b.claim()), 0, nil)
		a.is(a.ShareDrafts(ctx, run, []*pb.Draft{{Text: "one"}, {Text: "two\x00"}}), nil)
		drafts, err := b.Drafts(ctx, "c")
		b.same(drafts[1].Text, "two\x00", err)

		a.is(server.Exec(opts.URL, "DELETE FROM gateway_replicas WHERE id = '"+run.Holder+"'"), nil)
		a.is(a.Commit(ctx, run, store.Step{}), store.ErrLost)
		b.is(b.Commit(ctx, b.claim()["c"], store.Step{}), nil)
		a.is(a.Commit(ctx, run, store.Step{}), store.ErrLost)
		drafts, err = a.Drafts(ctx, "c")
		a.same(len(drafts), 0, err)
	})
}
