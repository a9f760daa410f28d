package preamble

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/excerpt"
	"github.com/toolyard/toolyard/internal/permission"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/tool"
)

// MaxInstructionBytes is how much of AGENTS.md or CLAUDE.md reaches the model.
const MaxInstructionBytes = 64 << 10

func instructions(s *session.Session) string {
	for _, name := range []string{"AGENTS.md", "CLAUDE.md", filepath.Join(".claude", "CLAUDE.md")} {
		text, ok := readIfAllowed(s, filepath.Join(s.Settings.Workspace, name))
		if !ok || text == "" {
			continue
		}
		if len(text) > MaxInstructionBytes {
			text = excerpt.Head(text, MaxInstructionBytes) + "\n[The file goes on. Read it for the rest.]"
		}
		return fmt.Sprintf("# The workspace's %s\n%s", filepath.Base(name), text)
	}
	return ""
}

// readIfAllowed reads a file as Read could without asking. The agent can write
// the workspace, so the file may be a link to anything.
func readIfAllowed(s *session.Session, path string) (string, bool) {
	decision := s.Policy.Decide(permission.Request{
		Spec: &tool.Spec{Name: "Read", ReadOnly: true}, Access: tool.Access{Reads: []string{path}}, Session: s.ForCall(),
	})
	if decision.Verdict != tool.Allow {
		return "", false
	}
	root, name, err := decision.Bounds.Open(path)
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
	return string(text), err == nil
}
