// Package frontdoor serves the catalog to MCP clients: ToolSearch, ExecuteTool
// and a few chosen tools, in place of thousands of definitions. Upstreams'
// resources and prompts pass through, and skills are prompts too.
//
// Every call goes through package turn under the caller's identity, so it meets
// the same hooks, permissions and audit as a call over gRPC.
package frontdoor

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolyard/toolyard/internal/agent/skill"
	"github.com/toolyard/toolyard/internal/catalog"
	"github.com/toolyard/toolyard/internal/host/telemetry"
	"github.com/toolyard/toolyard/internal/run/turn"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/source/mcp/loop"
	"github.com/toolyard/toolyard/internal/source/mcp/resources"
	"github.com/toolyard/toolyard/internal/tool"
)

const (
	// These are the first revisions without batches, and without sessions.
	firstUnbatched = "2025-06-18"
	firstStateless = "2026-07-28"

	instructions = "Many more tools are on offer than are listed. Before you conclude that something cannot be done, " +
		"describe it to ToolSearch, then run what it finds with ExecuteTool."
)

// Options are what a [Door] works with.
type Options struct {
	Sessions *session.Manager
	Turns    *turn.Runner
	Skills   *skill.Library
	// Upstreams is a function because they start after the door, which they tell of their tools.
	Upstreams func() resources.Reach
	// Expose names more tools to list. In a name, * stands for any text.
	Expose []string
	// Mark is the server's own. A client that has it is offered no tools.
	Mark loop.Mark
	Log  *slog.Logger
}

// Door is an MCP server, for any number of clients.
type Door struct {
	opts                Options
	server              *mcp.Server
	stateless, stateful *mcp.StreamableHTTPHandler
	watchers            sync.WaitGroup
	neighbours          neighbours

	mu     sync.Mutex
	closed bool
	// connections are the open HTTP sessions by their MCP id, and the derived ones by their own.
	connections map[string]*connection
	// paused are the calls that wait for a client to come back with an answer.
	paused map[string]*pausableCall
	// listed is a digest of the tools that clients last heard of, and registered their names.
	listed     [sha256.Size]byte
	registered []string
}

// New returns a front door.
func New(opts Options) (*Door, error) {
	for _, pattern := range opts.Expose {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("--mcp-expose: %q is not a name or a pattern", pattern)
		}
	}
	d := &Door{opts: opts, neighbours: newNeighbours(), connections: map[string]*connection{}, paused: map[string]*pausableCall{}}
	d.server = mcp.NewServer(&mcp.Implementation{Name: "toolyard", Title: "Toolyard", Version: telemetry.Version()}, &mcp.ServerOptions{
		Instructions: instructions, Capabilities: &mcp.ServerCapabilities{
			Tools: &mcp.ToolCapabilities{ListChanged: true}, Prompts: &mcp.PromptCapabilities{}, Resources: &mcp.ResourceCapabilities{},
		},
	})
	d.server.AddReceivingMiddleware(d.route)
	d.stateless, d.stateful = d.newHandler(true), d.newHandler(false)
	return d, nil
}

// route answers for tools, resources and prompts itself, since they differ by caller and change while the server runs.
func (d *Door) route(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		switch req := req.(type) {
		case *mcp.CallToolRequest:
			return d.call(ctx, req)
		case *mcp.ListToolsRequest:
			return d.list(ctx, req)
		case *mcp.ListResourcesRequest:
			list, _ := d.listResources(ctx, req)
			return list, nil
		case *mcp.ListResourceTemplatesRequest:
			_, list := d.listResources(ctx, req)
			return list, nil
		case *mcp.ReadResourceRequest:
			return d.readResource(ctx, req)
		case *mcp.ListPromptsRequest:
			return d.listPrompts(ctx, req)
		case *mcp.GetPromptRequest:
			return d.getPrompt(ctx, req)
		}
		result, err := next(ctx, method, req)
		if ss, ok := req.GetSession().(*mcp.ServerSession); ok && err == nil && method == "initialize" && ss.ID() != "" {
			d.admit(ctx, ss)
		}
		return result, err
	}
}

func (d *Door) list(ctx context.Context, req *mcp.ListToolsRequest) (mcp.Result, error) {
	s, err := d.opts.Sessions.Peek(ctx, d.requester(ctx, req).key())
	if err != nil {
		return nil, d.protocolError(ctx, err)
	}
	tools := []*mcp.Tool{}
	if !d.opts.Mark.IsIn(req.ClientCapabilities()) {
		tools = d.tools(s)
	}
	if o, ok := ctx.Value(originKey{}).(origin); ok && o.project == "" {
		acceptHandle(tools)
	}
	return &mcp.ListToolsResult{Tools: tools, Cacheable: private()}, nil
}

