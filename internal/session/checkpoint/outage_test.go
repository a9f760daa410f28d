package checkpoint_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolyard/toolyard/internal/session/checkpoint"
	"github.com/toolyard/toolyard/internal/session/sessiontest"
	"github.com/toolyard/toolyard/internal/testkit"
	"github.com/toolyard/toolyard/internal/tool"
)

// wholeWorkspace is the bounds of a call that may touch any file in this folder.
type wholeWorkspace struct {
	tool.Bounds
	dir string
}

func (w wholeWorkspace) Open(path string) (*os.Root, string, error) {
	root, err := os.OpenRoot(w.dir)
	return root, filepath.Base(path), err
}

func TestACheckpointOutlastsAnOutageOfTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := sessiontest.New(t, tool.ModeBypass)
		keeper, workspace := checkpoint.New(t.TempDir(), f.Store, f.Logger), f.S.Settings.Workspace
		writeDuringOutage := func(name string, ending func()) {
			path := filepath.Join(workspace, name)
			end := keeper.Begin(t.Context(), checkpoint.Call{
				Session: f.S, ID: name, Spec: &tool.Spec{Name: "Write"}, Access: tool.Access{Writes: []string{path}}, Bounds: wholeWorkspace{dir: workspace},
			})
			testkit.Check(os.WriteFile(path, []byte("new"), 0o644))
			f.Store.Down.Store(true)
			time.AfterFunc(time.Hour, ending)
			end(nil)
		}

		writeDuringOutage("a", func() { f.Store.Down.Store(false) })
		rewound, err := keeper.Rewind(t.Context(), f.S, "a", true)
		if err != nil || len(rewound.Changes) != 1 || rewound.Changes[0].Action != checkpoint.Delete {
			t.Errorf("the rewind is %+v (%v)", rewound, err)
		}
		// The bubble would never end if closing did not end the wait.
		writeDuringOutage("b", keeper.Close)
	})
}
