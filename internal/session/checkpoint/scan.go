package checkpoint

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/toolyard/toolyard/internal/agent/worktree"
	"github.com/toolyard/toolyard/internal/config/ignore"
	"github.com/toolyard/toolyard/internal/tool"
)

const (
	// maxPaths and maxTreeBytes bound a workspace, without what git ignores. Past the second, the largest files have no copy.
	maxPaths     = 200_000
	maxTreeBytes = 512 << 20
	maxDepth     = 200
	// overgrownFor is how long a workspace with too many paths is not looked at again.
	overgrownFor = 10 * time.Minute
	maxWorkers   = 8
)

var errOvergrown = fmt.Errorf("the workspace has more than the limit of %d paths that git does not ignore", maxPaths)

// scan is one look at a whole workspace. It reads only the files whose status has changed.
type scan struct {
	*tree
	bounds  tool.Bounds
	began   time.Time
	workers chan struct{}
	// paths counts all, and bytes those of the files whose copies still hold.
	paths, bytes atomic.Int64

	adding sync.Mutex
	unread []unread
}

// unread is a new or changed file, whose node is filled in once all are known.
type unread struct {
	node *node
	name string
	info fs.FileInfo
}

func (t *tree) scan(bounds tool.Bounds) (*node, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.overgrown) < overgrownFor {
		return nil, errOvergrown
	}
	root, err := os.OpenRoot(t.workspace)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	s := &scan{tree: t, bounds: bounds, began: time.Now(), workers: make(chan struct{}, min(runtime.GOMAXPROCS(0), maxWorkers))}
	top := s.folder(root, "", version{Mode: fs.ModeDir}, t.last, nil, 0)
	if s.paths.Load() > maxPaths {
		t.last, t.overgrown = nil, time.Now()
		return nil, errOvergrown
	}
	s.readAll(root)
	t.last = top
	return top, nil
}

// folder returns old itself if nothing in it has changed. prefix is the folder's path, with a final slash.
func (s *scan) folder(dir *os.Root, prefix string, self version, old *node, outer *ignore.Stack, depth int) *node {
	infos, err := list(dir)
	if err != nil || depth > maxDepth || s.paths.Add(int64(len(infos))) > maxPaths {
		return &node{version: version{Mode: fs.ModeDir, Uncovered: isUnreadable}}
	}
	rules := s.rulesIn(dir, prefix, infos, old, outer)
	sameRules := old != nil && rules == old.rules
	found := make([]*node, len(infos))
	var below sync.WaitGroup
	for i, info := range infos {
		known := old.child(info.Name())
		if sameRules && known != nil && known.stamp == stampOf(info) {
			if found[i] = known; known.Hash != "" {
				s.bytes.Add(known.Size)
			}
			continue
		}
		name := prefix + info.Name()
		switch why := s.leftOut(name, info, rules); {
		case why != "" && known.is() == uncovered(info, why):
			found[i] = known
		case why != "":
			found[i] = &node{version: uncovered(info, why)}
		case !info.IsDir():
			found[i] = s.file(name, info, known)
		default:
			s.share(&below, func() {
				sub, err := openListed(dir, info.Name(), info)
				if found[i] = (&node{version: uncovered(info, isUnreadable)}); err == nil {
					defer sub.Close()
					found[i] = s.folder(sub, name+"/", version{Mode: modeOf(info)}, known, rules, depth+1)
				}
			})
		}
	}
	below.Wait()
	same := sameRules && old.version == self && old.outer == outer && len(old.children) == len(infos)
	for i := 0; same && i < len(infos); i++ {
		same = found[i] == old.children[infos[i].Name()]
	}
	if same {
		return old
	}
	n := &node{version: self, children: make(map[string]*node, len(infos)), rules: rules, outer: outer}
	for i, info := range infos {
		n.children[info.Name()] = found[i]
	}
	return n
}

func list(dir *os.Root) ([]fs.FileInfo, error) {
	file, err := dir.Open(".")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	infos, err := file.Readdir(-1)
	// Sockets and pipes belong to running programs.
	return slices.DeleteFunc(infos, func(info fs.FileInfo) bool { return info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 }), err
}

// share gives work to another goroutine if one is free, and otherwise does it.
func (s *scan) share(group *sync.WaitGroup, work func()) {
	select {
	case s.workers <- struct{}{}:
		group.Go(func() {
			work()
			<-s.workers
		})
	default:
		work()
	}
}

// rulesIn returns the ignore rules for a folder's entries, which are the very ones of the last look if they still hold.
func (s *scan) rulesIn(dir *os.Root, prefix string, infos []fs.FileInfo, old *node, outer *ignore.Stack) *ignore.Stack {
	var file, git fs.FileInfo
	for _, info := range infos {
		switch info.Name() {
		case ".gitignore":
			file = info
		case ".git":
			git = info
		}
	}
	if prefix == worktree.Folder+"/" {
		return nil // git ignores the worktrees, but sessions work in them
	}
	known := old.child(".gitignore")
	sameFile := file == nil && known == nil || file != nil && known != nil && (known.stamp == stampOf(file) || known.Uncovered != "" && known.version == uncovered(file, known.Uncovered))
	if old != nil && old.children != nil && old.outer == outer && sameFile && (git == nil) == (old.child(".git") == nil) {
		return old.rules
	}
	rules := outer
	if git != nil {
		rules = nil
		if info, err := dir.Lstat(".git/info/exclude"); err == nil {
			content, _ := contentOf(dir, ".git/info/exclude", info)
			rules = rules.Push("/"+prefix, bytes.NewReader(content))
		}
	}
	if file != nil {
		content, _ := contentOf(dir, ".gitignore", file)
		rules = rules.Push("/"+prefix, bytes.NewReader(content))
	}
	return rules
}

// leftOut says why a path is not looked into, or "".
func (s *scan) leftOut(name string, info fs.FileInfo, rules *ignore.Stack) string {
	switch {
	case slices.Contains([]string{".git", ".hg", ".svn", ".jj"}, path.Base(name)):
		return isRepository
	case rules.Ignores("/"+name, info.IsDir()) && name != worktree.Folder:
		return isIgnored
	case s.bounds.Hidden(filepath.Join(s.workspace, name), info.IsDir()):
		return "is hidden by a rule"
	}
	return ""
}

func (s *scan) file(name string, info fs.FileInfo, known *node) *node {
	status := stampOf(info)
	if known != nil && known.stamp == status {
		s.bytes.Add(min(known.Size, maxFileBytes))
		return known
	}
	n := &node{inode: inodeOf(info)}
	if status.isSettled(s.began) {
		n.stamp = status
	}
	s.adding.Lock()
	defer s.adding.Unlock()
	s.unread = append(s.unread, unread{n, name, info})
	return n
}

// readAll copies the new and changed files, smallest first.
func (s *scan) readAll(root *os.Root) {
	slices.SortFunc(s.unread, func(a, b unread) int { return cmp.Compare(a.info.Size(), b.info.Size()) })
	var reading errgroup.Group
	reading.SetLimit(cap(s.workers))
	for _, u := range s.unread {
		if s.bytes.Add(u.info.Size()) > maxTreeBytes {
			u.node.version = uncovered(u.info, isTooLarge)
			continue
		}
		reading.Go(func() error {
			u.node.version = s.read(root, u.name, u.info)
			return nil
		})
	}
	_ = reading.Wait()
}
