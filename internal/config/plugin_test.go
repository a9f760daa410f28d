package config

import (
	"path/filepath"
	"testing"

	"github.com/toolyard/toolyard/internal/testkit"
)

func TestPluginRoot(t *testing.T) {
	root := t.TempDir()
	for _, file := range []string{
		".mcp.json", ".claude-plugin/plugin.json", "hooks/hooks.json", "agents/a.md", "commands/git/push.md", "skills/agents/SKILL.md", "skills/group/k/SKILL.md", "SKILL.md",
	} {
		if got := PluginRoot(filepath.Join(root, file)); got != root {
			t.Errorf("%s: %s", file, got)
		}
	}
	got := testkit.Must(loadNamed(t, ".mcp.json", `{"a": {"command": "${CLAUDE_PLUGIN_ROOT}/run"}}`))
	if got[0].Disabled || !filepath.IsAbs(got[0].Command) {
		t.Errorf("got %+v", got[0])
	}
}
