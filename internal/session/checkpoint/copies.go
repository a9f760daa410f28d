package checkpoint

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolyard/toolyard/internal/tool"
)

// Past either of these limits on one caller's steps, the oldest lose their copies.
const (
	maxCallerBytes = 2 << 30
	maxCallerSteps = 5000
)

// copies is the folder of files' contents. Each caller has two in it:
//
//	trees/WORKSPACE/HASH             the files as they were last seen
//	steps/TIME_SESSION_BYTES/HASH    what a step replaced, as hard links to those
//
// So a step's copies can go without a look at any other's.
type copies struct{ dir string }

func shortHash(text string) string { return fmt.Sprintf("%.10x", sha256.Sum256([]byte(text))) }

func (c *copies) treeFolder(owner, workspace string) string {
	return filepath.Join(c.dir, shortHash(owner), "trees", shortHash(workspace))
}

func (c *copies) stepsFolder(owner string) string {
	return filepath.Join(c.dir, shortHash(owner), "steps")
}

// keep saves what a step replaced, and returns the name of its folder.
func (c *copies) keep(session tool.Key, objects string, s *step) (name string, err error) {
	var hashes []string
	var size int64
	for _, change := range s.Changes {
		if change.Before.Hash != "" {
			hashes, size = append(hashes, change.Before.Hash), size+change.Before.Size
		}
	}
	if len(hashes) == 0 {
		return "", nil
	}
	c.makeRoom(session.Owner, size)
	name = fmt.Sprintf("%019d_%s_%d", s.Time.UnixNano(), shortHash(session.ID), size)
	dir := filepath.Join(c.stepsFolder(session.Owner), name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	for _, hash := range hashes {
		if err := os.Link(filepath.Join(objects, hash), filepath.Join(dir, hash)); err == nil || errors.Is(err, fs.ErrExist) {
			continue
		}
		// Some file systems have no hard links. If this fails too, a rewind says that the copy is missing.
		if content, err := os.ReadFile(filepath.Join(objects, hash)); err == nil {
			_ = os.WriteFile(filepath.Join(dir, hash), content, 0o600)
		}
	}
	return name, nil
}

func (c *copies) makeRoom(owner string, size int64) {
	entries, _ := os.ReadDir(c.stepsFolder(owner))
	slices.Reverse(entries)
	for i, entry := range entries {
		var bytes int64
		_, _ = fmt.Sscan(entry.Name()[strings.LastIndexByte(entry.Name(), '_')+1:], &bytes)
		if size += bytes; size > maxCallerBytes || i+1 >= maxCallerSteps {
			_ = os.RemoveAll(filepath.Join(c.stepsFolder(owner), entry.Name()))
		}
	}
}

// read returns a copy, unless it is missing or damaged.
func (c *copies) read(owner, folder, hash string) ([]byte, bool) {
	content, err := os.ReadFile(filepath.Join(c.stepsFolder(owner), folder, hash))
	return content, err == nil && hashOf(content) == hash
}

func (c *copies) removeSession(session tool.Key) {
	entries, _ := os.ReadDir(c.stepsFolder(session.Owner))
	own := "_" + shortHash(session.ID) + "_"
	for _, entry := range entries {
		if strings.Contains(entry.Name(), own) {
			_ = os.RemoveAll(filepath.Join(c.stepsFolder(session.Owner), entry.Name()))
		}
	}
}

func (c *copies) removeOld(before time.Time) (removed []string) {
	names, _ := fs.Glob(os.DirFS(c.dir), "*/*/*")
	for _, name := range names {
		dir := filepath.Join(c.dir, name)
		if info, err := os.Stat(dir); err == nil && info.ModTime().Before(before) {
			_ = os.RemoveAll(dir)
			removed = append(removed, dir)
		}
	}
	return removed
}
