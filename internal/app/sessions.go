package app

import (
	"context"
	"fmt"

	"github.com/toolyard/toolyard/internal/catalog"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/tool"
)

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
	return err
}
