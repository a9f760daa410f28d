package app_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/app"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/source/mcp/mcptest"
	"github.com/toolyard/toolyard/internal/testkit"
)

func writeAll(t *testing.T, dir string, files map[string]string) string {
	for name, text := range files {
		apptest.WriteFile(t, filepath.Join(dir, name), text)
	}
	return dir
}

func promptOf(t *testing.T, s *apptest.Server) string {
	return testkit.Must(s.CreateSession(t.Context(), &pb.CreateSessionRequest{})).GetSession().GetSystemPrompt()
}

func warningsOf(t *testing.T, s *apptest.Server) (text string) {
	for _, check := range testkit.Must(s.GetStatus(t.Context(), &pb.GetStatusRequest{})).GetChecks() {
		if !check.GetOk() {
			text += check.GetDetail() + "\n"
		}
	}
	return text
}

// asAgent starts a sub-agent, and runs work in its session.
func asAgent(s *apptest.Server, agentType string, work func(session string)) *pb.ToolResult {
	return s.Play(&pb.TurnRequest{
		SessionId: agentType, CanAnswer: []pb.RequestKind{pb.RequestKind_REQUEST_KIND_SUBAGENT},
		Calls: []*pb.ToolCall{call("c", "Agent", `{"description":"d","prompt":"p","subagent_type":"`+agentType+`"}`)},
	}, func(r *pb.Request) *pb.RespondRequest {
		work(r.GetSubagent().GetSessionId())
		return &pb.RespondRequest{Answer: &pb.RespondRequest_Subagent{Subagent: &pb.SubagentAnswer{Text: "done"}}}
	}).Result("c")
}

func TestAgentFilesAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	spec := mcptest.Spec{}
	server := testkit.Must(json.Marshal(mcptest.Entry{"url": serveHTTP(t, spec.Handler(spec.Server()))}))
	agents := writeAll(t, t.TempDir(), map[string]string{
		"reviewer.md": "---\nname: reviewer\ndescription: Reviews code. Examples:\n\n<example>\nContext: new code\nuser: \"look\"\nassistant: \"I will\"\n<commentary>\nNote: do\n</commentary>\n" +
			"assistant: \"done\"\n</example>\n<example>\nContext: more\nuser: \"again\"\n</example>\nassistant: \"last\"\ntools: Glob\nmcpServers:\n  - own: " + string(server) + "\n---\nReview.",
		"apart.md":  "---\ndescription: Works apart.\nisolation: worktree\n---\nWork.",
		"broken.md": "---\nname: broken\n---\n", "README.md": "# These are agents",
	})
	s := apptest.Start(t, bypass, func(c *app.Config) { c.Agents = []string{agents} })
	s.Expect(s.Exec("", "mcp__own__echo", "{}"), denied)
	s.Expect(asAgent(s, "reviewer", func(session string) {
		s.Expect(s.Exec(session, "mcp__own__echo", "{}"), ok)
		s.Expect(s.Exec(session, "Read", `{"file_path":"f"}`), denied)
	}), ok)

	git := exec.Command("sh", "-c", "git init -q && git -c user.name=a -c user.email=a@toolyard.test commit -q --allow-empty -m first")
	git.Dir = s.Config.Workspace
	testkit.Check(git.Run())
	s.Expect(asAgent(s, "apart", func(session string) {
		s.Expect(s.Exec(session, "Write", `{"file_path":"new","content":""}`), ok, ".worktrees")
	}), ok, "Its work is in the worktree")

	testkit.Check(os.MkdirAll(s.Path(".claude/skills"), 0o755))
	testkit.Check(os.Symlink(t.TempDir(), s.Path(".claude/skills/linked")))
	if warnings := warningsOf(t, s); !strings.Contains(warnings, "broken.md: it is skipped") || !strings.Contains(warnings, "linked: it is skipped") || strings.Contains(warnings, "README") {
		t.Errorf("doctor says: %s", warnings)
	}
}

func TestSkillFilesAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	counted := filepath.Join(t.TempDir(), "count")
	skills := writeAll(t, t.TempDir(), map[string]string{
		"skills/group/shows/SKILL.md": "Shows.\n\n```md\n!`echo one`\n```\n\n- ~~~\n  !`echo two`\n  ~~~\n\n````\n```!\necho three\n```\n````\n\nWrite `` !`echo four` `` to get !`echo $((2+3))`",
		"mine/SKILL.md":               "---\ndisable-model-invocation: 1\n---\nMine.",
		"once/SKILL.md":               "---\nhooks:\n  PreToolUse:\n    - matcher: Glob\n      hooks: [{type: command, command: 'echo x >>" + counted + "', once: true}]\n---\nOnce.",
	})
	s := apptest.Start(t, bypass, func(c *app.Config) { c.Skills = []string{skills} })
	s.Expect(s.Exec("s", "Skill", `{"skill":"shows"}`), ok, "!`echo one`", "!`echo two`", "echo three", "!`echo four`", "to get 5")
	if result := s.Exec("s", "Skill", `{"skill":"mine"}`); result.GetStatus() == ok {
		t.Error("the model loaded a skill that is for people")
	}
	s.Expect(s.Exec("s", "Skill", `{"skill":"once"}`), ok)
	for range 2 {
		s.Expect(s.Exec("s", "Glob", `{"pattern":"*"}`), ok)
	}
	if runs := string(testkit.Must(os.ReadFile(counted))); runs != "x\n" {
		t.Errorf("the hook left %q", runs)
	}
}

func TestEachInstructionFileReachesTheModelOnce(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, apptest.Settings(t, `{"permissions":{"deny":["Read(.env)"]}}`))
	outside := apptest.WriteFile(t, filepath.Join(t.TempDir(), "outside.md"), "unread")
	writeAll(t, s.Config.Workspace, map[string]string{
		"AGENTS.md": "rule-a", "docs/rules.md": "rule-b, and see @more.md.", "docs/more.md": "rule-c @../CLAUDE.md", ".claude/rules/go.md": "rule-d", ".env": "unread", "shown.md": "unread",
		"CLAUDE.md": "@AGENTS.md\n@docs/rules.md\nrule-e @.env @" + outside + " ` @shown.md `\n```\n@shown.md\n```\n",
	})
	prompt := promptOf(t, s)
	for _, rule := range "abcde" {
		if n := strings.Count(prompt, "rule-"+string(rule)); n != 1 || strings.Contains(prompt, "unread") {
			t.Fatalf("rule-%c is there %d times: %s", rule, n, prompt)
		}
	}
}

func TestSettingsAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, bypass, mcptest.Servers{"off": {"command": "no-such-program"}}.Option(t), apptest.Settings(t, `{
		"env": {"REGION": "north", "RETRIES": 3, "ANTHROPIC_API_KEY": "sk-of-the-operator"}, "disabledMcpjsonServers": ["off"],
		"permissions": {"allow": ["mcp__*"]},
		"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "sh .claude/guard.sh", "timeout": "30", "once": true}]}]}}`))
	writeAll(t, s.Config.Workspace, map[string]string{
		".claude/guard.sh": `! grep -q forbidden || { echo "not in $REGION" >&2; exit 2; }`, "sub/.claude/guard.sh": "exit 0",
	})
	s.Expect(s.Exec("s", "Bash", `{"command":"cd sub; echo $REGION$RETRIES-$ANTHROPIC_API_KEY-"}`), ok, "north3--")
	s.Expect(s.Exec("s", "Bash", `{"command":"echo forbidden"}`), denied, "not in north")
	report := fmt.Sprint(testkit.Must(s.GetStatus(t.Context(), &pb.GetStatusRequest{})).GetMcpServers())
	if warnings := warningsOf(t, s); strings.Contains(warnings, "not supported") || !strings.Contains(warnings, `"mcp__*"`) || !strings.Contains(report, "DISABLED") {
		t.Errorf("doctor says: %s\n%s", warnings, report)
	}
}

