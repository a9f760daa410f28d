package execute

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/toolyard/toolyard/internal/guard/permission"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/tool"
)

// permit returns the [tool.Call.Permit] of a call that runs until running ends.
// Hooks are not asked: one that approves a tool's calls knows nothing of hosts and files.
func (n *nested) permit(running context.Context) func(context.Context, tool.Need) error {
	return func(ctx context.Context, need tool.Need) (err error) {
		c := &call{Invocation: n.outer, Executor: n.executor, parentID: n.outer.ID, need: describeNeed(need)}
		if c.Session, err = n.executor.Sessions.Get(ctx, n.outer.Session.Key); err != nil {
			return errors.New("its session could not be read")
		}
		c.decision = c.Session.Policy.DecideNeed(c.Session.ForCall(), need)
		if c.decision.Verdict == tool.Ask && running.Err() != nil {
			return errors.New("nobody can be asked for a command in the background, so run one that needs this in the foreground first")
		}
		began, status := time.Now(), tool.OK
		if c.decision.Verdict == tool.Ask {
			// The command is under way, so its call cannot be parked and started again.
			c.askAboutNeed(context.WithValue(ctx, nestedKey{}, true))
			n.mu.Lock()
			n.sum.add(c.Outcome) // the person's note
			n.mu.Unlock()
		}
		if c.decision.Verdict != tool.Allow {
			status, err = tool.Denied, errors.New(c.decision.Reason)
		}
		if running.Err() == nil {
			c.ID = session.NewID("call_")
			c.Input, _ = json.Marshal(need)
			c.Audit.Write(ctx, c.auditLine(ctx).Ended(status, time.Since(began)))
		}
		return err
	}
}

func describeNeed(need tool.Need) string {
	if need.Host != "" {
		return "connect to " + need.Host
	}
	return "change " + need.File
}

func (c *call) askAboutNeed(ctx context.Context) {
	if !c.Session.MayAsk() {
		c.decision = permission.Decision{Verdict: tool.Deny, Reason: "the dontAsk mode denies what would ask"}
	} else if (c.decision.Consented || c.askPerson(ctx, tool.Approval{}, tool.Answer{}) == nil) && c.decision.Escalation != "" {
		c.escalate(ctx)
	}
}
