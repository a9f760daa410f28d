// Package checkpoint records what calls do to a workspace's files, and takes it back.
//
// The workspace is looked at before and after each call that may change it, so what
// happens between calls is known to be somebody else's work. The differences are a
// step in the session's state. The files' earlier contents are copies in the data
// folder. Git is never run, and no repository is written to.
package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/sethvargo/go-retry"

	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/tool"
)

const (
	// steps holds a root session's, by the time at which they ended.
	steps tool.Slot[step] = "checkpoint/"
	// turnPrefix starts the id of a turn's run.
	turnPrefix = "turn/"
	// cachedTrees is how many workspaces are remembered. Another has its files read again.
	cachedTrees = 64
	// maxNotes is how many things that it does not cover a step names.
	maxNotes = 20
)

// Store is what a [Keeper] needs of the database. Package sqlstore documents each method.
type Store interface {
	session.Values
	Commit(ctx context.Context, ref session.Ref, b *session.Batch) (last int64, err error)
	Head(ctx context.Context, ref session.Ref) (last int64, openTurn string, err error)
	Run(ctx context.Context, ref session.Ref, id string) (session.Run, error)
}

// step is what one call, or one rewind, changed. Its JSON is a stored format.
type step struct {
	// Turn is the id to rewind to. For a call outside any turn it is the call's.
	Turn string `json:"turn"`
	// Sequence is the number of the session's latest item, which places the step among turns that have none.
	Sequence int64     `json:"sequence"`
	Time     time.Time `json:"time"`
	// Copies names the folder that holds the contents from before.
	Copies     string   `json:"copies,omitempty"`
	Changes    []change `json:"changes,omitempty"`
	NotCovered []string `json:"not_covered,omitempty"`
}

// change has its path, from the workspace and with slashes, as bytes, since it need not be UTF-8.
type change struct {
	Path   []byte  `json:"path"`
	Before version `json:"before,omitzero"`
	After  version `json:"after,omitzero"`
	// MovedIn says that After is a file that the call did not make, and that no rewind could put back where it was.
	MovedIn bool `json:"moved_in,omitempty"`
}

func (s *step) note(format string, args ...any) {
	if len(s.NotCovered) < maxNotes {
		s.NotCovered = append(s.NotCovered, fmt.Sprintf(format, args...))
	}
}

// keepOnly drops the changes that somebody else made while the call ran.
func (s *step) keepOnly(written []string, workspace string) {
	if written == nil || len(s.Changes) == 0 {
		return
	}
	own := make(map[string]bool, len(written))
	for _, name := range written {
		own[strings.TrimPrefix(name, strings.TrimSuffix(workspace, "/")+"/")] = true
	}
	s.Changes = slices.DeleteFunc(s.Changes, func(c change) bool {
		for name := string(c.Path); name != "."; name = path.Dir(name) {
			if own[name+"/"] {
				return false
			}
		}
		return !own[string(c.Path)]
	})
}

// Keeper holds the checkpoints of one server. It is safe for concurrent use.
type Keeper struct {
	store  Store
	copies *copies
	log    *slog.Logger
	// open ends with [Keeper.Close].
	open  context.Context
	close context.CancelFunc

	mu    sync.Mutex
	trees *lru.Cache[string, *tree]
}

// New returns a keeper whose copies go in dir.
func New(dir string, store Store, log *slog.Logger) *Keeper {
	trees, _ := lru.New[string, *tree](cachedTrees) // it fails only for a size below 1
	k := &Keeper{store: store, copies: &copies{dir: dir}, log: log, trees: trees}
	k.open, k.close = context.WithCancel(context.Background())
	return k
}

// Close ends any wait for a store that is down.
func (k *Keeper) Close() { k.close() }

func (k *Keeper) treeOf(root *session.Session) *tree {
	k.mu.Lock()
	defer k.mu.Unlock()
	objects := k.copies.treeFolder(root.Owner, root.Settings.Workspace)
	t, ok := k.trees.Get(objects)
	if !ok {
		t = &tree{workspace: root.Settings.Workspace, objects: objects}
		k.trees.Add(objects, t)
	}
	return t
}

// Call is a permitted call that is about to run, and may have side effects.
type Call struct {
	Session *session.Session
	ID      string
	Spec    *tool.Spec
	Access  tool.Access
	Bounds  tool.Bounds
}

