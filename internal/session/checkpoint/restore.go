package checkpoint

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolyard/toolyard/internal/session"
)

const changedSince = "somebody else has changed it since"

// move is the way back for one path: from After, which is how it is now, to Before.
type move struct {
	change
	// copies is the folder that holds the content to go back to.
	copies string
	// stopped is set once somebody else's change lies in the way, and kept if the path stays as it is.
	stopped bool
	kept    string
}

// restorer is one rewind.
type restorer struct {
	*Keeper
	session *session.Session
	tree    *tree
	root    *os.Root
	// moves are in order of path, so a folder comes before what it holds.
	moves []*move
}

// plan walks each path back through the steps, for as long as each one left it as the next one found it.
func (r *restorer) plan(since []step) {
	byPath, first := map[string]*move{}, map[string]version{}
	back := func(name string, c change, copies string) {
		m := byPath[name]
		if first[name] = c.Before; m == nil {
			now := r.versionNow(name)
			m = &move{change: change{Path: []byte(name), Before: now, After: now}}
			byPath[name] = m
		}
		m.stopped = m.stopped || m.Before != c.After
		if !m.stopped && c.MovedIn {
			m.stopped, m.MovedIn = true, true
		} else if !m.stopped {
			m.Before, m.copies = c.Before, copies
		}
	}
	aside := asides{}
	for _, s := range slices.Backward(since) {
		for _, c := range s.Changes {
			name := aside.pathFor(string(c.Path))
			if back(name, c, s.Copies); c.MovedIn {
				aside[string(c.Path)] = name + replacedSuffix
				back(name+replacedSuffix, change{Before: c.Before}, s.Copies)
			}
		}
	}
	// Where a file system ignores case, a name that was only respelled seems to be back already.
	spellings := map[string]string{}
	for name, was := range first {
		if was != (version{}) {
			spellings[strings.ToLower(name)] = name
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byPath)) {
		m := byPath[name]
		switch old := spellings[strings.ToLower(name)]; {
		case m.After == first[name]:
			continue // it is already as it was
		case m.Before == m.After && m.MovedIn:
			m.kept = "it was moved there from a place that is not covered, and may be the only copy"
		case m.Before == m.After:
			m.Before, m.kept = first[name], changedSince
		case m.Before == version{} && old != "" && old != name && r.sameFile(old, name):
			m.kept = fmt.Sprintf("it is the same file as %q", old)
		case m.Before != version{} && !r.willHaveFolder(path.Dir(name), byPath):
			m.kept = "its folder is gone"
		default:
			m.kept = r.obstacle(m)
		}
		r.moves = append(r.moves, m)
	}
	r.keepLastCopies(first)
}

