package permission

import (
	"slices"
	"strings"
	"testing"

	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/testkit"
	"github.com/toolyard/toolyard/internal/tool"
)

func TestALimitMayGivePartOfATool(t *testing.T) {
	w := newWorld(t).in(tool.ModeBypass)
	p := testkit.Must(policy(config.Permissions{}).With(Layer{Only: list{"Bash(git diff:*)", "Bash(make test > out)"}}))
	expect(t, p, tool.Allow, w.lines("git diff", "git diff HEAD 2>&1 | head -n 5", "cd src && git diff", "make test > out")...)
	expect(t, p, tool.Deny, w.lines("git push", "git log", "git diff; touch f", "git diff $(touch f)", "git diff > f", "cat a.txt", "sudo git diff", "git diff 'unclosed")...)

	whole := testkit.Must(policy(config.Permissions{}).With(Layer{Only: list{"Bash(git diff:*)", "Bash"}}))
	expect(t, whole, tool.Allow, w.bash("touch f"))
}

func TestFolderVariablesInPaths(t *testing.T) {
	w := newWorld(t).in(tool.ModeBypass)
	t.Setenv("HOME", w.path("src"))
	for _, rule := range []string{"Read($HOME/*.go)", "Read(${HOME}/**)", "Read($CLAUDE_PROJECT_DIR/src/**)"} {
		p := policy(config.Permissions{Deny: list{rule}})
		expect(t, p, tool.Deny, w.bash("cat src/main.go"))
		expect(t, p, tool.Allow, w.bash("cat a.txt"))
	}
}

func TestRulesThatMissTheirMarkAreNamed(t *testing.T) {
	got := MeantAsAbsolute(list{"Read(/etc/**)", "Read(//etc/**)", "Read(etc/**)", "Read(/not-at-the-root/**)", "Bash(/etc/x)"}, t.TempDir())
	if len(got) != 1 || !strings.Contains(got[0], "write Read(//etc/**)") {
		t.Errorf("warnings = %q", got)
	}
	kept, warnings := SkipUnusable(list{"WebFetch(https://example.com)", "Bash(ls", "mcp__*", "Read"})
	if !slices.Equal(kept, list{"Read"}) || len(warnings) != 3 {
		t.Errorf("kept %q, with %q", kept, warnings)
	}
}
