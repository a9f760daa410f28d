package execute

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/toolyard/toolyard/internal/guard/permission"
	"github.com/toolyard/toolyard/internal/tool"
)

// preview finds what a call would change, for the person who is to approve it.
// A call that could not work fails here, so that nobody is asked in vain.
func (c *call) preview(ctx context.Context) (diff string, failure *tool.Result) {
	if !c.entry.Spec.Previews || !c.Session.Stored() || c.decision.Escalation != "" {
		return "", nil
	}
	s := c.Session.ForCall()
	result, err := c.entry.Tool.Execute(ctx, tool.Call{Input: c.Input, Session: s, State: c.State, Bounds: c.decision.Bounds, DryRun: true})
	if err != nil {
		result = tool.Failf("%v", err)
	}
	if result.Status == tool.OK || ctx.Err() != nil {
		return result.Diff, nil
	}
	// The reason tells the model something of the file, which it may learn unasked only if it may read it.
	reading := permission.Request{Spec: &tool.Spec{Name: "Read", ReadOnly: true}, Access: tool.Access{Reads: c.access.Writes}, Session: s}
	if c.Session.Policy.Decide(reading).Verdict != tool.Allow {
		return "", nil
	}
	return "", &result
}

// sameChange reports whether to approve one request is to approve the other.
// The input of a parked call can differ, since hooks rewrite it anew.
func sameChange(a, b tool.Approval) bool {
	return a.Tool == b.Tool && bytes.Equal(a.Input, b.Input) && a.Plan == b.Plan && slices.Equal(changedLines(a.Diff), changedLines(b.Diff))
}

// changedLines leaves out a diff's positions and context, which another approved edit of the file may shift.
func changedLines(diff string) []string {
	return slices.DeleteFunc(slices.Collect(strings.Lines(diff)), func(line string) bool { return line[0] != '+' && line[0] != '-' })
}