func (r *restorer) sameFile(a, b string) bool {
	infoA, errA := r.root.Lstat(a)
	infoB, errB := r.root.Lstat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (r *restorer) willHaveFolder(name string, planned map[string]*move) bool {
	m := planned[name]
	return m != nil && m.kept == "" && m.Before.Mode.IsDir() || r.versionNow(name).Mode.IsDir()
}

// keepLastCopies keeps each file that was moved away from a path which cannot go back, so that its content stays somewhere.
func (r *restorer) keepLastCopies(first map[string]version) {
	origins := map[string][]byte{}
	for again := true; again; {
		again = false
		for _, m := range r.moves {
			if was := first[string(m.Path)]; (m.kept != "" || m.stopped) && was.Size > 0 && was.Hash != "" {
				origins[was.Hash] = m.Path
			}
		}
		for _, m := range r.moves {
			if origin := origins[m.After.Hash]; origin != nil && m.kept == "" && m.Before.Hash != m.After.Hash {
				m.kept, again = fmt.Sprintf("it holds what %q held, which cannot be put back", origin), true
			}
		}
	}
}

func (r *restorer) versionNow(name string) version {
	dir, err := openFolder(r.root, path.Dir(name))
	if err != nil {
		return version{}
	}
	defer dir.Close()
	return r.tree.versionAt(dir, path.Base(name))
}

// obstacle says why a move cannot be made, or "".
func (r *restorer) obstacle(m *move) string {
	for _, v := range []version{m.Before, m.After} {
		if v.Uncovered != "" {
			return "it " + v.Uncovered + ", so there is no copy"
		}
	}
	if m.Before.Hash != "" {
		if _, ok := r.copies.read(r.session.Owner, m.copies, m.Before.Hash); !ok {
			return "its copy has expired, or is on another replica"
		}
	}
	if r.session.Policy.DeniesWrite(r.session.Key, r.tree.workspace, filepath.Join(r.tree.workspace, string(m.Path))) {
		return "a rule forbids changing it"
	}
	return ""
}

func (r *restorer) undoStep() *step {
	undo := &step{Turn: session.NewID("rewind_")}
	for _, m := range r.moves {
		if m.kept == "" {
			undo.Changes = append(undo.Changes, change{Path: m.Path, Before: m.After, After: m.Before})
		}
	}
	return undo
}

// apply removes from the inside out, and then restores from the outside in.
func (r *restorer) apply() {
	for _, m := range slices.Backward(r.moves) {
		if m.After != (version{}) && (m.Before == version{} || m.Before.Mode.IsDir() != m.After.Mode.IsDir()) {
			r.attempt(m, (*os.Root).Remove) // which leaves a folder that holds somebody else's files
		}
	}
	for _, m := range r.moves {
		if m.Before != (version{}) {
			r.attempt(m, func(dir *os.Root, name string) error { return r.restore(dir, name, m) })
		}
	}
}

func (r *restorer) attempt(m *move, do func(dir *os.Root, name string) error) {
	if m.kept != "" {
		return
	}
	dir, err := openFolder(r.root, path.Dir(string(m.Path)))
	if err == nil {
		defer dir.Close()
		// A person may have saved the file since the plan was made, and no undo would have that.
		if now := r.tree.versionAt(dir, path.Base(string(m.Path))); now != m.After && now != (version{}) && !now.Mode.IsDir() {
			m.kept = changedSince
			return
		}
		err = do(dir, path.Base(string(m.Path)))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		m.kept = "it could not be changed: " + err.Error()
	}
}

func (r *restorer) restore(dir *os.Root, name string, m *move) (err error) {
	mode := m.Before.Mode
	if mode.IsDir() {
		if err := dir.Mkdir(name, 0o700); err == nil {
			giveToOwner(dir, name)
		} else if !errors.Is(err, fs.ErrExist) {
			return err
		}
		return dir.Chmod(name, mode.Perm()|0o700) // its files come next
	}
	content, ok := r.copies.read(r.session.Owner, m.copies, m.Before.Hash)
	if !ok {
		return errors.New("its copy has just expired")
	}
	draft := ".toolyard-" + rand.Text()
	if mode.Type() == fs.ModeSymlink {
		err = dir.Symlink(string(content), draft)
	} else {
		err = writeNew(dir, draft, content, mode)
	}
	if err == nil {
		giveToOwner(dir, draft)
		err = dir.Rename(draft, name)
	}
	if err != nil {
		_ = dir.Remove(draft)
	}
	return err
}

func writeNew(dir *os.Root, name string, content []byte, mode fs.FileMode) error {
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Chmod(mode), file.Close())
}

func (r *restorer) changes() (changes []Change) {
	for _, m := range r.moves {
		c := Change{Path: string(m.Path), Action: Restore}
		switch {
		case !m.aboutFile():
			continue
		case m.kept != "":
			c.Action, c.Reason = Keep, m.kept
		case m.Before == version{} || m.Before.Mode.IsDir():
			c.Action = Delete
		}
		if m.stopped && m.kept == "" {
			c.Reason = "only as far back as somebody else's change to it, which is kept"
		}
		changes = append(changes, c)
	}
	return changes
}