// Begin takes a checkpoint. Once the call has ended, end records what it changed: of
// the differences, those that [tool.Result.Written] names, or all if that is nil.
// A checkpoint that fails does not stop the call: a rewind then says what it lacks.
func (k *Keeper) Begin(ctx context.Context, c Call) (end func(written []string)) {
	// A command may change any file, and so may an MCP server, which can be a program on this machine.
	anyFile := c.Access.Command != "" || c.Spec.Origin.Kind == tool.MCP
	if !c.Session.Stored() || !anyFile && len(c.Access.Writes) == 0 {
		return func([]string) {}
	}
	root := c.Session.Root()
	t, s := k.treeOf(root), &step{}
	look := func() (*node, error) { return t.scan(c.Bounds) }
	if !anyFile {
		names := namesIn(t.workspace, c, s)
		look = func() (*node, error) { return t.pick(names) }
	}
	release := t.hold()
	before, errBefore := look()
	began := time.Now()
	return func(written []string) {
		defer release()
		if errBefore != nil {
			s.note("what %s did, since %v", c.Spec.Name, errBefore)
		} else if after, err := look(); err != nil {
			s.note("what %s did, since %v", c.Spec.Name, err)
		} else {
			s.compare("", before, after)
			s.keepOnly(written, t.workspace)
			if anyFile {
				s.markMovedIn(t.workspace, before, began)
			}
		}
		if err := k.record(context.WithoutCancel(ctx), root, t, s, c.ID, k.throughOutage); err != nil && !errors.Is(err, session.ErrNotFound) {
			k.log.WarnContext(ctx, "a checkpoint could not be stored", "session", root.ID, "error", err)
		}
	}
}

// namesIn returns the paths that a call writes, from the workspace and without links.
func namesIn(workspace string, c Call, s *step) (names []string) {
	for _, path := range c.Access.Writes {
		dir, name, err := c.Bounds.Open(path)
		if err != nil {
			continue // the call will meet the same
		}
		_ = dir.Close()
		if rel, err := filepath.Rel(workspace, filepath.Join(dir.Name(), name)); err == nil && filepath.IsLocal(rel) {
			names = append(names, filepath.ToSlash(rel))
		} else {
			s.note("%s, which is outside the workspace", path)
		}
	}
	return names
}

// throughOutage repeats a use of the store for as long as that is down. The call's result is
// stored after any outage, and without its step a rewind would pass over what the call changed.
func (k *Keeper) throughOutage(use func() error) error {
	// The first attempt stands apart, since it is made even when the server is closing.
	if err := use(); !errors.Is(err, session.ErrUnavailable) {
		return err
	}
	return retry.Do(k.open, session.OutageBackoff(), func(context.Context) error {
		err := use()
		if errors.Is(err, session.ErrUnavailable) {
			return retry.RetryableError(err)
		}
		return err
	})
}

func once(use func() error) error { return use() }

// record stores a step, unless it is empty. It belongs to the open turn, or else goes by that name.
// Each use of the store goes through try, and is safe to repeat.
func (k *Keeper) record(ctx context.Context, root *session.Session, t *tree, s *step, name string, try func(use func() error) error) error {
	if len(s.Changes)+len(s.NotCovered) == 0 {
		return nil
	}
	var open string
	err := try(func() (err error) {
		s.Sequence, open, err = k.store.Head(ctx, root.Ref)
		return err
	})
	if err != nil {
		return err
	}
	s.Turn, s.Time = cmp.Or(s.Turn, strings.TrimPrefix(open, turnPrefix), name), time.Now()
	if s.Copies, err = k.copies.keep(root.Key, t.objects, s); err != nil {
		return err
	}
	batch := &session.Batch{}
	steps.For(fmt.Sprintf("%019d/%019d", s.Sequence, s.Time.UnixNano())).Set(batch, *s)
	return try(func() error {
		_, err := k.store.Commit(ctx, root.Ref, batch)
		return err
	})
}

// EndSession removes a session's copies. Its steps go with its state.
func (k *Keeper) EndSession(key tool.Key) { k.copies.removeSession(key) }

// DeleteOld removes the copies that were made, or last used, before that time.
func (k *Keeper) DeleteOld(before time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, objects := range k.copies.removeOld(before) {
		k.trees.Remove(objects)
	}
}
