package session

import (
	"cmp"
	"context"
	"slices"

	"github.com/toolyard/toolyard/internal/catalog"
	"github.com/toolyard/toolyard/internal/guard/hook"
	"github.com/toolyard/toolyard/internal/guard/permission"
	"github.com/toolyard/toolyard/internal/tool"
)

// MaxDepth is how many ancestors a session may have.
const MaxDepth = 3

// Spec describes a session to make. Its zero value asks for the defaults.
type Spec struct {
	// Workspace is a folder under the caller's or the parent's.
	Workspace   string
	Parent      string
	Mode        tool.Mode
	Limits      Limits
	ClientTools []ClientTool
	// Deferral is nil for the operator's, or the parent's.
	Deferral      *catalog.Deferral
	ContextWindow int
	// Original is the session whose mode and limits a branch begins with. Mode can then only narrow.
	Original *Session
	// These are set by the server for a sub-agent, and HookSets for a branch too.
	AgentType, AgentPrompt, Dir string
	HookSets                    []string
}

// Create makes a session under a new id.
func (m *Manager) Create(ctx context.Context, caller Caller, spec Spec) (*Session, error) {
	return m.create(ctx, caller, NewID(mintedPrefix), spec)
}

func (m *Manager) create(ctx context.Context, caller Caller, id string, spec Spec) (*Session, error) {
	r := &Record{Key: tool.Key{Owner: caller.Name, ID: id}, Service: caller.Service, Parent: spec.Parent}
	r.Settings = Settings{AgentType: spec.AgentType, AgentPrompt: spec.AgentPrompt, HookSets: spec.HookSets}
	if o := spec.Original; o != nil {
		if o.Parent != "" || spec.Parent != "" {
			return nil, ErrInvalid.Withf("neither a branch nor its original can have a parent session")
		}
		r.Settings.Mode, r.Settings.Planning, r.Settings.PlanApproved = o.Settings.Mode, o.Settings.Planning, o.Settings.PlanApproved
		r.Settings.Limits = slices.Clone(o.Settings.Limits)
		if !permission.Narrower(spec.Mode, o.Mode) {
			spec.Mode = ""
		}
	}
	defaults, err := m.Get(ctx, tool.Key{Owner: caller.Name})
	if err != nil {
		return nil, err
	}
	parent, err := m.inherit(ctx, r)
	if err != nil {
		return nil, err
	}
	if err := m.apply(&r.Settings, ceiling(parent, defaults.Grant), Change{Mode: spec.Mode, Limits: spec.Limits, ClientTools: spec.ClientTools}); err != nil {
		return nil, err
	}
	s, err := m.resolve(r, parent, defaults.Grant)
	if err != nil {
		return nil, err
	}
	if r.Settings.Workspace, err = cmp.Or(parent, defaults).workspaceBelow(spec.Workspace); err != nil {
		return nil, err
	}
	r.Settings.Folder = folderID(r.Settings.Workspace)
	if parent != nil && r.Settings.Workspace == parent.Settings.Workspace {
		r.Settings.Dir = cmp.Or(spec.Dir, parent.Settings.Dir)
	}
	switch {
	case spec.Deferral != nil:
		r.Settings.Defers = spec.Deferral.Defers(s.filter, s.Owner, spec.ContextWindow)
	case parent != nil:
		r.Settings.Defers = parent.Settings.Defers && catalog.Deferral{}.Defers(s.filter, s.Owner, 0)
	default:
		r.Settings.Defers = m.opts.Deferral.Defers(s.filter, s.Owner, spec.ContextWindow)
	}
	if r.Settings.Defers {
		r.Settings.AlwaysLoaded = s.filter.View(s.Owner).AlwaysLoaded()
	}
	var started hook.Outcome
	if parent == nil {
		started = s.RunHooks(ctx, hook.Input{Event: hook.SessionStart, Source: "startup"})
		r.Settings.Env = started.Env
	}
	if err := m.opts.Store.Create(ctx, r); err != nil {
		return nil, err
	}
	return s, m.postOutcome(ctx, r.Ref, started)
}

// inherit ties a record to its parent, if it names one.
func (m *Manager) inherit(ctx context.Context, r *Record) (*Session, error) {
	if r.Parent == "" {
		return nil, nil
	}
	parent, err := m.Get(ctx, r.ParentKey())
	if err != nil {
		return nil, err
	}
	if parent.Depth() >= MaxDepth {
		return nil, ErrInvalid.Withf("sessions nest at most %d deep", MaxDepth)
	}
	r.ParentRef, r.Service, r.Settings.Env = parent.Ref, parent.Service, parent.Settings.Env
	return parent, nil
}
