// Package skills holds the tools that find and load skills.
package skills

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolyard/toolyard/internal/agent"
	"github.com/toolyard/toolyard/internal/agent/skill"
	"github.com/toolyard/toolyard/internal/catalog/prefetch"
	"github.com/toolyard/toolyard/internal/guard/permission"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/tool"
)

const (
	defaultFound, maxFound = 5, 20
	nearestSkills          = 3
)

type tools struct {
	library  *skill.Library
	sessions *session.Manager
	agents   *agent.Runner
}

// Tools returns Skill and DiscoverSkills. Forked skills run through agents.
func Tools(library *skill.Library, sessions *session.Manager, agents *agent.Runner) []tool.Tool {
	t := tools{library, sessions, agents}
	return []tool.Tool{
		tool.New(tool.Spec{
			Name: skill.ToolName, Description: "Load a skill, which is a set of instructions for one kind of task, and follow it.",
			SearchHint: "slash command workflow", Visibility: tool.VisibleAsSkill, Timeout: agent.Timeout, MaxInline: 400_000,
		}, t.load),
		tool.New(tool.Spec{
			Name: "DiscoverSkills", Label: "Find skills", Description: "Search the skills for one that fits a task.",
			SearchHint: "find available playbook workflow instructions", Visibility: tool.Internal, ReadOnly: true,
		}, t.discover),
	}
}

type loadInput struct {
	Skill string `json:"skill"`
	Args  string `json:"args,omitempty"`
}

func (in loadInput) name() string    { return strings.TrimPrefix(strings.TrimSpace(in.Skill), "/") }
func (in loadInput) Summary() string { return strings.TrimSpace(in.name() + " " + in.Args) }

func (in loadInput) Access(tool.Session) tool.Access {
	return tool.Access{Subject: in.Summary(), Verdict: tool.Allow, Reason: "a skill's own calls are guarded"}
}

func (t tools) load(ctx context.Context, call tool.Call, in loadInput) (tool.Result, error) {
	s, err := t.sessions.Get(ctx, call.Session.Key)
	if err != nil {
		return tool.Result{}, err
	}
	k := t.library.Find(ctx, s, in.name())
	if k == nil {
		return tool.Failf("There is no skill %q. %s", in.name(), list("The nearest are:", t.library.Search(ctx, s, in.name(), nearestSkills))), nil
	}
	prefetch.SawSkill(call.State, k.Name)
	call.Client.Show(tool.Progress{Step: "Loading " + k.Name})
	if err := t.grant(ctx, s, k); err != nil {
		return tool.Result{}, err
	}
	text, err := k.Expand(skill.Use{Args: in.Args, ProjectDir: s.Settings.Workspace, SessionID: s.ID, Run: func(command string) (string, error) {
		if s.Grant.NoSkillCommands {
			return "[not run: the settings disable commands in skills]", nil
		}
		return runInline(ctx, call, command)
	}})
	if err != nil {
		return tool.Failf("The skill %s was not loaded: %v", k.Name, err), nil
	}
	text = fmt.Sprintf("The skill %s follows. Its files are in %s.\n\n%s", k.Name, k.Dir(), text)
	if !k.Fork {
		return tool.Text(text), nil
	}
	a, err := t.agents.Create(ctx, call, agent.Order{
		Type: k.Agent, Description: "Skill " + k.Name, Model: k.Model, Denied: k.Disallowed, HookSets: k.HookSets(), Quiet: true,
	})
	if err != nil {
		return tool.Result{}, err
	}
	return t.agents.Run(ctx, call, a, text)
}

// grant applies the skill's rules until the next user message, and its hooks
// from now on. What holds a forked skill back binds its agent alone.
func (t tools) grant(ctx context.Context, s *session.Session, k *skill.Skill) error {
	allowed, withheld, hooks := k.Allowed, k.Disallowed, k.HookSets()
	if k.Fork {
		withheld, hooks = nil, nil
	}
	if dir, err := filepath.EvalSymlinks(k.Dir()); k.Trusted && err == nil {
		allowed = slices.Concat(allowed, []string{readRule(k.Dir()), readRule(dir)})
	}
	if !s.Stored() || len(allowed)+len(withheld)+len(hooks) == 0 {
		return nil
	}
	_, err := t.sessions.Edit(ctx, s.Key, func(settings *session.Settings) error {
		settings.Granted, settings.Withheld = union(settings.Granted, allowed), union(settings.Withheld, withheld)
		settings.HookSets = union(settings.HookSets, hooks)
		return nil
	})
	return err
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// readRule lets the model read a skill's own files, which lie outside the workspace.
func readRule(dir string) string {
	return "Read(//" + strings.TrimPrefix(permission.LiteralGlob(dir), "/") + "/**)"
}

func runInline(ctx context.Context, call tool.Call, command string) (string, error) {
	input, err := json.Marshal(map[string]string{"command": command})
	if err != nil {
		return "", err
	}
	result := call.Run(ctx, "Bash", input)
	if result.Status != tool.OK {
		return "", fmt.Errorf("its command `%s` did not succeed: %s", command, result.Text())
	}
	// The text of a silent command is a placeholder.
	var printed struct{ Stdout, Stderr string }
	if json.Unmarshal(result.Structured, &printed) == nil && printed.Stdout+printed.Stderr == "" {
		return "", nil
	}
	return result.Text(), nil
}

type discoverInput struct {
	Query      string `json:"query" jsonschema:"The task, in a few words."`
	MaxResults int    `json:"max_results,omitempty" jsonschema:"Default 5."`
}

func (in discoverInput) Summary() string { return in.Query }

func (t tools) discover(ctx context.Context, call tool.Call, in discoverInput) (tool.Result, error) {
	s, err := t.sessions.Get(ctx, call.Session.Key)
	if err != nil {
		return tool.Result{}, err
	}
	found := t.library.Search(ctx, s, in.Query, min(cmp.Or(max(in.MaxResults, 0), defaultFound), maxFound))
	for _, k := range found {
		prefetch.SawSkill(call.State, k.Name)
	}
	return tool.Text(list("Load one of these with Skill:", found)), nil
}

func list(heading string, found []prefetch.Skill) string {
	if len(found) == 0 {
		return "No skill matches."
	}
	for _, k := range found {
		heading += "\n- " + k.Name + ": " + k.Description
	}
	return heading
}
