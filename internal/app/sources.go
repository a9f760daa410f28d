package app

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"os/exec"
	"slices"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/agent"
	"github.com/toolyard/toolyard/internal/api/credentialservice"
	"github.com/toolyard/toolyard/internal/catalog"
	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/guard/sandbox"
	"github.com/toolyard/toolyard/internal/guard/team"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/source/mcp/loop"
	"github.com/toolyard/toolyard/internal/source/mcp/resources"
	"github.com/toolyard/toolyard/internal/source/oauth"
	"github.com/toolyard/toolyard/internal/source/upstream"
	"github.com/toolyard/toolyard/internal/source/vault"
	"github.com/toolyard/toolyard/internal/store/sqlstore"
	"github.com/toolyard/toolyard/internal/tool"
)

// sources are the MCP servers and the services, with callers' credentials for them.
type sources struct {
	upstreams   *upstream.Manager
	links       *oauth.Links
	credentials *credentialservice.Server
}

// newSources connects the upstreams. It calls published after each change of their tools.
func newSources(ctx context.Context, h *host, kept *sqlstore.Store, tools *catalog.Catalog, sessions *session.Manager, box *sandbox.Sandbox, agents *agent.Definitions, published func()) (*sources, error) {
	cfg := &h.cfg
	mark := loop.MarkOf(cfg.MCPConfig)
	entries, err := watchSources(h, mark, agents)
	if err != nil {
		return nil, err
	}
	secrets, err := openVault(ctx, h, kept)
	if err != nil {
		return nil, err
	}
	s := &sources{links: &oauth.Links{Store: secrets, Log: h.log}}
	s.upstreams = upstream.Start(upstream.Options{
		Entries: entries, Mark: mark, Workspace: cfg.Workspace, DataDir: cfg.DataDir, Lazy: cfg.MCP.Lazy, IdleTimeout: cfg.MCP.IdleTimeout, Pin: cfg.MCP.Pin,
		KeepApart: cfg.RPC.Authenticates(), Home: sessions.Home, Groups: groupsOf(sessions), Confine: confineUpstream(sessions, box),
		Pins: kept, Vault: secrets, Links: s.links, Catalog: tools, Published: published, Tracer: h.telemetry.Tracer(), Log: h.log,
	})
	s.credentials = &credentialservice.Server{Vault: secrets, Upstreams: s.upstreams, Sessions: sessions}
	h.background(s.upstreams.Run)
	tools.Replace("mcp resources", resources.New(s.upstreams, sessions).Tools())
	published()
	h.reporters = append(h.reporters, func(report *pb.GetStatusResponse) {
		var stale error
		if report.McpServers, stale = s.upstreams.Status(); stale != nil {
			report.Checks = append(report.Checks, &pb.Check{Name: "mcp configuration", Detail: "the edit is not in force: " + stale.Error()})
		}
	})
	return s, nil
}

// watchSources reads the MCP files, the "sources" of the --config file and agents' own servers, and again when they change.
func watchSources(h *host, mark loop.Mark, agents *agent.Definitions) (*config.Watched[[]config.Source], error) {
	cfg, files := &h.cfg, h.cfg.MCPConfig
	if mark.IsAbove() {
		h.log.Info("the Toolyard that started this one runs the same MCP files, so this one leaves them alone")
		files = nil
	}
	list := func() config.Listing {
		found := config.Files(absolute(slices.Concat([]string{cfg.File}, files, cfg.Settings))...)()
		maps.Copy(found, agents.Files())
		return found
	}
	return config.Watch(list, func() ([]config.Source, error) {
		settings, _, err := config.LoadSettings(cfg.Settings...)
		if err != nil {
			return nil, err
		}
		vars := config.Variables{Workspace: cfg.Workspace, Lookup: settings.Lookup}
		all, err := config.LoadMCP(vars, files...)
		if err != nil {
			return nil, err
		}
		now, err := cfg.reread()
		if err != nil {
			return nil, err
		}
		for _, s := range slices.Concat(now.Sources.Expand(cfg.File, vars), agents.Servers(vars)) {
			// An agent that defines a server which is there already gets that one.
			if i := slices.IndexFunc(all, func(other config.Source) bool { return other.Name == s.Name }); i < 0 {
				all = append(all, s)
			} else if s.Agent == "" {
				return nil, fmt.Errorf("%s: the source %s has the name of a server in --mcp-config; rename one", cfg.File, s.Name)
			} else if all[i].Agent != s.Agent {
				all[i].Agent = ""
			}
		}
		settings.DisableServers(all)
		return all, nil
	})
}

