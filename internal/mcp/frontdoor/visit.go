package frontdoor

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolyard/toolyard/internal/rpc"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/tool"
)

const (
	// MaxSessions is how many MCP sessions a caller may have over HTTP. One more
	// ends the least recently used, since many clients leave without saying so.
	MaxSessions = 1000
	// SessionTimeout ends a session that has made no request.
	SessionTimeout = 24 * time.Hour

	sessionIDHeader = "Mcp-Session-Id"
)

// ErrClosed means that the server is stopping.
var ErrClosed = errors.New("the server is stopping")

// visit is a client's lasting connection. It gets a stored session with the first call that needs one.
type visit struct {
	owner, sessionID string
	connection       *mcp.ServerSession
	stored           atomic.Bool
	// lastSeen is guarded by the door's lock.
	lastSeen time.Time
}

type visitKey struct{}

func newVisit(ctx context.Context) *visit {
	return &visit{owner: rpc.Caller(ctx).Name, sessionID: session.NewID("mcp_"), lastSeen: time.Now()}
}

// origin is who makes a request, and in which session.
type origin struct {
	caller    session.Caller
	sessionID string
	// visit is nil for a request that has no session, or names one itself.
	visit *visit
}

func (o origin) key() tool.Key { return tool.Key{Owner: o.caller.Name, ID: o.sessionID} }

func (d *Door) origin(ctx context.Context, req mcp.Request) origin {
	o := origin{caller: session.Caller(rpc.Caller(ctx))}
	if extra := req.GetExtra(); extra != nil {
		if o.sessionID = extra.Header.Get(rpc.SessionHeader); o.sessionID != "" {
			if plain, err := url.PathUnescape(o.sessionID); err == nil {
				o.sessionID = plain
			}
			return o
		}
	}
	if o.visit, _ = ctx.Value(visitKey{}).(*visit); o.visit == nil {
		d.mu.Lock()
		o.visit = d.visits[req.GetSession().ID()]
		d.mu.Unlock()
	}
	if o.visit != nil {
		o.sessionID = o.visit.sessionID
	}
	return o
}

func (d *Door) newHandler(stateless bool) *mcp.StreamableHTTPHandler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return d.server }, &mcp.StreamableHTTPOptions{
		Stateless: stateless, SessionTimeout: SessionTimeout, MaxRequestBodyBytes: rpc.MaxRequestBytes, PropagateRequestCancellation: true,
		// Package rpc checks Host and Origin, against the operator's lists.
		DisableLocalhostProtection: true,
	})
}

// ServeHTTP serves streamable HTTP. The SDK has one handler for the revisions
// with sessions and one for those without, and a request's headers say which it needs.
func (d *Door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id := r.Header.Get(sessionIDHeader)
	// The older revisions allow batches, whose first answer should not wait for the last.
	if r.Method == http.MethodPost && r.Header.Get("Mcp-Protocol-Version") >= firstUnbatched {
		w = &eventWriter{ResponseWriter: w}
	}
	switch {
	case r.Header.Get("Mcp-Protocol-Version") >= firstStateless, id == "" && (r.Method != http.MethodPost || r.Header.Get("Mcp-Method") == "server/discover"):
		d.stateless.ServeHTTP(w, r)
	case id == "" || d.returns(id, rpc.Caller(r.Context()).Name):
		d.stateful.ServeHTTP(w, r)
	default:
		http.Error(w, "session not found", http.StatusNotFound)
	}
}

// returns reports whether a session is open and the caller's own.
func (d *Door) returns(id, caller string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	v := d.visits[id]
	if v == nil || v.owner != caller {
		return false
	}
	v.lastSeen = time.Now()
	return true
}

// admit records a new HTTP session.
func (d *Door) admit(ctx context.Context, ss *mcp.ServerSession) {
	v := newVisit(ctx)
	v.connection = ss
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed || d.visits[ss.ID()] != nil {
		return
	}
	count, oldest := 0, v
	for _, other := range d.visits {
		if other.owner == v.owner {
			if count++; !other.lastSeen.After(oldest.lastSeen) {
				oldest = other
			}
		}
	}
	if count >= MaxSessions {
		delete(d.visits, oldest.connection.ID())
		d.watchers.Go(func() { _ = oldest.connection.Close() })
	}
	d.visits[ss.ID()] = v
	d.watchers.Go(func() {
		_ = ss.Wait() // however it ended
		d.mu.Lock()
		delete(d.visits, ss.ID())
		d.mu.Unlock()
		d.leave(v)
	})
}

// leave deletes a visit's session, which nobody can name again.
func (d *Door) leave(v *visit) {
	if !v.stored.Load() {
		return
	}
	if err := d.opts.Sessions.Delete(context.Background(), tool.Key{Owner: v.owner, ID: v.sessionID}); err != nil && !errors.Is(err, session.ErrNotFound) {
		d.opts.Log.Warn("an MCP client's session could not be deleted", "session", v.sessionID, "error", err)
	}
}

// Serve talks to one client, a message on each line, until in ends or the door closes.
func (d *Door) Serve(ctx context.Context, in io.ReadCloser, out io.WriteCloser) error {
	v := newVisit(ctx)
	defer d.leave(v)
	ss, err := d.server.Connect(context.WithValue(ctx, visitKey{}, v), &mcp.IOTransport{Reader: in, Writer: out, MaxLineLength: rpc.MaxRequestBytes}, nil)
	if err != nil {
		return err
	}
	if !d.isClosed() {
		err = ss.Wait()
	}
	if _ = ss.Close(); d.isClosed() {
		return ErrClosed
	}
	return err
}

func (d *Door) isClosed() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.closed
}
