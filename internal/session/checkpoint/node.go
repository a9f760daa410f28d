package checkpoint

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/toolyard/toolyard/internal/config/ignore"
)

// version is what a path is at one moment, and zero if nothing has it. Its JSON is a stored format.
type version struct {
	Mode fs.FileMode `json:"mode,omitempty"`
	// Hash names the copy of a file's content, or of a link's target.
	Hash string `json:"hash,omitempty"`
	Size int64  `json:"size,omitempty"`
	// Uncovered says why there is no copy, as a predicate. Modified then stands in for the content.
	Uncovered string `json:"uncovered,omitempty"`
	Modified  int64  `json:"modified,omitempty"`
}

// Why a path has no copy.
const (
	isIgnored    = "is ignored by git"
	isRepository = "is a repository's own data"
	isTooLarge   = "is too large"
	isUnreadable = "could not be read"
)

// stamp is the part of a file's status that changes when it is written.
type stamp struct {
	mode                    fs.FileMode
	size, modified, changed int64
}

// node is a path in one look at a workspace. It never changes once the look is over,
// and the next look takes over every node that is still true.
type node struct {
	version
	// stamp is zero for a file so new that another write could leave its status the same.
	stamp stamp
	// inode tells a file from one that takes its name.
	inode uint64
	// A folder has children. rules are those for them, and outer the ones that they were built on.
	children     map[string]*node
	rules, outer *ignore.Stack
}

func (n *node) is() version {
	if n == nil {
		return version{}
	}
	return n.version
}

func (n *node) child(name string) *node {
	if n == nil {
		return nil
	}
	return n.children[name]
}

func (n *node) inodeAt(name string) uint64 {
	for part := range strings.SplitSeq(name, "/") {
		n = n.child(part)
	}
	if n == nil {
		return 0
	}
	return n.inode
}

func (n *node) each(visit func(*node)) {
	if n != nil {
		visit(n)
		for _, child := range n.children {
			child.each(visit)
		}
	}
}

// compare adds the differences between two looks at a path to the step.
func (s *step) compare(name string, before, after *node) {
	if before == after {
		return
	}
	was, is := before.is(), after.is()
	for _, v := range []version{was, is} {
		// Nothing is known of what such a path held, so whatever is there now may be the person's.
		if v.Uncovered == isIgnored || v.Uncovered == isRepository || v.Uncovered != "" && v.Mode.IsDir() {
			if was != is {
				s.note("%s, which %s", name, v.Uncovered)
			}
			return
		}
	}
	if was != is && name != "" {
		s.Changes = append(s.Changes, change{Path: []byte(name), Before: was, After: is})
	}
	var names []string
	for _, n := range []*node{before, after} {
		if n != nil {
			names = slices.AppendSeq(names, maps.Keys(n.children))
		}
	}
	slices.Sort(names)
	for _, child := range slices.Compact(names) {
		s.compare(path.Join(name, child), before.child(child), after.child(child))
	}
}
