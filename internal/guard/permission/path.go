package permission

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"
)

const (
	separator = string(filepath.Separator)
	// maxLinks is how many links one path may pass through.
	maxLinks = 40
	// maxPathBytes is the length of the longest path that is judged.
	maxPathBytes = 4096
	// caseBlind is true where file systems usually ignore case.
	caseBlind = runtime.GOOS == "darwin" || runtime.GOOS == "windows"
)

// pathPattern is the gitignore-style pattern of a Read or Edit rule.
type pathPattern struct {
	// roots are where an absolute pattern starts: as written, and resolved.
	// Without roots it starts at the workspace, after going up that many folders.
	roots []string
	up    int
	glob  string
	// needle is text that every match holds, which spares most paths the glob.
	needle string
	// anyDepth is for a bare name. anyDepthIfStrict is for dir/**.
	anyDepth, anyDepthIfStrict bool
}

func parsePathPattern(text string) (*pathPattern, error) {
	if strings.HasPrefix(text, "!") {
		return nil, errors.New("a negated pattern is not supported; list the paths that are meant")
	}
	// Taken as a folder's name, a variable would leave the rule matching nothing.
	switch first, rest, _ := strings.Cut(text, "/"); first {
	case "$HOME", "${HOME}":
		text = "~/" + rest
	case "$CLAUDE_PROJECT_DIR", "${CLAUDE_PROJECT_DIR}":
		text = "./" + rest
	}
	root := ""
	switch volume := filepath.VolumeName(text); {
	case strings.HasPrefix(text, "//"):
		root, text = separator, text[2:]
		if runtime.GOOS == "windows" && len(text) > 1 && text[1] == '/' { // //c/Users
			root, text = text[:1]+`:\`, text[2:]
		}
	case volume != "":
		root, text = volume+separator, filepath.ToSlash(text[len(volume):])
	case text == "~" || strings.HasPrefix(text, "~/"):
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, err
		}
		root, text = home, text[1:]
	}
	p := &pathPattern{glob: path.Clean(strings.TrimLeft(text, "/"))}
	if !doublestar.ValidatePattern(p.glob) {
		return nil, errors.New("the pattern has an unclosed bracket or brace, or ends in a backslash")
	}
	for p.glob == ".." || strings.HasPrefix(p.glob, "../") {
		p.up, p.glob = p.up+1, path.Clean("."+p.glob[2:])
	}
	if p.glob == "." {
		p.glob = "**"
	}
	if root != "" {
		// The literal folders join the root, so that links among them are resolved.
		root = filepath.Join(root, strings.Repeat("../", p.up))
		for p.glob != "**" {
			first, rest, more := strings.Cut(p.glob, "/")
			if strings.ContainsAny(first, `*?[{\`) {
				break
			}
			if root, p.glob = filepath.Join(root, first), rest; !more {
				p.glob = "**"
			}
		}
		p.roots, p.up = bothForms([]string{root}), 0
	} else if p.up == 0 {
		p.anyDepth = !strings.Contains(strings.TrimSuffix(text, "/"), "/") || strings.HasPrefix(text, "**/")
		p.anyDepthIfStrict = !strings.Contains(strings.TrimSuffix(text, "/**"), "/")
	}
	if !strings.ContainsAny(p.glob, `[{\`) {
		for piece := range strings.FieldsFuncSeq(foldAccents(p.glob), func(r rune) bool { return r == '*' || r == '?' || r == '/' }) {
			if len(piece) > len(p.needle) {
				p.needle = piece
			}
		}
	}
	return p, nil
}

func (p *pathPattern) floats(strict bool) bool { return p.anyDepth || strict && p.anyDepthIfStrict }

// matchBelow matches a path relative to the pattern's start. A match on a folder covers all it holds.
func (p *pathPattern) matchBelow(rel string, strict bool) bool {
	if p.glob == "**" {
		return true
	}
	glob, rel := fold(p.glob), fold(filepath.ToSlash(rel))
	if strict {
		glob, rel = foldAccents(glob), foldAccents(rel)
	}
	if p.floats(strict) {
		glob = "**/" + glob
	}
	if !strings.HasSuffix(glob, "/**") {
		glob += "/**"
	}
	return rel != "." && (doublestar.MatchUnvalidated(glob, rel) || doublestar.MatchUnvalidated(glob[:len(glob)-3], rel))
}

// foldAccents takes the two ways to write an accent as one. They look alike, and files from macOS have the one that a keyboard does not type.
func foldAccents(name string) string { return fold(norm.NFC.String(name)) }

func fold(name string) string {
	if caseBlind {
		return strings.ToLower(name)
	}
	return name
}

// below returns path relative to dir, if it is dir or lies in it. Both are clean.
func below(dir, path string) (string, bool) {
	if dir == "" || len(path) < len(dir) || fold(path[:len(dir)]) != fold(dir) {
		return "", false
	}
	switch rest := path[len(dir):]; {
	case rest == "":
		return ".", true
	case strings.HasSuffix(dir, separator):
		return rest, true
	default:
		return strings.CutPrefix(rest, separator)
	}
}

func within(dir, path string) bool {
	_, ok := below(dir, path)
	return ok
}

// resolve follows the links in an absolute path as the kernel would, dangling
// ones too. Names that do not exist are kept. known is a folder without links,
// which need not be looked at again.
func resolve(path, known string) (string, error) {
	if len(path) > maxPathBytes {
		return "", fmt.Errorf("the path is longer than the limit of %d bytes", maxPathBytes)
	}
	split := func(abs string) (string, string) {
		volume := filepath.VolumeName(abs)
		return volume + separator, abs[len(volume):]
	}
	done, todo := split(path)
	if rest, ok := below(known, path); ok {
		done, todo = known, rest
	}
	for links := 0; todo != ""; {
		var name string
		name, todo, _ = strings.Cut(todo, separator)
		next := filepath.Join(done, name)
		if name == "" || name == "." || name == ".." {
			done = next
			continue
		}
		target, ok := readLink(next)
		if !ok {
			done = next
			continue
		}
		if links++; links > maxLinks {
			return "", errors.New("it passes through too many symbolic links")
		}
		if filepath.IsAbs(target) {
			done, target = split(target)
		}
		todo = target + separator + todo
	}
	return done, nil
}

func readLink(path string) (string, bool) {
	// Windows reports a junction as irregular.
	if info, err := os.Lstat(path); err != nil || info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) == 0 {
		return "", false
	}
	target, err := os.Readlink(path)
	return target, err == nil
}

// resolveFromCwd resolves a path of the operator's as far as it can be.
func resolveFromCwd(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	if resolved, err := resolve(path, ""); err == nil {
		return resolved
	}
	return path
}

// bothForms lists each path made absolute, and also resolved where that differs.
func bothForms(paths []string) (forms []string) {
	for _, path := range paths {
		if abs, err := filepath.Abs(path); err == nil && path != "" {
			forms = append(forms, abs, resolveFromCwd(abs))
		}
	}
	return slices.Compact(forms)
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)

// LiteralGlob is the pattern that matches just this path.
func LiteralGlob(path string) string { return globEscaper.Replace(filepath.ToSlash(path)) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
