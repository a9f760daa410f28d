package checkpoint

import (
	"path"
	"path/filepath"
	"time"
)

// replacedSuffix ends the name under which a rewind restores what a moved file took the place of.
const replacedSuffix = ".replaced"

// markMovedIn finds the files that are older than the call, and came from a place without copies, such as
// an ignored folder. Whoever moved one, and whether or not it was edited then, it may be the only copy of a person's work.
func (s *step) markMovedIn(workspace string, before *node, began time.Time) {
	copiedContent, copiedFile := map[string]bool{"": true}, map[uint64]bool{}
	for _, c := range s.Changes {
		if c.Before.Hash != "" {
			copiedContent[c.Before.Hash], copiedFile[before.inodeAt(string(c.Path))] = true, true
		}
	}
	for i, c := range s.Changes {
		if !copiedContent[c.After.Hash] {
			inode, isOld := madeBefore(filepath.Join(workspace, string(c.Path)), began.Add(-settled))
			s.Changes[i].MovedIn = isOld && !copiedFile[inode] && inode != before.inodeAt(string(c.Path))
		}
	}
}

// asides holds, for each path that a moved file keeps, the path that gets its earlier versions.
type asides map[string]string

func (a asides) pathFor(name string) string {
	for above := name; above != "." && len(a) > 0; above = path.Dir(above) {
		if aside, ok := a[above]; ok {
			return aside + name[len(above):]
		}
	}
	return name
}
