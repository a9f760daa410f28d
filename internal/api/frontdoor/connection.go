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

	"github.com/toolyard/toolyard/internal/host/rpc"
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

// connection is a client's MCP session over HTTP, or its stream. It gets a stored session with the first call that needs one.
type connection struct {
	id, owner, sessionID string
	stored               atomic.Bool
	// end is how the door ends it. idle is the timer for that, unless the SDK has one.
	end  func()
	idle *time.Timer
	// lastSeen is guarded by the door's lock.
	lastSeen time.Time
}

type connectionKey struct{}

func newConnection(ctx context.Context) *connection {
	return &connection{owner: rpc.Caller(ctx).Name, sessionID: session.NewID("mcp_"), lastSeen: time.Now()}
}

// requester is who makes a request, and in which session.
type requester struct {
	caller    session.Caller
	sessionID string
	// connection is nil for a request that has no session, or names one itself.
	connection *connection
	// handleNote tells the model of a session that it can return to only by its handle.
	handleNote string
}

func (r requester) key() tool.Key { return tool.Key{Owner: r.caller.Name, ID: r.sessionID} }

func (d *Door) requester(ctx context.Context, req mcp.Request) requester {
	r := requester{caller: session.Caller(rpc.Caller(ctx))}
	if extra := req.GetExtra(); extra != nil {
		if r.sessionID = extra.Header.Get(rpc.SessionHeader); r.sessionID != "" {
			if plain, err := url.PathUnescape(r.sessionID); err == nil {
				r.sessionID = plain
			}
			return r
		}
	}
	if r.connection, _ = ctx.Value(connectionKey{}).(*connection); r.connection == nil {
		d.mu.Lock()
		r.connection = d.connections[req.GetSession().ID()]
		d.mu.Unlock()
	}
	if r.connection != nil {
		r.sessionID = r.connection.sessionID
	}
	return r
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
		d.stateless.ServeHTTP(w, withOrigin(w, r))
	case id == "" || d.touch(id, rpc.Caller(r.Context()).Name):
		d.stateful.ServeHTTP(w, r)
	default:
		http.Error(w, "session not found", http.StatusNotFound)
	}
}

// touch notes a request on a connection. It reports whether that is open and the caller's own.
func (d *Door) touch(id, caller string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	c := d.connections[id]
	if c == nil || c.owner != caller || c.idle != nil {
		return false
	}
	c.lastSeen = time.Now()
	return true
}

// admit records a new HTTP session.
func (d *Door) admit(ctx context.Context, ss *mcp.ServerSession) {
	c := newConnection(ctx)
	c.id, c.end = ss.ID(), func() { _ = ss.Close() }
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed || d.connections[ss.ID()] != nil {
		return
	}
	d.track(c)
	d.watchers.Go(func() {
		_ = ss.Wait() // however it ended
		d.mu.Lock()
		delete(d.connections, ss.ID())
		d.mu.Unlock()
		d.deleteSession(c)
	})
}

// track adds a connection, and makes room for it. The door must be locked.
func (d *Door) track(c *connection) {
	count, oldest := 0, c
	for _, other := range d.connections {
		if other.owner == c.owner {
			if count++; !other.lastSeen.After(oldest.lastSeen) {
				oldest = other
			}
		}
	}
	if count >= MaxSessions {
		d.evict(oldest)
	}
	d.connections[c.id] = c
}

// evict ends a connection. The door must be locked.
func (d *Door) evict(c *connection) {
	if c.idle != nil {
		c.idle.Stop()
	}
	if !d.closed && d.connections[c.id] == c {
		delete(d.connections, c.id)
		d.watchers.Go(c.end)
	}
}

// deleteSession deletes the session of a connection that has ended.
func (d *Door) deleteSession(c *connection) {
	if !c.stored.Load() {
		return
	}
	if err := d.opts.Sessions.Delete(context.Background(), tool.Key{Owner: c.owner, ID: c.sessionID}); err != nil && !errors.Is(err, session.ErrNotFound) {
		d.opts.Log.Warn("an MCP client's session could not be deleted", "session", c.sessionID, "error", err)
	}
}

// Serve talks to one client, a message on each line, until in ends or the door closes.
func (d *Door) Serve(ctx context.Context, in io.ReadCloser, out io.WriteCloser) error {
	c := newConnection(ctx)
	defer d.deleteSession(c)
	ss, err := d.server.Connect(context.WithValue(ctx, connectionKey{}, c), &mcp.IOTransport{Reader: in, Writer: out, MaxLineLength: rpc.MaxRequestBytes}, nil)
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
