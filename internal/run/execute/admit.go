package execute

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/sethvargo/go-retry"

	"github.com/toolyard/toolyard/internal/catalog"
	"github.com/toolyard/toolyard/internal/content/excerpt"
	"github.com/toolyard/toolyard/internal/guard/hook"
	"github.com/toolyard/toolyard/internal/guard/permission"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/tool"
)

// admit is steps 1 to 5. It returns nil if the call may run.
func (c *call) admit(ctx context.Context) *tool.Result {
	if c.refusal != nil {
		return c.refusal
	}
	if err := c.Quotas.Pace(ctx, c.Session.Owner); err != nil {
		return new(notRun(cmp.Or(context.Cause(ctx), errors.New("the caller's --rate-limit would hold it back past its deadline"))))
	}
	s, err := c.currentSession(ctx)
	if err != nil {
		return new(notRun(err))
	}
	if c.Resumed.Dir != "" {
		s = s.In(c.Resumed.Dir)
	}
	if c.Target = c.in(ctx, s); c.Resumed.Asked.Tool != "" && !c.Resumed.Answer.Allow {
		return c.deny("the user refused", c.Resumed.Answer.Reason)
	}
	if refusal := c.check(); refusal != nil {
		return refusal
	}
	pre := c.hook(ctx, hook.Input{Event: hook.PreToolUse})
	if refusal := c.obey(ctx, pre); refusal != nil {
		return refusal
	}
	c.decide(pre.Verdict)
	c.askIfRedefined(ctx)
	if pre.Verdict == tool.Ask && c.decision.Verdict == tool.Ask && pre.Reason != "" {
		c.decision.Reason += ": " + pre.Reason
	}
	switch c.decision.Verdict {
	case tool.Allow:
		return nil
	case tool.Ask:
		if !c.decision.Consented {
			if refusal := c.ask(ctx); refusal != nil {
				return refusal
			}
		}
		if c.decision.Escalation != "" {
			if refusal := c.escalate(ctx); refusal != nil {
				return refusal
			}
		}
		return c.reconsider(ctx)
	}
	return c.denied()
}

// currentSession waits out a store that is down, since an older copy of the session could allow too much.
func (c *call) currentSession(ctx context.Context) (*session.Session, error) {
	s, err := retry.DoValue(ctx, session.OutageBackoff(), func(ctx context.Context) (*session.Session, error) {
		s, err := c.Sessions.Get(ctx, c.Session.Key)
		if errors.Is(err, session.ErrUnavailable) {
			return nil, retry.RetryableError(err)
		}
		if errors.Is(err, session.ErrNotFound) || err == nil && s.Ref != c.Session.Ref {
			return nil, errors.New("its session was deleted")
		}
		return s, err
	})
	return s, cmp.Or(context.Cause(ctx), err)
}

// check is step 2. A hidden tool is refused first, since an error would show its schema.
func (c *call) check() *tool.Result {
	if c.failure != nil {
		return c.failure
	}
	if c.hidden {
		c.decision = permission.Decision{Verdict: tool.Deny, Reason: "only the server's owners may use it"}
		if agent := c.entry.Spec.Origin.Agent; agent != "" {
			c.decision.Reason = "only an agent of the type " + agent + " may use it"
		}
		if c.Session.Policy.Hides(c.entry.Spec) {
			c.decision = c.Session.Policy.Decide(permission.Request{Spec: c.entry.Spec, Input: c.Input, Session: c.Session.ForCall()})
		}
		return c.denied()
	}
	input, err := checkInput(c.entry, c.Input)
	if err != nil {
		return new(badInput(c.entry, err))
	}
	c.Input = input
	return nil
}

func checkInput(entry *catalog.Entry, input json.RawMessage) (json.RawMessage, error) {
	if len(input) > MaxInputBytes {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", len(input), MaxInputBytes)
	}
	return entry.Schema().Check(input)
}

func badInput(entry *catalog.Entry, err error) tool.Result {
	return tool.Failf("%s was not run, because its input does not fit: %v\nIts input schema is: %s",
		entry.Spec.Name, err, excerpt.Head(string(entry.Spec.Schema), maxSchemaShown))
}

// obey applies what hooks said before the call.
func (c *call) obey(ctx context.Context, said hook.Outcome) *tool.Result {
	switch {
	case ctx.Err() != nil:
		return new(notRun(context.Cause(ctx)))
	case said.Stop:
		return c.deny("a hook stopped the agent", c.StopReason)
	case said.Verdict == tool.Deny:
		return c.deny("a hook blocked it", said.Reason)
	case said.UpdatedInput != nil:
		input, err := checkInput(c.entry, said.UpdatedInput)
		if err != nil {
			return new(tool.Failf("%s was not run: a hook rewrote its input, and the new input does not fit: %v", c.Name, err))
		}
		c.Input = input
	}
	return nil
}

// decide is step 4.
func (c *call) decide(hooks tool.Verdict) {
	s := c.Session.ForCall()
	c.access = c.entry.Tool.CheckPermissions(tool.Call{Input: c.Input, Session: s})
	c.decision = c.Session.Policy.Decide(permission.Request{Spec: c.entry.Spec, Input: c.Input, Access: c.access, Session: s, Hook: hooks})
}

func (c *call) deny(reason, detail string) *tool.Result {
	if detail = strings.TrimSpace(detail); detail != "" {
		reason += ": " + detail
	}
	c.decision = permission.Decision{Verdict: tool.Deny, Reason: reason}
	return c.denied()
}

func (c *call) denied() *tool.Result {
	text := c.Name + " was not run: " + strings.TrimSuffix(c.decision.Reason, ".") + "."
	switch remedy := c.decision.Remedy; {
	case remedy == "":
	case c.decision.CallerCanRemedy:
		text += " To let it run, " + remedy + "."
	default:
		text += " To let it run, the operator can " + remedy + "."
	}
	return new(tool.Text(text).With(tool.Denied))
}

// Explain says how the rules and the mode would decide a call, and runs nothing.
func (e *Executor) Explain(target Target) (permission.Decision, error) {
	c := &call{Invocation: Invocation{Target: target}, Executor: e}
	if refusal := c.check(); refusal == nil {
		c.decide(tool.Undecided)
	} else if refusal.Status != tool.Denied {
		return permission.Decision{}, session.ErrInvalid.Withf("%s", refusal.Text())
	}
	return c.decision, nil
}
