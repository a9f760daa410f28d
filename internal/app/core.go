package app

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/toolyard/toolyard/internal/api/adminservice"
	"github.com/toolyard/toolyard/internal/api/mcpservice"
	"github.com/toolyard/toolyard/internal/api/searchservice"
	"github.com/toolyard/toolyard/internal/api/toolservice"
	"github.com/toolyard/toolyard/internal/catalog"
	"github.com/toolyard/toolyard/internal/guard/team"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/session/checkpoint"
	"github.com/toolyard/toolyard/internal/session/preamble"
	"github.com/toolyard/toolyard/internal/source/mcp/resources"
	"github.com/toolyard/toolyard/internal/store/sqlstore"
	"github.com/toolyard/toolyard/internal/tool"
)

// catalogWait is how long health waits for the first catalog.
const catalogWait = 10 * time.Second

// core is a whole tool server, but for its listeners.
type core struct {
	service *toolservice.Server
	mcp     *mcpservice.Server
	search  *searchservice.Server
	admin   *adminservice.Server
	team    *team.Directory
	sources *sources
	// awaitCatalog waits a while for the upstreams' first tools. It reports false if ctx ends first.
	awaitCatalog func(ctx context.Context) bool
	storeHealth  func(ctx context.Context) error
}

// newCore builds the parts, each from those before it. A SQLite store goes in storeDir.
func newCore(ctx context.Context, h *host, storeDir string) (*core, error) {
	rules, err := watchRules(h)
	if err != nil {
		return nil, err
	}
	store, err := openStore(ctx, h, storeDir)
	if err != nil {
		return nil, err
	}
	directory, first := team.NewDirectory(rules, store), rules.Current()
	engine, err := newSearch(h)
	if err != nil {
		return nil, err
	}
	tools := newCatalog(h, engine)
	box, err := newSandbox(h, first.Settings.Sandbox)
	if err != nil {
		return nil, err
	}
	checkpoints := checkpoint.New(h.cfg.dataPath("checkpoints"), store, h.log)
	sessions, err := newSessions(h, store, tools, directory, func(key tool.Key) {
		box.EndSession(key)
		checkpoints.EndSession(key)
	})
	if err != nil {
		return nil, err
	}
	library, err := newLibrary(h, store, engine, first.Default.Hooks)
	if err != nil {
		return nil, err
	}
	executor, err := newExecutor(ctx, h, store, sessions, directory, checkpoints)
	if err != nil {
		return nil, err
	}
	turns, err := newTurns(ctx, h, store, executor, library.skills)
	if err != nil {
		return nil, err
	}
	h.onClose(checkpoints.Close) // this runs before the turns close, which waits for their calls
	kept, err := upstreamStore(ctx, h, store)
	if err != nil {
		return nil, err
	}
	learner, searchService, err := newLearning(ctx, h, kept, engine, tools, sessions)
	if err != nil {
		return nil, err
	}
	turns.Prefetch.Learner = learner
	if err := addBuiltins(h, tools, store, turns, library, box); err != nil {
		return nil, err
	}
	var sources *sources
	door, err := newFrontDoor(h, turns, library.skills, func() resources.Reach { return resources.New(sources.upstreams, sessions) })
	if err != nil {
		return nil, err
	}
	sources, err = newSources(ctx, h, kept, tools, sessions, box, library.agents, door.CatalogChanged)
	if err != nil {
		return nil, err
	}
	reconfineOnChange(h, rules, sources.upstreams)
	mcp := &mcpservice.Server{Door: door, Upstreams: sources.upstreams, IsOwner: sessions.IsOwner}
	h.background(func(ctx context.Context) { enforceRetention(ctx, h, store, kept, sessions, checkpoints) })
	turns.Log.ResumeWith(turns.Resume)

	typos := func() []string {
		return slices.Concat(misspelledRules(directory.Rules().Settings, tools), unusedPatterns(tools, mcp.Door))
	}
	h.addProblems("configuration", typos)
	ready := make(chan struct{})
	service := &toolservice.Server{
		Catalog: tools, Sessions: sessions, Values: store, Outputs: store, Executor: turns.Executor, Turns: turns, Log: turns.Log, Requests: turns.Requests,
		Preambles: &preamble.Writer{Values: store, Sections: []preamble.Section{library.skills.Section, library.agents.Section}},
		Ready:     ready, Status: h.status,
	}
	admin := &adminservice.Server{Store: store, Sessions: sessions, Approvers: executor.Approvers, Trail: executor.Audit.Trail()}
	return &core{storeHealth: store.Health, service: service, mcp: mcp, search: searchService, admin: admin, team: directory, sources: sources, awaitCatalog: func(ctx context.Context) bool {
		defer close(ready)
		select {
		case <-mcp.Upstreams.Loaded():
		case <-time.After(catalogWait):
		case <-ctx.Done():
			return false
		}
		for _, typo := range typos() {
			h.log.Warn(typo)
		}
		return true
	}}, nil
}

func newSessions(h *host, store *sqlstore.Store, tools *catalog.Catalog, directory *team.Directory, ended func(tool.Key)) (*session.Manager, error) {
	deferral, err := catalog.ParseDeferral(h.cfg.ToolSearch)
	if err != nil {
		return nil, fmt.Errorf("--tool-search: %w", err)
	}
	return session.NewManager(session.Options{
		Store: store, Catalog: tools, Team: directory, Deferral: deferral,
		Workspace: h.cfg.Workspace, ShareWorkspace: h.cfg.ShareWorkspace, Owners: h.cfg.Owners, Ended: ended,
	})
}
