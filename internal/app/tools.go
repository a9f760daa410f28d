package app

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/agent"
	"github.com/toolyard/toolyard/internal/audit"
	"github.com/toolyard/toolyard/internal/builtin"
	"github.com/toolyard/toolyard/internal/catalog"
	"github.com/toolyard/toolyard/internal/discovery"
	"github.com/toolyard/toolyard/internal/execute"
	"github.com/toolyard/toolyard/internal/preamble"
	"github.com/toolyard/toolyard/internal/schedule"
	"github.com/toolyard/toolyard/internal/search"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/skill"
	"github.com/toolyard/toolyard/internal/task"
	"github.com/toolyard/toolyard/internal/tool"
	"github.com/toolyard/toolyard/internal/turn"
)

func (a *App) startCatalog(context.Context) error {
	s := a.cfg.Search
	opts, err := search.Config{
		DataDir: a.cfg.DataDir, Model: s.Model, Strictness: s.Strictness,
		EmbeddingsURL: s.EmbeddingsURL, EmbeddingsModel: s.EmbeddingsModel, EmbeddingsKey: s.EmbeddingsKey,
	}.Options(a.log)
	if err != nil {
		return err
	}
	a.search = search.NewEngine(opts)
	a.onClose(a.search.Close)
	a.addCheck("search", func() (bool, string) {
		switch status := a.search.Status(); {
		case status.Err != nil:
			return false, "lexical only for now: " + status.Err.Error()
		case status.Model == "":
			return true, "lexical; `toolyard models pull` adds a semantic model"
		default:
			return true, fmt.Sprintf("lexical and %s, with %d of %d vectors ready", status.Model, status.Embedded, status.Total)
		}
	})
	overrides := make([]catalog.Override, len(a.cfg.Tools))
	for i, o := range a.cfg.Tools {
		overrides[i] = catalog.Override{
			Pattern: o.Pattern, AlwaysLoad: o.AlwaysLoad, OwnerOnly: o.OwnerOnly, Disabled: o.Disabled, SearchHint: o.SearchHint, Examples: o.Examples,
		}
		if visibility, ok := tool.ParseVisibility(o.Visibility); ok {
			overrides[i].Visibility = &visibility
		}
	}
	a.catalog = catalog.New(a.search, overrides, a.log)
	a.reporters = append(a.reporters, func(report *pb.GetStatusResponse) {
		for _, warning := range a.misspellings() {
			report.Checks = append(report.Checks, &pb.Check{Name: "configuration", Detail: warning})
		}
	})
	return nil
}

// misspellings warns of rules and entries under tools that miss their tool, and so may leave it unguarded.
func (a *App) misspellings() (warnings []string) {
	// Any other unknown name may be that of a client's tool.
	for _, rule := range slices.Concat(a.settings.Permissions.Deny, a.settings.Permissions.Ask) {
		name, _, _ := strings.Cut(strings.TrimSpace(rule), "(")
		if meant := a.catalog.InOtherCase(name); meant != "" {
			warnings = append(warnings, fmt.Sprintf("the rule %q does not bind %s, since case counts in names", rule, meant))
		}
	}
	for _, pattern := range a.catalog.UnusedOverrides() {
		warnings = append(warnings, fmt.Sprintf("%q, under tools, matches no tool so far", pattern))
	}
	for _, pattern := range a.mcp.Door.UnusedPatterns(context.Background()) {
		warnings = append(warnings, fmt.Sprintf("%q, in --mcp-expose, matches no tool so far", pattern))
	}
	return warnings
}

func (a *App) startSessions(context.Context) error {
	deferral, err := catalog.ParseDeferral(a.cfg.ToolSearch)
	if err != nil {
		return fmt.Errorf("--tool-search: %w", err)
	}
	a.sessions, err = session.NewManager(session.Options{
		Store: a.store, Catalog: a.catalog, Policy: a.policy, Hooks: a.hooks, Mode: a.mode, Deferral: deferral,
		Workspace: a.cfg.Workspace, ShareWorkspace: a.cfg.ShareWorkspace, Owners: a.cfg.Owners,
		Ended: func(key tool.Key) {
			for _, tell := range a.sessionEnded {
				tell(key)
			}
		},
	})
	if err != nil {
		return err
	}
	var auditLog *audit.Log
	if !a.cfg.NoAuditLog {
		if auditLog, err = audit.Open(cmp.Or(a.cfg.AuditLog, a.dataPath("audit.log")), audit.Options{Log: a.log}); err != nil {
			return fmt.Errorf("--audit-log: %w", err)
		}
		a.onClose(func() { _ = auditLog.Close() })
	}
	a.executor, err = execute.New(execute.Options{
		Sessions: a.sessions, Hooks: a.hooks, Outputs: a.store, Audit: auditLog,
		Tracer: a.telemetry.Tracer(), Meter: a.telemetry.Meter(), TraceContent: a.telemetry.Content, Logger: a.log,
	})
	return err
}

func (a *App) startTools(ctx context.Context) error {
	webConfig := a.cfg.Web.WithEnv(os.Getenv)
	if err := webConfig.Validate(); err != nil {
		return err
	}
	a.tasks = task.NewRunner(a.store, a.log)
	shellTools, err := a.startShell(ctx)
	if err != nil {
		return err
	}
	a.onClose(a.tasks.Close)
	skills, err := skill.NewLibrary(absolute(a.cfg.Skills), a.search, a.hooks, a.log)
	if err != nil {
		return err
	}
	definitions, err := agent.LoadDefinitions(absolute(a.cfg.Agents), a.hooks, a.log)
	if err != nil {
		return err
	}
	prefetch, err := discovery.New(skills.Suggest, a.telemetry.Meter(), a.log)
	if err != nil {
		return err
	}
	a.turns, err = turn.Start(ctx, turn.Options{
		Store: a.store, Sessions: a.sessions, Executor: a.executor, Prefetch: prefetch, Hooks: a.hooks,
		Grace: a.cfg.TurnGrace, Heartbeat: a.cfg.Heartbeat, Logger: a.log,
	})
	if err != nil {
		return err
	}
	a.onClose(a.turns.Close)
	a.background(func(ctx context.Context) { schedule.Run(ctx, a.store, a.log) })
	a.preambles = &preamble.Writer{Records: a.store, Sections: []preamble.Section{skills.Section, definitions.Section}}
	builtin.RegisterAll(builtin.Deps{
		Catalog: a.catalog, Sessions: a.sessions, Store: a.store, Tasks: a.tasks, Skills: skills, Web: webConfig,
		Agents: &agent.Runner{Definitions: definitions, Sessions: a.sessions, Store: a.store, Turns: a.turns},
		More:   append(shellTools, a.cfg.ExtraTools...),
	})
	return nil
}
