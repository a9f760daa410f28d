package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/toolyard/toolyard/internal/session"
)

// neverCovered ends every list of what a rewind does not take back.
var neverCovered = []string{
	"files in folders that git ignores, and commits and branches",
	"what background commands did after their call returned",
	"anything outside the workspace, such as requests to other machines",
}

// Action is what a rewind does to a file.
type Action int

// The actions.
const (
	Restore Action = iota + 1
	Delete
	Keep
)

// Change is a file that a rewind is about.
type Change struct {
	// Path starts at the workspace.
	Path   string
	Action Action
	Reason string
}

// Rewind is what a rewind did, or would do.
type Rewind struct {
	// Turn is the one that it goes back before. Undo is what to rewind to in order to take this back.
	Turn, Undo string
	Changes    []Change
	NotCovered []string
}

// Checkpoint is a turn that changed files.
type Checkpoint struct {
	Turn  string
	Time  time.Time
	Files int
}

// List returns a session's checkpoints, oldest first.
func (k *Keeper) List(ctx context.Context, s *session.Session) (list []Checkpoint, err error) {
	all, err := session.Members(ctx, k.store, s.Root().Ref, steps)
	var files map[string]bool
	for _, step := range all {
		if len(list) == 0 || list[len(list)-1].Turn != step.Turn {
			list, files = append(list, Checkpoint{Turn: step.Turn, Time: step.Time}), map[string]bool{}
		}
		for _, c := range step.Changes {
			if c.aboutFile() {
				files[string(c.Path)] = true
			}
		}
		list[len(list)-1].Files = len(files)
	}
	return slices.DeleteFunc(list, func(c Checkpoint) bool { return c.Files == 0 }), err
}

func (c *change) aboutFile() bool {
	isFile := func(v version) bool { return v != version{} && !v.Mode.IsDir() }
	return isFile(c.Before) || isFile(c.After)
}

// Rewind puts the workspace back as it was before a turn, or before the latest checkpoint if turn is empty.
func (k *Keeper) Rewind(ctx context.Context, s *session.Session, turn string, preview bool) (Rewind, error) {
	if s.Parent != "" {
		return Rewind{}, session.ErrInvalid.Withf("a sub-agent's changes are rewound in the session that it works for")
	}
	if _, open, err := k.store.Head(ctx, s.Ref); err != nil {
		return Rewind{}, err
	} else if open = strings.TrimPrefix(open, turnPrefix); open != "" && !preview {
		return Rewind{}, session.ErrBusy.With("turn_id", open).Withf("the turn %s is running in this session; wait for it, or Cancel it", open)
	}
	if err := s.CheckWorkspace(); err != nil {
		return Rewind{}, err
	}
	t := k.treeOf(s)
	defer t.hold()()
	t.mu.Lock()
	defer t.mu.Unlock()
	turn, since, err := k.stepsSince(ctx, s, turn)
	if err != nil {
		return Rewind{}, err
	}
	root, err := os.OpenRoot(t.workspace)
	if err != nil {
		return Rewind{}, err
	}
	defer root.Close()
	r := &restorer{Keeper: k, session: s, tree: t, root: root}
	r.plan(since)
	result := Rewind{Turn: turn}
	for _, step := range since {
		result.NotCovered = append(result.NotCovered, step.NotCovered...)
	}
	slices.Sort(result.NotCovered)
	result.NotCovered = append(slices.Compact(result.NotCovered), neverCovered...)
	if !preview {
		// The way back is stored first, so that a crash half-way loses nothing.
		if undo := r.undoStep(); len(undo.Changes) > 0 {
			if err := k.record(ctx, s, t, undo, "", once); err != nil {
				return Rewind{}, err
			}
			result.Undo = undo.Turn
		}
		r.apply()
	}
	result.Changes = r.changes()
	if result.Undo != "" {
		k.tellModel(context.WithoutCancel(ctx), s, result)
	}
	return result, nil
}

func (k *Keeper) stepsSince(ctx context.Context, s *session.Session, turn string) (string, []step, error) {
	all, err := session.Members(ctx, k.store, s.Ref, steps)
	if turn == "" {
		list, err := k.List(ctx, s)
		if err != nil {
			return "", nil, err
		} else if last := len(all) - 1; len(list) == 0 && last >= 0 && len(all[last].NotCovered) > 0 {
			return "", nil, session.ErrNotFound.Withf("this session has no checkpoint; none covers %s", all[last].NotCovered[0])
		} else if len(list) == 0 {
			return "", nil, session.ErrNotFound.Withf("no turn of this session has changed a file")
		}
		turn = list[len(list)-1].Turn
	}
	if err != nil {
		return "", nil, err
	}
	run, err := k.store.Run(ctx, s.Ref, turnPrefix+turn)
	first := slices.IndexFunc(all, func(step step) bool { return step.Turn == turn || err == nil && step.Sequence > run.After })
	switch {
	case first >= 0:
		return turn, all[first:], nil
	case errors.Is(err, session.ErrNotFound):
		return "", nil, session.ErrNotFound.Withf("there is no turn %.128q in this session", turn)
	}
	return turn, nil, err
}

func (k *Keeper) tellModel(ctx context.Context, s *session.Session, r Rewind) {
	names := map[string]bool{}
	for _, c := range r.Changes {
		if c.Action != Keep && len(names) < maxNotes {
			names[strings.ToValidUTF8(c.Path, "?")] = true
		}
	}
	batch := &session.Batch{}
	session.Inbox.For(r.Undo).Set(batch, fmt.Sprintf("The user put the workspace's files back to an earlier state, among them %q. Read a file again before you rely on it.",
		slices.Sorted(maps.Keys(names))))
	if _, err := k.store.Commit(ctx, s.Ref, batch); err != nil {
		k.log.WarnContext(ctx, "the model could not be told of a rewind", "session", s.ID, "error", err)
	}
}
