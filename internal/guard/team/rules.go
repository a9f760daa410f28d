package team

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/guard/audit"
	"github.com/toolyard/toolyard/internal/guard/hook"
	"github.com/toolyard/toolyard/internal/guard/permission"
	"github.com/toolyard/toolyard/internal/tool"
)

// cachedGrants is how many different sets of groups keep their grant.
const cachedGrants = 4096

// Rules are the operator's settings and groups at one moment. They never change.
type Rules struct {
	Settings config.Settings
	// Warnings name what the files hold that is not supported.
	Warnings []string
	// Default is the grant of a caller who is in no group.
	Default *Grant

	groups map[string]config.Group
	// members lists each caller's groups, and under "*" everyone's.
	members map[string][]string
	grants  *lru.Cache[string, *Grant]
}

// ConfineAlike reports whether two sets of rules deny the same, and open the same folders, to each group.
func (r *Rules) ConfineAlike(other *Rules) bool {
	ours, theirs := r.Settings.Permissions, other.Settings.Permissions
	return slices.Equal(ours.Deny, theirs.Deny) && slices.Equal(ours.AdditionalDirectories, theirs.AdditionalDirectories) && maps.EqualFunc(r.groups, other.groups, func(a, b config.Group) bool {
		return slices.Equal(a.Permissions.Deny, b.Permissions.Deny) && slices.Equal(a.Permissions.Directories, b.Permissions.Directories)
	})
}

// Grant is what the members of some groups may do. Callers with the same groups share one. It never changes.
type Grant struct {
	Groups []string
	Policy *permission.Policy
	Hooks  *hook.Runner
	// Env is what the settings give commands. A model reads what those print, so secrets are left out.
	Env []string
	// SkillOverrides and NoSkillCommands are the settings' limits on skills.
	SkillOverrides  map[string]string
	NoSkillCommands bool
	// Mode is that of a new session, and WidestMode the widest that one may ask for.
	Mode, WidestMode tool.Mode
	// Approvers are the callers and groups who decide what the members' own approval cannot.
	Approvers []string
	Quotas    config.Quotas
}

// NewRules checks the settings and every group. The hooks share the connections and limits of base.
func NewRules(settings config.Settings, groups []config.Group, opts permission.Options, base *hook.Runner) (*Rules, error) {
	policy, err := permission.New(settings.Permissions, opts)
	if err != nil {
		return nil, err
	}
	hooks, err := base.With(settings)
	if err != nil {
		return nil, err
	}
	env := slices.DeleteFunc(settings.Environment(), func(pair string) bool { return audit.Redact(pair) != pair })
	r := &Rules{
		Settings: settings, Default: &Grant{Policy: policy, Hooks: hooks, Mode: opts.Mode, WidestMode: opts.Mode, Env: env},
		groups: map[string]config.Group{}, members: map[string][]string{},
	}
	r.Default.SkillOverrides = settings.SkillOverrides
	r.Default.NoSkillCommands = settings.DisableSkillCommands != nil && *settings.DisableSkillCommands
	r.grants, _ = lru.New[string, *Grant](cachedGrants) // it fails only for a size below 1
	for _, group := range groups {
		r.groups[group.Name] = group
		for _, member := range group.Members {
			r.members[member] = append(r.members[member], group.Name)
		}
		if _, err := r.join([]string{group.Name}); err != nil {
			return nil, fmt.Errorf("groups.%s: %w", group.Name, err)
		}
	}
	return r, nil
}

func (r *Rules) grantOf(caller string, claimed []string) (*Grant, error) {
	names := slices.Concat(r.members["*"], r.members[caller], claimed)
	if len(names) == 0 {
		return r.Default, nil
	}
	slices.Sort(names)
	names = slices.Compact(names)
	key := strings.Join(names, "\n")
	grant, ok := r.grants.Get(key)
	if !ok {
		var err error
		if grant, err = r.join(names); err != nil {
			return nil, err
		}
		r.grants.Add(key, grant)
	}
	return grant, nil
}

// join adds groups up. All of their rules hold, so a deny in one beats an allow in
// another. Of sources, modes and quotas, the most generous that is set counts.
func (r *Rules) join(names []string) (*Grant, error) {
	g := *r.Default
	g.Groups, g.WidestMode = names, ""
	layer := permission.Layer{ByOperator: true}
	for _, name := range names {
		group := r.groups[name]
		rules := group.Permissions
		layer.Allow, layer.Ask, layer.Deny = append(layer.Allow, rules.Allow...), append(layer.Ask, rules.Ask...), append(layer.Deny, rules.Deny...)
		layer.Directories = append(layer.Directories, rules.Directories...)
		layer.Unsandboxed = layer.Unsandboxed || group.Unsandboxed
		if group.Sources != nil {
			layer.LimitsSources, layer.Sources = true, append(layer.Sources, *group.Sources...)
		}
		if err := g.widen(group.Mode, r.Settings.Permissions); err != nil {
			return nil, err
		}
		g.Approvers = append(g.Approvers, group.Approvers...)
		raise(&g.Quotas, group.Quotas)
	}
	if g.WidestMode = cmp.Or(g.WidestMode, g.Mode); permission.Narrower(g.WidestMode, g.Mode) {
		g.Mode = g.WidestMode
	}
	layer.Escalates = len(g.Approvers) > 0
	var err error
	g.Policy, err = g.Policy.With(layer)
	return &g, err
}

func (g *Grant) widen(name string, settings config.Permissions) error {
	if name == "" {
		return nil
	}
	mode, err := permission.ParseMode(name)
	if mode == tool.ModeBypass && settings.DisableBypassPermissionsMode == "disable" {
		return errors.New("the bypassPermissions mode is forbidden by permissions.disableBypassPermissionsMode")
	}
	if g.WidestMode == "" || permission.Narrower(g.WidestMode, mode) {
		g.WidestMode = mode
	}
	return err
}

func raise(sum *config.Quotas, more config.Quotas) {
	larger := func(a, b *config.Amount) *config.Amount {
		if a == nil || b != nil && *b > *a {
			return b
		}
		return a
	}
	sum.CallsPerDay, sum.Shells = larger(sum.CallsPerDay, more.CallsPerDay), larger(sum.Shells, more.Shells)
	sum.StoredBytes, sum.TokensPerDay = larger(sum.StoredBytes, more.StoredBytes), larger(sum.TokensPerDay, more.TokensPerDay)
	for pattern, limit := range more.ToolCallsPerDay {
		if sum.ToolCallsPerDay == nil {
			sum.ToolCallsPerDay = map[string]config.Amount{}
		}
		sum.ToolCallsPerDay[pattern] = max(sum.ToolCallsPerDay[pattern], limit)
	}
}