func private() mcp.Cacheable { return mcp.Cacheable{CacheScope: "private"} }

// chosen reports whether a tool is listed beside ToolSearch and ExecuteTool.
func (d *Door) chosen(entry *catalog.Entry) bool {
	return !entry.Client && (entry.Spec.AlwaysLoad || slices.ContainsFunc(d.opts.Expose, entry.Spec.Matches))
}

// findable reports whether ToolSearch is how a client learns of a core tool.
func (d *Door) findable(entry *catalog.Entry) bool {
	name := entry.Spec.Name
	return !d.chosen(entry) && name != catalog.SearchTool && name != catalog.ExecuteTool && needsAgentLoop[name] == ""
}

func (d *Door) tools(s *session.Session) []*mcp.Tool {
	view := s.Tools()
	var entries []*catalog.Entry
	for _, name := range []string{catalog.SearchTool, catalog.ExecuteTool} {
		if entry, usable := view.Lookup(name); usable {
			entries = append(entries, entry)
		}
	}
	pair := entries
	for _, entry := range view.All() {
		if d.chosen(entry) && !slices.Contains(pair, entry) {
			entries = append(entries, entry)
		}
	}
	tools := make([]*mcp.Tool, len(entries))
	for i, entry := range entries {
		spec := entry.Spec
		tools[i] = &mcp.Tool{Name: spec.Name, Title: spec.Label, Description: spec.ModelText(), InputSchema: spec.Schema}
		// A client with a tool search of its own would otherwise hide these behind it.
		if i < len(pair) || spec.AlwaysLoad {
			tools[i].Meta = mcp.Meta{"anthropic/alwaysLoad": true}
		}
		if spec.ReadOnly {
			tools[i].Annotations = &mcp.ToolAnnotations{ReadOnlyHint: true}
		}
	}
	return tools
}

// UnusedPatterns returns those of [Options.Expose] that match no tool, and may be misspelled.
func (d *Door) UnusedPatterns(ctx context.Context) []string {
	s, err := d.opts.Sessions.Get(ctx, tool.Key{})
	if err != nil {
		return nil
	}
	unused := slices.Clone(d.opts.Expose)
	for _, entry := range s.Tools().All() {
		unused = slices.DeleteFunc(unused, entry.Spec.Matches)
	}
	return unused
}

// CatalogChanged tells the clients if their list has changed. A new deferred
// tool does not change it, and announcing one would cost them their prompt cache.
func (d *Door) CatalogChanged() {
	s, err := d.opts.Sessions.Get(context.Background(), tool.Key{})
	if err != nil {
		return
	}
	tools := d.tools(s)
	text, _ := json.Marshal(tools) // schemas in the catalog are valid JSON
	d.mu.Lock()
	defer d.mu.Unlock()
	sum := sha256.Sum256(text)
	if sum == d.listed {
		return
	}
	d.server.RemoveTools(d.registered...)
	d.listed, d.registered = sum, nil
	for _, t := range tools {
		d.register(t)
	}
}

// register adds a tool to the SDK's own list. Calls never get that far, but it is
// what makes the SDK announce a change, and check headers that mirror arguments.
func (d *Door) register(t *mcp.Tool) {
	defer func() {
		if refusal := recover(); refusal != nil {
			d.opts.Log.Warn("MCP clients may refuse a tool's schema", "tool", t.Name, "reason", refusal)
		}
	}()
	// The SDK decodes the schema on every call, only to look for such arguments.
	if !bytes.Contains(t.InputSchema.(json.RawMessage), []byte(`"x-mcp-header"`)) {
		t.InputSchema = json.RawMessage(`{"type":"object"}`)
	}
	d.server.AddTool(t, nil)
	d.registered = append(d.registered, t.Name)
}

// Close ends every connection once its running calls have been answered.
func (d *Door) Close() {
	d.mu.Lock()
	d.closed = true
	for _, c := range d.paused {
		c.cancel(errNoAnswer)
	}
	for _, c := range d.connections {
		d.evict(c) // this only stops its timer, now that the door is closed
	}
	d.mu.Unlock()
	var closing sync.WaitGroup
	for ss := range d.server.Sessions() {
		closing.Go(func() { _ = ss.Close() })
	}
	closing.Wait()
	d.watchers.Wait()
}
