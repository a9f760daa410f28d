// Package permission decides whether a call may run.
//
// A [Policy] never changes, so any number of goroutines may use it. It judges
// the [tool.Access] that a tool reports, and looks at the file system only to
// resolve links and expand globs. Asking a person belongs to package execute,
// and confining a running command to package sandbox.
package permission

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/tool"
)

// MaxRules is how many rules a policy may hold, all layers together.
const MaxRules = 10_000

// Options are the operator's choices that are not rules.
type Options struct {
	// Workspace is the server's root folder. Deny and ask rules that start there
	// also bind a session whose own workspace lies further down.
	Workspace string
	// Mode is the operator's mode. Under dontAsk, a session in plan mode cannot ask either.
	Mode tool.Mode
	// Protected are files and folders, such as settings, that no allow rule
	// lets a call change.
	Protected []string
	// Private are folders that no call may reach in any mode, apart from the
	// session's own workspace where it lies inside one.
	Private []string
	// Temp, when set, names a session's temporary folder, without links. Calls
	// may use it like a working directory, though it lies in a private folder.
	Temp func(tool.Key) string
	// AutoAllowSandboxed lets sandboxed commands run unasked outside acceptEdits too.
	AutoAllowSandboxed bool
	// AskAboutSandboxed keeps a person from allowing them all for a session.
	AskAboutSandboxed bool
	// ForbidUnsandboxed denies commands that ask to leave the sandbox.
	ForbidUnsandboxed bool
}

// Layer is what a group, a session, a sub-agent or a skill adds to a policy.
type Layer struct {
	Deny, Ask []string
	// Only, if not empty, names the only tools that exist. It takes the names,
	// globs and upstreams that a deny rule does. Bash(git *) gives just that part of a tool.
	Only []string
	// Allow holds remembered approvals and a skill's allowed tools. They never
	// beat a deny or ask rule.
	Allow []string
	// ByOperator says that the layer comes from the operator's files. Its allow rules
	// then also entitle a caller to the paths that they name. The rest is for such layers.
	ByOperator bool
	// Directories are more working directories.
	Directories []string
	// Sources, if LimitsSources is set, names the only upstreams that exist.
	Sources       []string
	LimitsSources bool
	// Unsandboxed entitles a caller to commands outside the sandbox.
	Unsandboxed bool
	// Escalates sends a call that is beyond its caller to an approver, in place of denying it.
	Escalates bool
}

// Policy is a set of rules.
type Policy struct {
	opts                                  Options
	extraDirs                             []string // absolute and resolved, or relative to a workspace
	deny, ask, allow                      []*Rule
	hiding                                []*Rule   // the deny rules that cover whole tools
	only                                  [][]*Rule // a tool must be in every list
	granted                               []*Rule   // the allow rules that the operator wrote
	sources                               []string
	limitsSources, unsandboxed, escalates bool
}

// New builds the operator's policy. A rule that cannot be parsed is an error.
func New(settings config.Permissions, opts Options) (*Policy, error) {
	if _, err := ParseMode(settings.DefaultMode); err != nil {
		return nil, fmt.Errorf("permissions.defaultMode: %w", err)
	}
	if settings.DisableBypassPermissionsMode == "disable" && opts.Mode == tool.ModeBypass {
		return nil, errors.New("the bypassPermissions mode is forbidden by permissions.disableBypassPermissionsMode")
	}
	opts.Protected, opts.Private = bothForms(opts.Protected), bothForms(opts.Private)
	if opts.Workspace != "" {
		opts.Workspace = resolveFromCwd(opts.Workspace)
	}
	return (&Policy{opts: opts}).With(Layer{
		Deny: settings.Deny, Ask: settings.Ask, Allow: settings.Allow, Directories: settings.AdditionalDirectories, ByOperator: true,
	})
}

