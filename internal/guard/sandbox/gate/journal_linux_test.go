package gate

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolyard/toolyard/internal/testkit"
)

func TestAJournalPastItsLimitsSaysThatItCannotUndoAll(t *testing.T) {
	for name, c := range map[string]struct {
		steps  int
		copied int64
		undone bool
	}{
		"the last step": {steps: maxSteps - 1, undone: true}, "a step more": {steps: maxSteps},
		"the last byte": {copied: maxCopiedBytes - 3, undone: true}, "a byte more": {copied: maxCopiedBytes - 2},
	} {
		dir := testkit.Must(filepath.EvalSymlinks(t.TempDir()))
		path := filepath.Join(dir, "file")
		testkit.Check(os.WriteFile(path, []byte("old"), 0o600))
		j := journal{gate: &Gate{}, copied: c.copied}
		for range c.steps {
			j.steps = append(j.steps, step{path: dir + "/gone/file", held: -1})
		}
		e := testkit.Must(entryAt(path))
		testkit.Check(j.record(true, func() error { return os.WriteFile(path, []byte("new"), 0o600) }, []*entry{e}))
		testkit.Check(unix.Close(e.dir))
		undone := j.undo(time.Now().Add(time.Hour))
		if now := string(testkit.Must(os.ReadFile(path))); undone != c.undone || (now == "old") != undone {
			t.Errorf("with %s, undo gave %v, and the file has %q", name, undone, now)
		}
	}
}
