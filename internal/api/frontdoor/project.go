package frontdoor

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolyard/toolyard/internal/catalog"
	"github.com/toolyard/toolyard/internal/run/execute"
	"github.com/toolyard/toolyard/internal/run/runlog"
	"github.com/toolyard/toolyard/internal/source/mcp/resources"
	"github.com/toolyard/toolyard/internal/tool"
)

// From revision 2026-07-28 an HTTP client has no connection. It still gets a session, which
// follows from what tells it apart. Any replica derives the same one, and only for the same caller.
const (
	clientCookie = "toolyard-client"
	// askingRoots is both the key of that question and the request's state while it is open.
	askingRoots = "roots"
)

// origin is what an HTTP request without a connection shows of where it comes from.
type origin struct {
	project, cookie, address string
	// proxied says that the address is not the client's own.
	proxied bool
}

type originKey struct{}

// withOrigin notes a request's origin. A client that is only beginning is offered a cookie.
func withOrigin(w http.ResponseWriter, r *http.Request) *http.Request {
	o := origin{project: r.URL.Query().Get("project"), address: r.RemoteAddr}
	o.proxied = r.Header.Get("X-Forwarded-For") != "" || r.Header.Get("Forwarded") != "" || r.Header.Get("Via") != ""
	if cookie, err := r.Cookie(clientCookie); err == nil {
		o.cookie = cookie.Value
	} else if r.Header.Get("Mcp-Method") == "server/discover" {
		http.SetCookie(w, &http.Cookie{Name: clientCookie, Value: rand.Text(), HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteStrictMode})
	}
	return r.WithContext(context.WithValue(r.Context(), originKey{}, o))
}

// request is a request of any method.
type request interface {
	mcp.Request
	ClientInfo() *mcp.Implementation
	ClientCapabilities() *mcp.ClientCapabilities
	ProtocolVersion() string
}

// attempt is one try at a request that a client may have to repeat with answers.
type attempt struct {
	state   string
	answers mcp.InputResponseMap
	// call is what the request would run, as far as that is known.
	call runlog.Call
	// handle is the one that the model passed, if any.
	handle string
}

// identify is [Door.requester] for a request that runs a tool. If the client
// must first say which project it is in, identify returns that question instead.
func (d *Door) identify(ctx context.Context, req request, a attempt) (requester, mcp.InputRequestMap, error) {
	from := d.requester(ctx, req)
	o, ok := ctx.Value(originKey{}).(origin)
	if !ok || from.sessionID != "" {
		return from, nil, nil
	}
	if given, err := d.gave(ctx, from, a.handle); err != nil {
		return from, nil, d.protocolError(ctx, err)
	} else if given {
		return d.visit(from.holding(a.handle)), nil, nil
	}
	marks := []string{o.project, o.cookie}
	if info := req.ClientInfo(); info != nil {
		marks = append(marks, info.Name)
	}
	if o.project != "" || o.cookie != "" {
		return d.visit(from.derived(marks)), nil, nil
	}
	host, _, _ := net.SplitHostPort(o.address) // an address without a port has no host to tell
	folder := d.folderOf(o)
	marks = append(marks, host, folder)
	client := from.derived(marks)
	offered := cmp.Or(req.ClientCapabilities(), &mcp.ClientCapabilities{})
	hasRoots := offered.RootsV2 != nil //nolint:staticcheck // clients in use today offer roots
	if !hasRoots && folder != "" {
		return d.visit(client), nil, nil
	}
	if a.state != askingRoots && a.answers[askingRoots] == nil {
		if d.needsNoSession(ctx, client, a.call, offered.Elicitation != nil) {
			return from, nil, nil
		} else if hasRoots {
			return from, mcp.InputRequestMap{askingRoots: &mcp.ListRootsParams{}}, nil //nolint:staticcheck // clients in use today offer roots
		}
	}
	roots := rootsIn(a.answers)
	if folder == "" && len(roots) == 0 {
		return d.giveHandle(from), nil, nil
	}
	// The session without roots tells every replica that this client has sessions.
	d.visit(client).connection.stored.Store(true)
	if _, err := d.opts.Sessions.Open(ctx, client.caller, client.sessionID); err != nil {
		return from, nil, d.protocolError(ctx, err)
	}
	return d.visit(from.derived(append(marks, roots...))), nil, nil
}

// folderOf returns the folder that a client on this machine works in, or "". Daemons
// and desktop programs all start in the root folder, which therefore tells nothing.
func (d *Door) folderOf(o origin) string {
	if o.proxied {
		return ""
	}
	return strings.TrimSuffix(d.neighbours.folderOf(o.address), "/")
}

func (r requester) derived(marks []string) requester {
	r.sessionID = fmt.Sprintf("mcp_%.16x", sha256.Sum256(fmt.Appendf(nil, "%q %q", r.caller.Name, marks)))
	return r
}

// needsNoSession spares a client the question about its roots, or a handle, for as long as
// it has no session that could bind the call, and the call would put nothing in one.
func (d *Door) needsNoSession(ctx context.Context, client requester, call runlog.Call, canAsk bool) bool {
	d.mu.Lock()
	known := d.connections[client.sessionID] != nil
	d.mu.Unlock()
	s, err := d.opts.Sessions.Peek(ctx, client.key())
	if known || err != nil || s.Stored() {
		return false
	}
	target := execute.Find(ctx, s, call.Name, call.Input)
	entry, _ := s.Tools().Lookup(target.Name)
	if entry != nil && entry.Spec.Origin.Source == "" && target.Name != catalog.SearchTool && target.Name != resources.ReadTool {
		return false
	}
	if !canAsk {
		return true
	}
	// An approval may be remembered. Input that does not fit gives an error here, and will not run.
	decision, _ := d.opts.Turns.Executor.Explain(target)
	return decision.Verdict != tool.Ask
}

func rootsIn(answers mcp.InputResponseMap) (uris []string) {
	if listed, ok := answers[askingRoots].(*mcp.ListRootsResult); ok { //nolint:staticcheck // clients in use today offer roots
		for _, root := range listed.Roots {
			if root != nil {
				uris = append(uris, root.URI)
			}
		}
	}
	slices.Sort(uris)
	return uris
}

// visit keeps a derived session as if it had a connection, so that it ends by the same limits.
// It outlasts the server, though, since its client can find it again.
func (d *Door) visit(from requester) requester {
	d.mu.Lock()
	defer d.mu.Unlock()
	c := d.connections[from.sessionID]
	if c == nil {
		c = &connection{id: from.sessionID, owner: from.caller.Name, sessionID: from.sessionID, lastSeen: time.Now()}
		c.end = func() {
			// Another replica may be serving it. Retention, which sees them all, removes it then.
			if !d.opts.Turns.Log.Store.Shared() {
				d.deleteSession(c)
			}
		}
		c.idle = time.AfterFunc(SessionTimeout, func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.evict(c)
		})
		d.track(c)
	}
	c.lastSeen = time.Now()
	c.idle.Reset(SessionTimeout)
	from.connection = c
	return from
}
