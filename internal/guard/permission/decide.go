package permission

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/toolyard/toolyard/internal/guard/autorun"
	"github.com/toolyard/toolyard/internal/tool"
)

// Request is one call to be judged.
type Request struct {
	Spec    *tool.Spec
	Input   json.RawMessage
	Access  tool.Access
	Session tool.Session
	// Hook is the strictest answer of the PreToolUse hooks.
	Hook tool.Verdict
}

// Decision is the answer to a [Request].
type Decision struct {
	// Verdict is Allow, Ask or Deny.
	Verdict tool.Verdict
	// Reason says which rule or mode decided, as a clause without a full stop.
	Reason string
	// Remedy says what would let the call run, as a clause in the imperative.
	// It is empty for a call that is allowed, or that no setting would allow.
	Remedy string
	// CallerCanRemedy is set when that takes another call rather than another setting.
	CallerCanRemedy bool
	// Remember holds allow rules that would spare the same question next time.
	// It is empty where no rule would.
	Remember []string
	// Wider are the choices that a person has beside that.
	Wider []tool.Choice
	// Escalation, when set, says what the call reaches beyond its caller's entitlement, so
	// that an approver must allow it. Consented then says that the caller need not be asked first.
	Escalation string
	Consented  bool
	// OnlyReads is set for a command line that is known to change nothing.
	OnlyReads bool
	// Bounds holds the call to what was judged, also after an approval.
	Bounds tool.Bounds
}

const leavesSandbox = "the command would run outside the sandbox"

// judge is the state of one decision.
type judge struct {
	scope
	req  *Request
	mode tool.Mode
	line *commandLine // nil unless the call is a command
	err  error        // a path that could not be resolved
}

func newJudge(p *Policy, req *Request) *judge {
	j := &judge{scope: scope{Policy: p, session: req.Session.Key, workspace: req.Session.Workspace}, req: req, mode: cmp.Or(req.Session.Mode, tool.ModeDefault)}
	for i, path := range slices.Concat(req.Access.Reads, req.Access.Writes) {
		t, err := j.target(path, i >= len(req.Access.Reads))
		if err != nil {
			j.err = err
			continue
		}
		j.listed = append(j.listed, t)
	}
	if req.Access.Command != "" {
		j.line = j.readCommand()
	}
	return j
}

// Decide judges a call: first what forbids it, then what always asks, then the
// hooks' and the tool's own consent, the mode and the allow rules.
func (p *Policy) Decide(req Request) Decision {
	j := newJudge(p, &req)
	d, decided := j.forbidden()
	if !decided {
		d, decided = j.alwaysAsked()
	}
	if !decided {
		d = j.permitted()
	}
	if d.Verdict == tool.Ask && req.Access.LeavesSandbox && d.Reason != leavesSandbox {
		d.Reason += ", and " + leavesSandbox // whoever approves must know
	}
	cannotAsk := j.mode == tool.ModeDontAsk || p.opts.Mode == tool.ModeDontAsk
	if d.Verdict == tool.Ask && cannotAsk && !req.Spec.RequiresUserInteraction {
		d.Verdict, d.Reason, d.Remember = tool.Deny, d.Reason+", and the dontAsk mode denies what would ask", nil
	}
	if d = j.entitle(d); d.Verdict != tool.Deny {
		d.Bounds, d.OnlyReads = &j.scope, j.line != nil && j.changesNothing()
	}
	return d
}

func deny(reason, remedy string) (Decision, bool) {
	return Decision{Verdict: tool.Deny, Reason: reason, Remedy: remedy}, true
}

func ask(reason, remedy string) (Decision, bool) {
	return Decision{Verdict: tool.Ask, Reason: reason, Remedy: remedy}, true
}

// byCaller marks a remedy that is in the model's own hands.
func byCaller(d Decision, decided bool) (Decision, bool) {
	d.CallerCanRemedy = true
	return d, decided
}

func allow(reason string) Decision { return Decision{Verdict: tool.Allow, Reason: reason} }

