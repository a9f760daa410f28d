package app_test

import (
	"strings"
	"testing"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/app"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/tool"
)

const anyFile = `{"pattern":"*"}`

// blocksGlob is a skill or agent file with more frontmatter, whose hook denies Glob.
func blocksGlob(more string) string {
	return "---\ndescription: Careful\n" + more + `
hooks:
  PreToolUse:
    - matcher: Glob
      hooks:
        - type: command
          command: 'echo "no Glob: $CLAUDE_SKILL_DIR" >&2; exit 2'
---
Take care.`
}

func TestSkillsHooksBindTheSessionThatLoadsIt(t *testing.T) {
	dir, skills := withSkills(t, map[string]string{
		"careful": blocksGlob(""), "forked": blocksGlob("context: fork"), "broken": strings.Replace(blocksGlob(""), "type: command", "type: what", 1),
	})
	s := apptest.Start(t, skills)
	apptest.WriteFile(t, s.Path(".claude/skills/own/SKILL.md"), blocksGlob(""))
	s.Expect(s.Exec("s", "Skill", `{"skill":"broken"}`), failed, "no skill")
	s.Expect(s.Exec("s", "Skill", `{"skill":"own"}`), ok)
	s.Expect(lastResult(delegate(s, "s", "Skill", `{"skill":"forked"}`, func(r *pb.SubagentRequest) string {
		return text(s.Exec(r.GetSessionId(), "Glob", anyFile))
	})), ok, "no Glob")
	s.Expect(s.Exec("s", "Glob", anyFile), ok)

	s.Expect(s.Exec("s", "Skill", `{"skill":"careful"}`), ok)
	s.Expect(s.Exec("s", "Glob", anyFile), denied, "no Glob: "+dir+"/careful")
	s.Expect(s.Exec("other", "Glob", anyFile), ok)
	s = s.Restart()
	s.Play(&pb.TurnRequest{SessionId: "s", UserInput: "go on"}, nil)
	s.Expect(s.Exec("s", "Glob", anyFile), denied)

	apptest.WriteFile(t, dir+"/careful/SKILL.md", "---\nhalf saved")
	s.Expect(s.Exec("s", "Skill", `{"skill":"careful"}`), failed)
	s.Expect(s.Exec("s", "Glob", anyFile), denied)
	apptest.WriteFile(t, dir+"/careful/SKILL.md", "No hooks.")
	s.Expect(s.Exec("s", "Skill", `{"skill":"careful"}`), ok)
	s.Expect(s.Exec("s", "Glob", anyFile), ok)
}

func TestAgentsHooksBindItAndItsAgents(t *testing.T) {
	dir := t.TempDir()
	apptest.WriteFile(t, dir+"/careful.md", blocksGlob(""))
	for settings, want := range map[string]pb.ResultStatus{`{}`: denied, `{"disableAllHooks":true}`: ok} {
		s := apptest.Start(t, apptest.Settings(t, settings), func(c *app.Config) { c.Agents = []string{dir} })
		s.Expect(lastResult(delegate(s, "s", "Agent", `{"description":"d","prompt":"p","subagent_type":"careful"}`, func(r *pb.SubagentRequest) string {
			s.Expect(s.Exec(r.GetSessionId(), "Glob", anyFile), want)
			inner := newSession(t, s, &pb.CreateSessionRequest{ParentSessionId: r.GetSessionId()})
			s.Expect(s.Exec(inner.GetSessionId(), "Glob", anyFile), want)
			return "done"
		})), ok, "done")
		s.Expect(s.Exec("s", "Glob", anyFile), ok)
	}
}

func TestModelHearsOfAFormattersWork(t *testing.T) {
	s := apptest.Start(t, apptest.Mode(tool.ModeAcceptEdits), hooks(t, "", map[string][]string{"PostToolUse": {"printf tidy > f"}}))
	for _, content := range []string{"untidy", "tidy"} {
		s.Exec("s", "Read", `{"file_path":"f"}`)
		items := s.Play(turnOf("s", call("", "Write", `{"file_path":"f","content":"`+content+`"}`)), nil)
		equal(t, strings.Contains(items.Context(), "A hook has changed"), content == "untidy")
	}
}
