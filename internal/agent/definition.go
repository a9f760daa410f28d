// Package agent starts sub-agents and keeps track of them.
//
// The server never calls a model: it makes a child session, which can never do
// more than its parent, and asks the caller to run a loop in it.
package agent

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/config/frontmatter"
	"github.com/toolyard/toolyard/internal/content/excerpt"
	"github.com/toolyard/toolyard/internal/guard/hook"
	"github.com/toolyard/toolyard/internal/guard/permission"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/tool"
)

//go:embed subagent.md
var basePrompt string

const (
	// ToolName is the tool that starts an agent, which rules name.
	ToolName = "Agent"
	// DefaultType is the type of an agent that names none.
	DefaultType      = "general-purpose"
	cachedWorkspaces = 1024
	maxListBytes     = 3000
)

// Definition is a type of agent.
type Definition struct {
	Name, Description, Prompt string
	// Tools, when set, are the only tools that it has. Disallowed are deny rules.
	Tools, Disallowed []string
	// Skills are named in its prompt, for it to load.
	Skills   []string
	Model    string
	Mode     tool.Mode
	MaxTurns int
	// Isolated types work in a worktree of their own.
	Isolated bool
	// servers are the MCP servers that the file names. Those that it defines have an entry.
	servers config.Entries
	file    string
	// path is set for a workspace's own file.
	path  string
	hooks *hook.Set
}

func builtIn() []*Definition {
	return []*Definition{
		{Name: DefaultType, Description: "Any task of several steps, with your own tools."},
		{Name: "Explore", Description: "Read-only research in files and on the web.", Mode: tool.ModePlan},
	}
}

// Definitions holds the agent types of the operator and of each workspace, reloaded as they change.
type Definitions struct {
	operator   *frontmatter.Folders[[]*Definition]
	workspaces *lru.Cache[string, *frontmatter.Folders[[]*Definition]]
	hooks      *hook.Runner
	log        *slog.Logger
}

// LoadDefinitions reads the Markdown files in the operator's folders.
func LoadDefinitions(dirs []string, hooks *hook.Runner, log *slog.Logger) (*Definitions, error) {
	workspaces, err := lru.New[string, *frontmatter.Folders[[]*Definition]](cachedWorkspaces)
	if err != nil {
		return nil, err
	}
	d := &Definitions{workspaces: workspaces, hooks: hooks, log: log}
	var sources []frontmatter.Source
	for _, dir := range dirs {
		sources = append(sources, frontmatter.Source{Dir: dir, Pattern: "**/*.md", Entries: "*"})
	}
	d.operator = d.folders(false, sources...)
	hooks.AddSource(d.findHooks)
	return d, nil
}

// hookSet is the name by which a session refers to the type's hooks.
func (def *Definition) hookSet() string { return "agent/" + def.Name }

func (d *Definitions) findHooks(name string) *hook.Set {
	for _, def := range d.operator.Current() {
		if def.hookSet() == name {
			return def.hooks
		}
	}
	return nil
}

func (d *Definitions) folders(inWorkspace bool, sources ...frontmatter.Source) *frontmatter.Folders[[]*Definition] {
	return frontmatter.Watch(d.log, func(files []frontmatter.File) (all []*Definition) {
		for _, file := range files {
			if strings.EqualFold(filepath.Base(file.Path), "README.md") && !file.Has("description") {
				continue
			}
			def, err := fromFile(file, inWorkspace)
			if err == nil && slices.ContainsFunc(all, func(other *Definition) bool { return other.Name == def.Name }) {
				err = fmt.Errorf("another file has the name %s too", def.Name)
			}
			if err == nil {
				def.hooks, err = d.hooks.FromFile(file, !inWorkspace)
			}
			if err != nil {
				file.Warnf("it is skipped: %v", err)
				continue
			}
			if inWorkspace {
				def.path = file.Path
			}
			all = append(all, def)
		}
		return all
	}, sources...)
}

