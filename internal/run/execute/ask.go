package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolyard/toolyard/internal/guard/hook"
	"github.com/toolyard/toolyard/internal/guard/permission"
	"github.com/toolyard/toolyard/internal/guard/team"
	"github.com/toolyard/toolyard/internal/tool"
)

// ask is step 5.
func (c *call) ask(ctx context.Context) *tool.Result {
	if !c.Session.MayAsk() && !c.entry.Spec.RequiresUserInteraction {
		return c.deny("it needs approval, which dontAsk mode rules out", c.decision.Reason)
	}
	said := c.hook(ctx, hook.Input{Event: hook.PermissionRequest, Suggestions: c.decision.Remember})
	if refusal := c.obey(ctx, said); refusal != nil {
		return refusal
	}
	if said.UpdatedInput != nil {
		if c.decide(tool.Ask); c.decision.Verdict == tool.Deny {
			return c.denied()
		}
	}
	if said.Verdict == tool.Allow {
		c.approve(ctx, "a PermissionRequest hook approved it", said.AllowRules)
		return nil
	}
	return c.askPerson(ctx, c.Resumed.Asked, c.Resumed.Answer)
}

// askPerson asks until the person has approved the call as it is now, since a file can change while
// they decide. It starts from what they were asked and answered before the call was parked, if it was.
func (c *call) askPerson(ctx context.Context, asked tool.Approval, answer tool.Answer) *tool.Result {
	undecided := c.decision
	for {
		diff, failure := c.preview(ctx)
		now := tool.Approval{
			Tool: c.Name, Label: c.Label(), Summary: c.Summary(), Input: c.Input, Diff: diff,
			Reason: c.decision.Reason, Rules: c.decision.Remember, Wider: c.decision.Wider, Plan: c.access.Plan, Dir: c.Session.ForCall().Dir,
		}
		if c.need != "" {
			now.Label, now.Summary = now.Label+" to "+c.need, c.need
		}
		if answer.Allow {
			if c.heed(ctx, asked, answer); sameChange(asked, now) {
				return failure
			}
			c.decision = undecided
			now.Reason += ", and it would no longer do what you approved"
		}
		if failure != nil {
			return failure
		}
		var err error
		asked = now
		switch answer, err = c.Client.Ask(ctx, asked); {
		case errors.Is(err, tool.ErrNobodyToAsk):
			c.decision.Verdict = tool.Deny
			c.decision.Reason += ", and nobody could be asked"
			return c.denied()
		case err != nil:
			return new(notRun(cmp.Or(context.Cause(ctx), err)))
		case !answer.Allow:
			return c.deny("the user refused", answer.Reason)
		}
	}
}

// heed applies an approval. It remembers only what the person was offered, and is still on offer.
func (c *call) heed(ctx context.Context, asked tool.Approval, answer tool.Answer) {
	wider := slices.IndexFunc(c.decision.Wider, func(choice tool.Choice) bool {
		return choice.ID == answer.Wider && slices.ContainsFunc(asked.Wider, func(shown tool.Choice) bool { return shown.Label == choice.Label })
	})
	switch {
	case wider >= 0:
		c.approve(ctx, "the user allowed "+c.decision.Wider[wider].Label+" for the session", c.decision.Wider[wider].Rules)
	case answer.Remember && slices.Equal(asked.Rules, c.decision.Remember):
		c.approve(ctx, "the user approved it for the session", c.decision.Remember)
	default:
		c.approve(ctx, "the user approved it", nil)
	}
	if note := strings.TrimSpace(answer.Reason); note != "" {
		c.Context = append(c.Context, "The user approved "+c.Name+", and added: "+note)
	}
}

func (c *call) approve(ctx context.Context, reason string, remember []string) {
	c.decision.Verdict, c.decision.Reason = tool.Allow, reason
	if len(remember) == 0 {
		return
	}
	err := c.pinApproval(ctx)
	if err == nil {
		err = c.Sessions.Remember(ctx, c.Session, remember)
	}
	if err != nil {
		c.Logger.WarnContext(ctx, "an approval could not be remembered", "session", c.Session.ID, "error", err)
		c.Client.Show(tool.Notice("The approval holds for this call only, because it could not be stored."))
	}
}

// escalate asks an approver for the authority that the caller's own approval lacks.
func (c *call) escalate(ctx context.Context) *tool.Result {
	c.Client.Show(tool.Notice(fmt.Sprintf("%s is waiting for an approver (%s), since %s.", c.Name, strings.Join(c.Session.Grant.Approvers, ", "), c.decision.Escalation)))
	c.decision.Verdict = tool.Ask
	ruling, err := c.Approvers.Ask(ctx, team.Escalation{
		Caller: c.Session.Owner, Session: c.Session.ID, Dir: c.Session.ForCall().Dir, Tool: c.Name, Input: c.Input, Reason: c.decision.Escalation,
	})
	switch {
	case err != nil:
		return c.failed(ctx, err)
	case ruling.Allow:
		c.approve(ctx, "the approver "+ruling.Approver+" allowed it", nil)
		return nil
	case ruling.Approver == "":
		return c.deny("it needs an approver", ruling.Reason)
	}
	return c.deny("the approver "+ruling.Approver+" refused", ruling.Reason)
}

// reconsider denies an approved call if the session came to forbid it while the person was deciding.
func (c *call) reconsider(ctx context.Context) *tool.Result {
	now, err := c.currentSession(ctx)
	if err != nil {
		return new(notRun(err))
	}
	// The call keeps the folder and the paths that the person was shown.
	s := c.Session.ForCall()
	s.Mode = now.Mode
	access := c.entry.Tool.CheckPermissions(tool.Call{Input: c.Input, Session: s})
	if decision := now.Policy.Decide(permission.Request{Spec: c.entry.Spec, Input: c.Input, Access: access, Session: s}); decision.Verdict == tool.Deny {
		c.decision = decision
		return c.denied()
	} else if decision.Escalation != "" && c.decision.Escalation == "" {
		return c.deny(decision.Escalation, "the rules changed while it waited")
	}
	return nil
}