func (j *judge) forbidden() (Decision, bool) {
	access := &j.req.Access
	if j.leavesOut(j.req.Spec) {
		return deny(j.req.Spec.Name+" is not among this session's tools", "")
	}
	if j.err != nil {
		return deny(j.err.Error(), "")
	}
	if parts := j.exceededLimit(); parts != "" {
		return deny("this session may use "+j.req.Spec.Name+" only as "+parts, "")
	}
	if match := j.firstMatch(j.deny); match != "" {
		return deny("the deny rule "+match, "remove that deny rule")
	}
	for _, t := range j.targets() {
		if j.private(t.resolved) {
			return deny(t.given+" belongs to the server or to another caller", "")
		}
	}
	switch {
	case j.req.Hook == tool.Deny:
		return deny("a PreToolUse hook denied the call", "")
	case access.Verdict == tool.Deny:
		return deny(cmp.Or(access.Reason, "the tool refuses this input"), "")
	case access.LeavesSandbox && j.opts.ForbidUnsandboxed:
		return byCaller(deny("the operator forbids running commands outside the sandbox", "run the command without dangerouslyDisableSandbox"))
	case j.mode == tool.ModePlan && !j.changesNothing():
		remedy := "leave plan mode with ExitPlanMode"
		if j.req.Session.AgentType != "" {
			remedy = "" // a sub-agent cannot
		}
		reason := "the plan mode allows only calls that are known to change nothing"
		if j.line != nil && j.req.Spec.Name != powerShell {
			reason += " (of commands, those such as ls, cat, head, grep, find, wc and git log, without redirections)"
		}
		return byCaller(deny(reason, remedy))
	}
	return Decision{}, false
}

func (j *judge) changesNothing() bool {
	access := &j.req.Access
	switch {
	case len(access.Writes) > 0:
		return false
	case j.line != nil:
		return j.line.readOnly()
	}
	// A sub-agent's or a skill's own calls are judged one by one, in this mode.
	return j.req.Spec.ReadOnly || access.Verdict == tool.Allow || access.Subject != ""
}

func (j *judge) alwaysAsked() (Decision, bool) {
	access := &j.req.Access
	if match := j.firstMatch(j.ask); match != "" {
		return ask("the ask rule "+match, "remove that ask rule")
	}
	if doubt := cmp.Or(j.mightMatch(j.deny), j.mightMatch(j.ask)); doubt != "" {
		return byCaller(ask(doubt, "write the command out in plain words"))
	}
	switch {
	case j.req.Hook == tool.Ask:
		return ask("a PreToolUse hook asks for approval", "")
	case j.req.Spec.RequiresUserInteraction:
		return ask(j.req.Spec.Name+" needs a person's approval in every mode", "")
	case access.Verdict == tool.Ask:
		return ask(cmp.Or(access.Reason, "the tool asks for approval"), "")
	case j.line != nil && j.line.wipes != "":
		return byCaller(ask(j.line.wipes, "name what is to be removed"))
	case j.mode == tool.ModeBypass:
		return Decision{}, false
	case access.LeavesSandbox && j.req.Hook != tool.Allow:
		return ask(leavesSandbox, "run it inside the sandbox, or use the bypassPermissions mode")
	}
	aliases := sync.OnceValue(func() []string { return autorun.Aliases(j.workspace) })
	for _, t := range j.targets() {
		holds := func(alias string) bool { return within(alias, t.resolved) }
		if t.write && (j.protected(t.resolved) || j.protected(t.given) || slices.ContainsFunc(aliases(), holds)) {
			return ask(t.given+" is protected, since it can change what runs later", "use the bypassPermissions mode")
		}
	}
	return Decision{}, false
}

// targets are all the paths that the call is known to touch.
func (j *judge) targets() []target {
	if j.line == nil {
		return j.listed
	}
	return slices.Concat(j.listed, j.line.touched)
}

// firstMatch describes the first of the deny or ask rules that is about the call.
func (j *judge) firstMatch(rules []*Rule) string {
	targets := j.targets()
	for _, r := range rules {
		if r.matchesCall(j.req, true) {
			return r.text + " matches"
		}
		for _, t := range targets {
			if j.holdsBack(r, t) {
				return r.text + " matches " + t.given
			}
		}
		if j.isCommandRule(r) {
			if part := j.line.heldBackBy(r); part != "" {
				return r.text + " matches " + quote(part)
			}
		}
	}
	return ""
}

// mightMatch explains why a command cannot be cleared of the deny or ask rules.
func (j *judge) mightMatch(rules []*Rule) string {
	for _, r := range rules {
		if j.isCommandRule(r) {
			if doubt := j.line.doubtAbout(r); doubt != "" {
				return fmt.Sprintf("%s, so the rule %s cannot be ruled out", doubt, r.text)
			}
		}
	}
	return ""
}