func fromFile(file frontmatter.File, inWorkspace bool) (def *Definition, err error) {
	def = &Definition{
		Name:        excerpt.Line(cmp.Or(file.Text("name"), strings.TrimSuffix(filepath.Base(file.Path), ".md")), 64),
		Description: excerpt.Line(file.Text("description"), 400), Prompt: file.Body,
		Skills: file.List("skills"), Model: file.Text("model"),
		Isolated: file.IsTrue("isolation") && file.Text("isolation") != "none", file: file.Path,
	}
	for _, rule := range file.List("disallowedTools") {
		def.Disallowed = append(def.Disallowed, splitTypes(rule)...)
	}
	if def.Description == "" {
		return nil, errors.New("it has no description")
	}
	file.WarnOfLimits("allowed-tools", "disallowedTools", "permissionMode", "readonly")
	toolsKey := "tools"
	if !file.Has(toolsKey) {
		toolsKey = "allowed-tools" // the key of skills, which people write here too
	}
	for _, rule := range file.List(toolsKey) {
		if strings.HasSuffix(rule, ":") {
			return nil, errors.New(`tools must be a list, as in "tools: Read, Grep"; name those to leave out in disallowedTools`)
		}
		def.Tools = append(def.Tools, splitTypes(rule)...)
	}
	// A long result sends the model to ReadOutput. It also keeps "tools: []" from meaning all tools.
	if len(def.Tools) > 0 || file.Text(toolsKey) != "" {
		def.Tools = append(def.Tools, "ReadOutput")
	}
	for _, rule := range slices.Concat(def.Tools, def.Disallowed) {
		if _, err := permission.ParseRule(rule); err != nil {
			return nil, err
		}
	}
	if file.Has("permissionMode") {
		if def.Mode, err = permission.ParseMode(file.Text("permissionMode")); err != nil {
			return nil, err
		}
	}
	if file.IsTrue("readonly") { // Cursor's key
		def.Mode = tool.ModePlan
	}
	if def.MaxTurns, err = strconv.Atoi(cmp.Or(file.Text("maxTurns"), "0")); err != nil || def.MaxTurns < 0 {
		return nil, fmt.Errorf("maxTurns is %q, not a whole number", file.Text("maxTurns"))
	}
	return def, def.readServers(file, inWorkspace)
}

// splitTypes makes two rules of Agent(a, b).
func splitTypes(rule string) (rules []string) {
	name, types, ok := strings.Cut(strings.TrimSuffix(rule, ")"), "(")
	if !ok || name != ToolName && name != "Task" {
		return []string{rule}
	}
	for one := range strings.SplitSeq(types, ",") {
		rules = append(rules, ToolName+"("+strings.TrimSpace(one)+")")
	}
	return rules
}

func (def *Definition) readServers(file frontmatter.File, inWorkspace bool) (err error) {
	if def.servers, err = file.Servers(); err != nil {
		return err
	}
	for name, entry := range def.servers {
		if entry != nil && inWorkspace {
			file.Warnf("its MCP server %s is not started: programs count only in a folder named by --agents", name)
		}
		if def.Tools != nil {
			def.Tools = append(def.Tools, tool.Origin{Kind: tool.MCP, Source: name}.Namespace())
		}
	}
	maps.DeleteFunc(def.servers, func(_ string, entry json.RawMessage) bool { return entry == nil })
	return nil
}

// Files lists the operator's definitions.
func (d *Definitions) Files() config.Listing { return d.operator.List() }

// Servers returns the MCP servers that the operator's definitions have for themselves.
func (d *Definitions) Servers(vars config.Variables) (all []config.Source) {
	for _, def := range d.operator.Fresh() {
		for _, server := range def.servers.Expand(def.file, vars) {
			server.Agent = def.Name
			all = append(all, server)
		}
	}
	return all
}

// Problems says what is skipped of the operator's definitions, and of a workspace's.
func (d *Definitions) Problems(dir string) []string {
	return append(d.operator.Problems(), d.workspace(dir).Problems()...)
}

func (d *Definitions) workspace(dir string) *frontmatter.Folders[[]*Definition] {
	own, ok := d.workspaces.Get(dir)
	if !ok {
		own = d.folders(true, frontmatter.Source{Dir: dir, Pattern: ".claude/agents/{,*/,*/*/,*/*/*/}*.md", Entries: ".claude/agents/*", Confined: true})
		d.workspaces.Add(dir, own)
	}
	return own
}

// For returns the types that a session may start. Of two with one name, the
// operator's wins over the workspace's, and that over a built-in one.
func (d *Definitions) For(s *session.Session) (usable []*Definition) {
	own := d.workspace(s.Settings.Workspace)
	seen := map[string]bool{}
	for _, def := range slices.Concat(d.operator.Fresh(), own.Fresh(), builtIn()) {
		if !seen[def.Name] && !s.Denies(ToolName, def.Name) && (def.path == "" || s.Reader(def.path) != nil) {
			usable, seen[def.Name] = append(usable, def), true
		}
	}
	return usable
}

// Section lists the session's agent types for its system prompt.
func (d *Definitions) Section(s *session.Session) string {
	var list strings.Builder
	for _, def := range d.For(s) {
		if list.Len() < maxListBytes {
			fmt.Fprintf(&list, "\n- %s: %s", def.Name, def.Description)
		}
	}
	if list.Len() == 0 {
		return ""
	}
	return "# Agent types" + list.String()
}

func (def *Definition) systemPrompt() string {
	text := strings.TrimSpace(def.Prompt + "\n\n" + basePrompt)
	if len(def.Skills) > 0 {
		text += " Before you start, load these skills with Skill: " + strings.Join(def.Skills, ", ") + "."
	}
	return text
}
