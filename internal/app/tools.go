package app

import (
	"context"
	"os"

	"github.com/toolyard/toolyard/internal/agent"
	"github.com/toolyard/toolyard/internal/builtin"
	"github.com/toolyard/toolyard/internal/discovery"
	"github.com/toolyard/toolyard/internal/preamble"
	"github.com/toolyard/toolyard/internal/schedule"
	"github.com/toolyard/toolyard/internal/skill"
	"github.com/toolyard/toolyard/internal/task"
	"github.com/toolyard/toolyard/internal/turn"
)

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