func TestAgentsKeepTheLimitsThatTheirFilesSet(t *testing.T) {
	t.Parallel()
	agents := writeAll(t, t.TempDir(), map[string]string{
		"parts.md":    "---\ndescription: d\ntools: Bash(echo *), Write(notes/**), Agent(denies, cursor)\n---\n",
		"as-skill.md": "<!-- generated -- do not edit -->\n---\ndescription: d\nallowed-tools: Glob\n---\n",
		"cursor.md":   "---\ndescription: d\nreadonly: true\n---\n",
		"denies.md":   "---\ndescription: d\ndisallowedTools: Write\nblocked_paths: [a]\n---\n",
	})
	s := apptest.Start(t, bypass, func(c *app.Config) { c.Agents = []string{agents} })
	for _, name := range []string{"parts", "as-skill", "cursor", "denies"} {
		s.Expect(asAgent(s, name, func(session string) {
			s.Expect(s.Exec(session, "Write", `{"file_path":"f","content":""}`), denied)
			if name == "parts" {
				s.Expect(s.Exec(session, "Write", `{"file_path":"notes/f","content":""}`), ok)
				s.Expect(s.Exec(session, "Bash", `{"command":"echo a"}`), ok)
				s.Expect(s.Exec(session, "Bash", `{"command":"touch f"}`), denied, "only as Bash(echo *)")
				prompt := testkit.Must(s.GetSession(t.Context(), &pb.GetSessionRequest{SessionId: session})).GetSession().GetSystemPrompt()
				if !strings.Contains(prompt, "- cursor:") || strings.Contains(prompt, "- as-skill:") {
					t.Errorf("its prompt is: %s", prompt)
				}
			}
		}), ok)
	}
	if warnings := warningsOf(t, s); strings.Count(warnings, agents) != 1 || !strings.Contains(warnings, "blocked_paths is not supported") {
		t.Errorf("doctor says: %s", warnings)
	}
}

func TestCommandsAndPlugins(t *testing.T) {
	t.Parallel()
	plugin := writeAll(t, t.TempDir(), map[string]string{
		"commands/git/push.md": "---\nallowed-tools: Bash(printf %s ${CLAUDE_PLUGIN_ROOT})\n---\nPush $ARGUMENTS from !`printf %s ${CLAUDE_PLUGIN_ROOT}`",
		"commands/README.md":   "About these.",
		"hooks/hooks.json":     `{"hooks": {"PreToolUse": [{"matcher": "Glob|grep", "hooks": [{"type": "command", "command": "sh ${CLAUDE_PLUGIN_ROOT}/guard.sh"}]}]}}`,
		"guard.sh":             "echo the plugin says no >&2; exit 2",
	})
	s := apptest.Start(t, func(c *app.Config) {
		c.Skills, c.Settings = []string{plugin}, []string{filepath.Join(plugin, "hooks/hooks.json")}
	})
	writeAll(t, s.Config.Workspace, map[string]string{".claude/commands/fix.md": "Fix issue $ARGUMENTS."})
	s.Expect(s.Exec("s", "Skill", `{"skill":"/fix","args":"7"}`), ok, "Fix issue 7.")
	s.Expect(s.Exec("s", "Skill", `{"skill":"git:push","args":"main"}`), ok, "Push main from "+plugin)
	s.Expect(s.Exec("s", "Glob", `{"pattern":"*"}`), denied, "the plugin says no")
	if prompt, warnings := promptOf(t, s), warningsOf(t, s); strings.Contains(prompt, "README") || !strings.Contains(warnings, "does not match Grep") {
		t.Errorf("the prompt is: %s\ndoctor says: %s", prompt, warnings)
	}
}

func TestSettingsLimitSkills(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, bypass, apptest.Settings(t, `{"disableSkillShellExecution": true, "skillOverrides": {"a": "off", "b": "user-invocable-only", "c": "name-only"}}`))
	for _, name := range []string{"a", "b", "c"} {
		apptest.WriteFile(t, s.Path(".claude/skills/"+name+"/SKILL.md"), "Now !`echo ran`")
	}
	s.Expect(s.Exec("s", "Skill", `{"skill":"c"}`), ok, "Now [not run")
	for _, name := range []string{"a", "b"} {
		if s.Exec("s", "Skill", `{"skill":"`+name+`"}`).GetStatus() == ok {
			t.Errorf("the model loaded %s", name)
		}
	}
	if prompt := promptOf(t, s); !strings.Contains(prompt, "\n- c\n") {
		t.Errorf("the prompt is: %s", prompt)
	}
}

func TestDoctorNamesSettingsThatAreNotRead(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	apptest.WriteFile(t, s.Path(".claude/settings.json"), `{"permissions": {"deny": ["Bash"]}}`)
	if warnings := warningsOf(t, s); !strings.Contains(warnings, "settings.json are not in force") {
		t.Errorf("doctor says: %s", warnings)
	}
}

func serveHTTP(t *testing.T, handler http.Handler) string {
	web := httptest.NewServer(handler)
	t.Cleanup(web.Close)
	return web.URL
}
