package frontdoor

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/toolyard/toolyard/internal/catalog"
)

// A client that nothing tells from its namesakes must not get their approvals, reads or working
// directory. So its call begins a new session, and the result gives the model a handle to pass
// from then on. That is how revision 2026-07-28 means servers to keep state.
const (
	handleArgument = "toolyard_session"
	handleSchema   = `{"type":"string","description":"Only once a result has given you one."}`
	handleChars    = 12
)

// acceptHandle adds the argument to the tools that a session matters to.
func acceptHandle(tools []*mcp.Tool) {
	for _, t := range tools {
		if t.Name != catalog.SearchTool {
			t.InputSchema = withHandle(t.InputSchema.(json.RawMessage))
		}
	}
}

func withHandle(schema json.RawMessage) json.RawMessage {
	extended, err := sjson.SetRawBytes(schema, "properties."+handleArgument, []byte(handleSchema))
	if err != nil {
		return schema
	}
	return extended
}

// cutHandle takes the handle out of a call's arguments.
func cutHandle(arguments json.RawMessage) (handle string, rest json.RawMessage) {
	given := gjson.GetBytes(arguments, handleArgument)
	if !given.Exists() {
		return "", arguments
	}
	rest, _ = sjson.DeleteBytes(arguments, handleArgument) // it fails only for a path that it cannot read
	return given.Str, rest
}

func (r requester) holding(handle string) requester { return r.derived([]string{handle}) }

// gave reports whether the caller was given a handle. One that a model made up could be another model's too.
func (d *Door) gave(ctx context.Context, from requester, handle string) (bool, error) {
	if handle == "" {
		return false, nil
	}
	s, err := d.opts.Sessions.Peek(ctx, from.holding(handle).key())
	return err == nil && s.Stored(), err
}

// giveHandle begins a session for a client that is to be told its handle.
func (d *Door) giveHandle(from requester) requester {
	handle := rand.Text()[:handleChars]
	from = d.visit(from.holding(handle))
	from.handleNote = fmt.Sprintf("This began a new session. Pass %q: %q beside tool_name, or the other arguments, in each later call. "+
		"Without it, file reads, the working directory, approvals and background commands are forgotten.", handleArgument, handle)
	// A program that never passes its handles must not crowd out the sessions that are in use.
	d.mu.Lock()
	defer d.mu.Unlock()
	from.connection.lastSeen = from.connection.lastSeen.Add(-SessionTimeout)
	return from
}