func (j *judge) isCommandRule(r *Rule) bool {
	return j.line != nil && r.family == shells && !r.whole && r.names(j.req.Spec, true)
}

// tally collects why the parts of a call may run, and which may not.
type tally struct {
	reasons []string
	lacking []string
	rules   []string
	// noRule and noMode are set once a lack cannot be met by a short rule, or by acceptEdits.
	noRule, noMode bool
}

func (t *tally) met(reason string) {
	if !slices.Contains(t.reasons, reason) {
		t.reasons = append(t.reasons, reason)
	}
}

func (t *tally) lack(what, rule string, acceptEditsWouldDo bool) {
	t.lacking = append(t.lacking, what)
	t.noMode = t.noMode || !acceptEditsWouldDo
	if _, err := ParseRule(rule); err != nil || len(rule) > maxRememberedBytes {
		t.noRule = true
	} else if !slices.Contains(t.rules, rule) {
		t.rules = append(t.rules, rule)
	}
}

func (j *judge) permitted() Decision {
	spec, access := j.req.Spec, &j.req.Access
	switch {
	case j.mode == tool.ModeBypass:
		return allow("the bypassPermissions mode allows it")
	case j.req.Hook == tool.Allow:
		return allow("a PreToolUse hook allows it")
	case access.Verdict == tool.Allow:
		return allow(cmp.Or(access.Reason, "the tool needs no approval"))
	case access.Sandboxed && j.mode == tool.ModeAcceptEdits:
		return allow("the acceptEdits mode allows sandboxed commands")
	case access.Sandboxed && j.opts.AutoAllowSandboxed:
		return allow("autoAllowBashIfSandboxed allows sandboxed commands")
	case access.Sandboxed && !j.opts.AskAboutSandboxed && j.remembers(allCommands):
		return allow("the session allows all sandboxed commands")
	}
	for _, r := range j.allow {
		if r.matchesCall(j.req, false) {
			return allow("the allow rule " + r.text + " matches")
		}
	}

	var t tally
	for _, path := range j.listed {
		j.weighPath(&t, path)
	}
	switch {
	case j.line != nil:
		j.weighCommand(&t)
	case access.Host != "":
		host := normalHost(access.Host)
		t.lack("fetching from "+host, spec.Name+"(domain:"+host+")", false)
	case access.Subject != "":
		t.met("starting an agent or a skill needs no approval; each of its calls is judged")
	case len(j.listed) > 0:
	case spec.ReadOnly:
		t.met("the tool is read-only")
	default:
		t.lack(spec.Name, spec.Name, false)
	}
	return j.conclude(&t)
}

func (j *judge) weighPath(t *tally, path target) {
	inside := j.workingDirOf(path.resolved) != ""
	switch {
	case inside && !path.write:
		t.met("reading in the working directories needs no approval")
		return
	case inside && j.mode == tool.ModeAcceptEdits:
		t.met("the acceptEdits mode allows edits in the working directories")
		return
	}
	for _, r := range j.allow {
		if j.grants(r, path) {
			t.met("the allow rule " + r.text + " matches")
			return
		}
	}
	what := "reading "
	if path.write {
		what = "changing "
	}
	if what += path.resolved; !inside {
		what += ", outside the working directories,"
	}
	t.lack(what, j.pathRule(path), inside)
}

func (j *judge) conclude(t *tally) Decision {
	if len(t.lacking) == 0 {
		return allow(cmp.Or(strings.Join(t.reasons[:min(len(t.reasons), maxRemembered)], "; "), "the command does nothing"))
	}
	d := Decision{Verdict: tool.Ask, Reason: fmt.Sprintf("%s needs approval in the %s mode", t.lacking[0], j.mode), Wider: j.widerChoices()}
	mode := "use the bypassPermissions mode"
	if !t.noMode || j.req.Access.Sandboxed {
		mode = "use the acceptEdits mode"
	}
	if d.Remedy = mode; !t.noRule && len(t.rules) <= maxRemembered {
		d.Remember = t.rules
		d.Remedy = "add " + strings.Join(t.rules, " and ") + " to permissions.allow, or " + mode
	}
	return d
}

// quote shortens a command for a message.
func quote(command string) string {
	if short := fmt.Sprintf("%.120s", command); short != command {
		command = short + "..."
	}
	return "`" + command + "`"
}
