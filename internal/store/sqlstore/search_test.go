package sqlstore_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/toolyard/toolyard/internal/catalog/learn"
	"github.com/toolyard/toolyard/internal/store/sqldb"
	"github.com/toolyard/toolyard/internal/testkit"
)

func TestTheOldestPhrasingsMakeRoom(t *testing.T) {
	store := open(t, sqldb.Options{Path: filepath.Join(t.TempDir(), "test.db")})
	many := map[string][]string{}
	for i := range learn.MaxDescribed - 1 {
		many[fmt.Sprint(i)] = []string{"do it"}
	}
	testkit.Check(store.SavePhrasings(t.Context(), map[string][]string{"oldest": {"do it"}}))
	for i, batch := range []map[string][]string{many, {"latest": {"do it"}}} {
		testkit.Check(store.SavePhrasings(t.Context(), batch))
		all := testkit.Must(store.LoadPhrasings(t.Context()))
		if past := i == 1; len(all) != learn.MaxDescribed || (all["oldest"] == nil) != past {
			t.Errorf("with %d saved, %d are stored, and the oldest has %q", learn.MaxDescribed+i, len(all), all["oldest"])
		}
	}
}