// With returns the policy with a layer added. Layers stack: a sub-agent's
// policy is its parent's with its own layer.
func (p *Policy) With(layer Layer) (*Policy, error) {
	added := len(layer.Deny) + len(layer.Ask) + len(layer.Allow) + len(layer.Only)
	if added == 0 && !layer.ByOperator {
		return p, nil
	}
	if added+len(p.deny)+len(p.ask)+len(p.allow) > MaxRules {
		return nil, fmt.Errorf("more than the limit of %d permission rules", MaxRules)
	}
	deny, errDeny := parseRules("deny", layer.Deny)
	ask, errAsk := parseRules("ask", layer.Ask)
	allow, errAllow := parseRules("allow", layer.Allow)
	only, errOnly := parseRules("tool limit", layer.Only)
	if err := errors.Join(errDeny, errAsk, errAllow, errOnly); err != nil {
		return nil, err
	}
	next := *p
	next.deny, next.ask, next.allow = slices.Concat(p.deny, deny), slices.Concat(p.ask, ask), slices.Concat(p.allow, allow)
	next.hiding = slices.Concat(p.hiding, slices.DeleteFunc(deny, func(r *Rule) bool { return !r.whole }))
	if len(only) > 0 {
		next.only = append(slices.Clip(p.only), only)
	}
	if layer.ByOperator {
		next.granted = slices.Concat(p.granted, allow)
		return &next, next.entitle(layer)
	}
	return &next, nil
}

func (p *Policy) entitle(layer Layer) error {
	p.unsandboxed, p.escalates = p.unsandboxed || layer.Unsandboxed, p.escalates || layer.Escalates
	if layer.LimitsSources {
		p.limitsSources, p.sources = true, layer.Sources
	}
	for _, dir := range layer.Directories {
		if strings.TrimSpace(dir) == "" {
			return errors.New("permissions.additionalDirectories has an empty entry")
		}
		// A relative folder is resolved now, so that no session can redirect it with a link.
		if dir = (tool.Session{Dir: p.opts.Workspace}).Abs(dir); filepath.IsAbs(dir) {
			dir = resolveFromCwd(dir)
		}
		p.extraDirs = append(slices.Clip(p.extraDirs), dir)
	}
	return nil
}

func parseRules(list string, texts []string) ([]*Rule, error) {
	var errs []error
	rules := make([]*Rule, 0, len(texts))
	for _, text := range texts {
		rule, err := ParseRule(text)
		if err == nil && list == "allow" {
			err = rule.checkAllow()
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s %w", list, err))
			continue
		}
		rules = append(rules, rule)
	}
	return rules, errors.Join(errs...)
}

// Hides reports whether every call of the tool is denied, so that it belongs
// in no list and no search.
func (p *Policy) Hides(spec *tool.Spec) bool {
	return slices.ContainsFunc(p.hiding, func(r *Rule) bool { return r.covers(spec, true) }) || p.leavesOut(spec)
}

// HidesSource reports whether the upstream of this name does not exist for the caller.
func (p *Policy) HidesSource(name string) bool {
	return p.limitsSources && !slices.Contains(p.sources, name)
}

func (p *Policy) leavesOut(spec *tool.Spec) bool {
	if spec.Origin.IsUpstream() && p.HidesSource(spec.Origin.Source) {
		return true
	}
	for _, list := range p.only {
		if !slices.ContainsFunc(list, func(r *Rule) bool { return r.names(spec, false) }) {
			return true
		}
	}
	return false
}

// Restrictions lists what a program that runs for a session, outside any call, must be kept from.
func (p *Policy) Restrictions(session tool.Key, workspace string) tool.Restrictions {
	return (&scope{Policy: p, session: session, workspace: workspace}).Restrictions()
}

// DeniesWrite reports whether a path, which has no links, is closed to a session's edits in every mode.
func (p *Policy) DeniesWrite(session tool.Key, workspace, path string) bool {
	s := &scope{Policy: p, session: session, workspace: workspace}
	t := target{given: path, resolved: path, write: true}
	return s.private(path) || session.Owner != "" && s.operatorsFile(path) ||
		slices.ContainsFunc(p.deny, func(r *Rule) bool { return r.path != nil && s.holdsBack(r, t) })
}
