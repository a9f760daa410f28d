package preamble

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/content/excerpt"
	"github.com/toolyard/toolyard/internal/content/fence"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/tool"
)

const (
	// MaxInstructionBytes is how much of the workspace's instruction files reaches the model, in all.
	MaxInstructionBytes = 64 << 10
	// maxImportDepth and maxInstructionFiles bound what @path imports can bring in.
	maxImportDepth      = 5
	maxInstructionFiles = 200
)

var (
	inlineCode = regexp.MustCompile("`+[^`\n]*`+")
	importMark = regexp.MustCompile(`(?:^|[\s(])@([^\s()]*[^\s().,;:!?])`)
)

// instructionFiles gathers the files that other agents read, and those that they import, each once.
type instructionFiles struct {
	session *session.Session
	// paths have been tried, and texts given. A link or a copy has another path and the same text.
	paths, texts []string
	blocks       []string
	room         int
}

func instructions(s *session.Session) string {
	f := &instructionFiles{session: s, room: MaxInstructionBytes}
	rules, _ := doublestar.Glob(os.DirFS(s.Settings.Workspace), ".claude/rules/{,*/,*/*/}*.md") // the pattern is valid
	for _, name := range append([]string{"AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"}, rules...) {
		f.add(filepath.Join(s.Settings.Workspace, name), 0)
	}
	return strings.Join(f.blocks, "\n\n")
}

func (f *instructionFiles) add(path string, depth int) {
	if slices.Contains(f.paths, path) || len(f.paths) > maxInstructionFiles {
		return
	}
	if f.paths = append(f.paths, path); len(f.paths) > maxInstructionFiles {
		f.blocks = append(f.blocks, fmt.Sprintf("[Only %d paths are tried for instructions, so %s and any later ones are left out. Tell the user.]", maxInstructionFiles, filepath.Base(path)))
		return
	}
	text, ok := readIfAllowed(f.session, path)
	if text = strings.TrimSpace(text); !ok || text == "" || slices.Contains(f.texts, text) {
		return
	}
	shown := excerpt.Head(text, f.room)
	name, _ := filepath.Rel(f.session.Settings.Workspace, path) // both are absolute
	block := fmt.Sprintf("# The workspace's %s\n%s", name, shown)
	if f.room -= len(shown); len(shown) < len(text) {
		block += "\n[The file goes on. Read it for the rest.]"
	} else {
		f.texts = append(f.texts, text)
	}
	if f.blocks = append(f.blocks, block); depth == maxImportDepth {
		return
	}
	for _, mark := range importMark.FindAllStringSubmatch(inlineCode.ReplaceAllString(fence.Blank(shown, ""), ""), -1) {
		f.add(tool.Session{Dir: filepath.Dir(path)}.Abs(mark[1]), depth+1)
	}
}

func readIfAllowed(s *session.Session, path string) (string, bool) {
	bounds := s.Reader(path)
	if bounds == nil {
		return "", false
	}
	root, name, err := bounds.Open(path)
	if err != nil {
		return "", false
	}
	defer root.Close()
	if info, err := root.Stat(name); err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	file, err := root.Open(name)
	if err != nil {
		return "", false
	}
	defer file.Close()
	raw, err := io.ReadAll(io.LimitReader(file, config.MaxTextBytes))
	if err != nil {
		return "", false
	}
	text, err := config.CleanText(raw)
	if err != nil {
		return fmt.Sprintf("[It was left out, because %v. Tell the user.]", err), true
	}
	return string(text), true
}
