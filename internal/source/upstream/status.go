package upstream

import (
	"fmt"
	"slices"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/catalog"
	"github.com/toolyard/toolyard/internal/content/excerpt"
	"github.com/toolyard/toolyard/internal/source/definition"
	"github.com/toolyard/toolyard/internal/tool"
)

const maxWarnings = 20

// Status describes each source, and says why the files could not be read again, if so.
func (m *Manager) Status() (sources []*pb.McpServerStatus, reload error) {
	for _, u := range m.all() {
		sources = append(sources, u.status())
	}
	// Whoever sees a source's tools counted can then call them.
	m.publish()
	return sources, m.opts.Entries.Err()
}

func (u *upstream) status() *pb.McpServerStatus {
	u.mu.Lock()
	defer u.mu.Unlock()
	in := u.common
	if own := u.callers[""]; own != nil && own.attempts > 0 && !u.manager.opts.KeepApart {
		in = own // without authentication there is one caller, whose instance is the one that matters
	}
	status := &pb.McpServerStatus{
		Name: u.name, State: in.state, Transport: u.endpoint.Transport, LastError: in.lastError, PerCaller: u.perCaller,
		StderrTail: in.redact(lastLines(in.secrets.Replace(in.stderr.String()))),
	}
	if in.conn != nil {
		status.Transport = in.conn.Transport()
	}
	warnings, notes := slices.Clone(u.entry.Warnings), []string(nil)
	if o := in.currentOffer(); o != nil {
		status.ToolCount, warnings, notes = int32(len(o.tools)), append(warnings, o.warnings...), slices.Clone(o.listing.Notes)
	}
	if in.staleList != "" {
		warnings = append(warnings, "its tools stay as they were: "+in.staleList)
	}
	if in.lacksCredentials() {
		notes = append(notes, "it lists its tools only to callers with credentials of their own: "+in.lastError)
		status.State, status.LastError = idleState, ""
	} else if in.state == readyState || in.state == idleState {
		status.LastError, status.RecoveredFrom = "", in.lastError
	}
	for _, own := range u.callers {
		if own.conn != nil {
			status.CallersConnected++
		}
	}
	status.Warnings, status.Notes = in.shown(warnings), in.shown(notes)
	return status
}

// lacksCredentials reports whether the common instance fails as it is expected to, having no caller's credentials.
func (in *instance) lacksCredentials() bool {
	u := in.up
	return in.isCommon && u.perCaller && (in.state == needsLoginState || in.state == failedState && u.entry.IsPersonal() && in.offer == nil && !in.unreachable)
}

func (in *instance) shown(lines []string) (shown []string) {
	for _, line := range lines[:min(len(lines), maxWarnings)] {
		shown = append(shown, excerpt.Line(in.redact(line), maxErrorChars))
	}
	if len(lines) > maxWarnings {
		shown = append(shown, "and more")
	}
	return shown
}

// absence explains why the instance has brought no tools. The caller holds the lock.
func (in *instance) absence() catalog.Absent {
	u := in.up
	a := catalog.Absent{
		Name: u.name, Prefix: definition.PlainName(tool.Origin{Kind: u.kind, Source: u.name}), State: catalog.Unavailable,
		Advice: "`toolyard mcp list` tells the operator more.",
	}
	why := "could not be started or reached"
	switch in.state {
	case connectingState, idleState:
		a.State, why = catalog.Connecting, "is still connecting"
	case needsLoginState:
		why = "waits for `toolyard mcp login`"
	case disabledState:
		a.State, why = catalog.Disabled, "is disabled"
	}
	if !in.isCommon && a.State == catalog.Unavailable {
		why, a.Advice = "cannot be used", "The reason: "+in.lastError+"."
	}
	a.Reason = fmt.Sprintf("The %s %s %s", u.title(), u.name, why)
	return a
}
