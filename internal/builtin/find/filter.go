package find

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Each group of alternatives, and each **, multiplies the work of matching a name.
const maxGlobBytes, maxGlobBranches = 4096, 8

func checkGlob(glob string) error {
	if len(glob) > maxGlobBytes || strings.Count(glob, "{")+strings.Count(glob, "**") > maxGlobBranches {
		return fmt.Errorf("a glob may have at most %d bytes, and %d of ** and {…} together", maxGlobBytes, maxGlobBranches)
	}
	if !doublestar.ValidatePattern(glob) {
		return fmt.Errorf("the glob %q is malformed; close each [ and {, or escape it with a backslash", glob)
	}
	return nil
}

// matchGlob matches a path against a valid glob, sparing the matcher the usual "**/*.ext".
func matchGlob(glob, file string) bool {
	if rest, ok := strings.CutPrefix(glob, "**/"); ok && !strings.Contains(rest, "/") && !strings.Contains(rest, "**") {
		glob, file = rest, path.Base(file)
		if ending, ok := strings.CutPrefix(glob, "*"); ok && !strings.ContainsAny(ending, `*?[{\`) {
			return strings.HasSuffix(file, ending)
		}
	}
	return doublestar.MatchUnvalidated(glob, file)
}

// filter is Grep's choice of files, by glob and by type.
type filter struct {
	include, exclude, types []string
	// prefix leads from the working directory to the start, since globs are written from either.
	prefix string
}

func newFilter(globs, fileType, prefix string) (*filter, error) {
	f := &filter{prefix: prefix}
	if len(globs) > maxGlobBytes {
		return nil, checkGlob(globs)
	}
	for _, glob := range splitGlobs(globs) {
		glob, negated := strings.CutPrefix(glob, "!")
		if err := checkGlob(glob); err != nil {
			return nil, err
		}
		if strings.HasSuffix(glob, "/") && !negated {
			glob += "**"
		}
		if glob = strings.TrimSuffix(glob, "/"); !strings.Contains(glob, "/") {
			glob = "**/" + glob
		}
		if glob = strings.TrimPrefix(strings.TrimPrefix(glob, "./"), "/"); negated {
			f.exclude = append(f.exclude, glob)
		} else {
			f.include = append(f.include, glob)
		}
	}
	if fileType == "" {
		return f, nil
	}
	for names, globs := range fileTypes {
		if slices.Contains(strings.Fields(names), strings.ToLower(fileType)) {
			f.types = strings.Fields(globs)
			return f, nil
		}
	}
	return nil, fmt.Errorf("the type %q is unknown; use glob, or one of: %s", fileType, strings.Join(slices.Sorted(maps.Keys(fileTypes)), " "))
}

// splitGlobs splits a list at the spaces and commas outside braces and brackets.
func splitGlobs(list string) []string {
	depth := 0
	return strings.Fields(strings.Map(func(r rune) rune {
		switch {
		case r == '{' || r == '[':
			depth++
		case r == '}' || r == ']':
			depth--
		case r == ',' && depth == 0:
			return ' '
		case r == ' ' && depth > 0:
			return -1
		}
		return r
	}, list))
}

func (f *filter) wants(file string, isDir bool) bool {
	matches := func(glob string) bool {
		return matchGlob(glob, file) || f.prefix != "" && matchGlob(glob, f.prefix+file)
	}
	if slices.ContainsFunc(f.exclude, matches) {
		return false
	}
	if isDir {
		return true
	}
	isOfType := func(ending string) bool {
		if ending[0] == '.' {
			return strings.HasSuffix(file, ending)
		}
		name := path.Base(file)
		return name == ending || strings.HasPrefix(name, ending+".")
	}
	return (f.include == nil || slices.ContainsFunc(f.include, matches)) && (f.types == nil || slices.ContainsFunc(f.types, isOfType))
}