// openVault makes a key in the data folder if there is none, except for replicas, which must all have the same.
func openVault(ctx context.Context, h *host, kept *sqlstore.Store) (*vault.Vault, error) {
	path := h.cfg.SecretKeyFile
	if path == "" && kept.Shared() {
		return vault.New(kept, nil), nil
	} else if path == "" {
		path = h.cfg.dataPath("secret.key")
		if err := vault.EnsureKeyFile(path); err != nil {
			return nil, fmt.Errorf("make %s: %w", path, err)
		}
	}
	keys, err := vault.ReadKeys(path)
	if err != nil {
		return nil, fmt.Errorf("--secret-key-file: %w", err)
	}
	secrets := vault.New(kept, keys)
	unopened, err := secrets.Reseal(ctx)
	if unopened > 0 {
		h.warn("credentials", fmt.Sprintf("%d stored credentials were sealed with a key that is not in %s; add it there, after the new one", unopened, path))
	}
	return secrets, err
}

func groupsOf(sessions *session.Manager) func(context.Context, string) ([]string, error) {
	return func(ctx context.Context, caller string) ([]string, error) {
		s, err := sessions.Get(ctx, tool.Key{Owner: caller})
		if err != nil {
			return nil, err
		}
		return s.Grant.Groups, nil
	}
}

// confineUpstream puts a caller's own program in their sandbox. The operator's is bound by path denials alone.
func confineUpstream(sessions *session.Manager, box *sandbox.Sandbox) func(context.Context, *exec.Cmd, upstream.Program) (func(), error) {
	return func(ctx context.Context, cmd *exec.Cmd, p upstream.Program) (func(), error) {
		key := tool.Key{Owner: p.Owner}
		s, err := sessions.Get(ctx, key)
		if err != nil {
			return nil, err
		}
		return box.Confine(cmd, sandbox.Upstream{
			Owner: p.Owner, Name: p.Source, Workspace: p.Workspace, Home: p.Home, Hosts: p.Hosts,
			Limits: s.Policy.Restrictions(key, p.Workspace), DenialsOnly: p.Owner == "",
		})
	}
}

// reconfineOnChange restarts the upstreams' programs when the rules that their sandboxes were made from have changed.
func reconfineOnChange(h *host, rules *config.Watched[*team.Rules], upstreams *upstream.Manager) {
	before := rules.Current()
	h.background(func(ctx context.Context) {
		rules.Follow(ctx, func(now *team.Rules, _ error) {
			if !now.ConfineAlike(before) {
				upstreams.Reconfine()
			}
			before = now
		})
	})
}

// publicURL is where browsers reach the HTTP port, or "" if it is off.
func (c *Config) publicURL(httpAddr string) string {
	host, port, err := net.SplitHostPort(httpAddr)
	if err != nil {
		return ""
	}
	if ip := net.ParseIP(host); ip.IsUnspecified() {
		host = "localhost"
	}
	scheme := "http://"
	if c.RPC.TLSCert != "" {
		scheme = "https://"
	}
	return cmp.Or(c.PublicURL, scheme+net.JoinHostPort(host, port))
}

// upstreamStore returns where pins, credentials and what search learns are kept: PostgreSQL,
// or a SQLite file that all processes on the data folder share.
func upstreamStore(ctx context.Context, h *host, store *sqlstore.Store) (*sqlstore.Store, error) {
	if store.Shared() {
		return store, nil
	}
	shared, err := sqlstore.OpenUpstreams(ctx, h.cfg.DataDir)
	if err != nil {
		return nil, err
	}
	h.onClose(func() { _ = shared.Close() }) // every write has been synced
	return shared, nil
}
