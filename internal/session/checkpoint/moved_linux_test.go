package checkpoint_test

import (
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/testkit"
)

func TestAFileMovedFromAnIgnoredPlaceIsNotDeleted(t *testing.T) {
	s := start(t, "data/results", "secret")
	apptest.WriteFile(t, s.Path("dated"), "old\n")
	apptest.WriteFile(t, s.Path(".gitignore"), "data/\nsecret\n")
	time.Sleep(50 * time.Millisecond)
	s.bash("one", "mv data/results results; mv secret shown; echo new | tee unpacked dated; touch -d 2020-01-01 unpacked dated")
	r := s.rewind("one", false, "RESTORE dated, KEEP results, KEEP shown, DELETE unpacked")
	if files := s.files(); files["/results"] == "" || files["/shown"] == "" || !strings.Contains(r.GetChanges()[1].GetReason(), "was moved there") {
		t.Errorf("the workspace holds %v, after %v", files, r)
	}
}

// withOwnWork starts on a workspace whose ignored folder holds the only copies of two files.
func withOwnWork(t *testing.T) server {
	s := start(t, "old", "log")
	apptest.WriteFile(t, s.Path(".gitignore"), "data/\n")
	apptest.WriteFile(t, s.Path("data/a"), "mine\n")
	apptest.WriteFile(t, s.Path("data/b"), "also mine\n")
	time.Sleep(50 * time.Millisecond)
	return s
}

func (s server) reads(want map[string]string) {
	s.t.Helper()
	for name, text := range want {
		if got, _ := os.ReadFile(s.Path(name)); string(got) != text {
			s.t.Errorf("%s holds %q, want %q", name, got, text)
		}
	}
}

func TestWhatThePersonMovesInIsKept(t *testing.T) {
	move := func(s server) {
		testkit.Check(os.Rename(s.Path("data/a"), s.Path("old")))
		testkit.Check(os.Rename(s.Path("data/b"), s.Path("new")))
		testkit.Check(os.WriteFile(s.Path("new"), []byte("also mine, edited\n"), 0o644))
	}
	kept := map[string]string{"old": "mine\n", "new": "also mine, edited\n", "log": "first\n"}
	t.Run("between calls", func(t *testing.T) {
		s := withOwnWork(t)
		s.bash("one", "echo agent | tee old new >>log")
		move(s)
		s.rewind("one", false, "RESTORE log, KEEP new, KEEP old")
		s.reads(kept)
	})
	for name, input := range map[string]string{"during a sandboxed command": "", "during another command": `,"dangerouslyDisableSandbox":true`} {
		t.Run(name, func(t *testing.T) {
			s := withOwnWork(t)
			var person sync.WaitGroup
			person.Go(func() {
				for os.Remove(s.Path("data/begun")) != nil && t.Context().Err() == nil {
					time.Sleep(5 * time.Millisecond)
				}
				move(s)
			})
			s.turn("one", "Bash", `{"command":"echo agent >>log; touch data/begun; until grep -qs edited new; do sleep 0.01; done"`+input+`}`)
			person.Wait()
			s.rewind("one", false, "*")
			s.reads(kept)
		})
	}
}

func TestNeitherAMovedFileNorTheOneThatItReplacedIsLost(t *testing.T) {
	s := withOwnWork(t)
	s.bash("one", "echo agent >>old")
	time.Sleep(50 * time.Millisecond)
	s.bash("two", "mv data/a old; mv data/b new; echo more >>new; mv log renamed; echo more >>renamed")
	s.bash("three", "echo later >>old")
	last := s.files()
	r := s.rewind("one", false, "RESTORE log, KEEP new, RESTORE old, RESTORE old.replaced, DELETE renamed")
	s.reads(map[string]string{"old": "mine\n", "old.replaced": "first\n", "new": "also mine\nmore\n", "log": "first\n"})
	s.rewind("one", false, "KEEP new, KEEP old")
	s.rewind(r.GetUndoTurnId(), false, "*")
	s.holds(last)
}

func TestAFolderThatAMovedFileReplacedIsRestoredBesideIt(t *testing.T) {
	s := withOwnWork(t)
	apptest.WriteFile(t, s.Path("d/f"), "inside\n")
	s.bash("one", "rm -r d; mv data/a d")
	s.rewind("one", false, "*")
	s.reads(map[string]string{"d": "mine\n", "d.replaced/f": "inside\n"})
}
