package hook

import (
	"fmt"
	"maps"
	"slices"

	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/config/frontmatter"
)

// Set is hooks that are ready to run: those of the settings, or those that one
// of the operator's skill or agent files carries.
type Set struct {
	handlers map[Event][]*handler
}

// Empty reports whether the set is nil or has no hooks.
func (s *Set) Empty() bool { return s == nil || len(s.handlers) == 0 }

// FromFile makes a set of the hooks in a skill or agent file, whose commands
// also get the KEY=value pairs of env. Hooks are programs, so they count only in
// a trusted file: one that the operator has named.
func (r *Runner) FromFile(file frontmatter.File, trusted bool, env ...string) (*Set, error) {
	if r == nil {
		return nil, nil
	}
	if !trusted {
		if file.Has("hooks") {
			file.Warnf("its hooks count only in a folder named by --skills or --agents")
		}
		return nil, nil
	}
	hooks, warnings, err := file.Hooks()
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		file.Warnf("%s", warning)
	}
	hooks.SetPluginRoot(file.Path)
	return r.compile(hooks, env)
}

func (r *Runner) compile(hooks config.Hooks, env []string) (*Set, error) {
	set := &Set{handlers: map[Event][]*handler{}}
	for _, event := range slices.Sorted(maps.Keys(hooks)) {
		for i, group := range hooks[event] {
			for j, settings := range group.Hooks {
				h, err := r.newHandler(Event(event), group.Matcher, settings)
				if err != nil {
					return nil, fmt.Errorf("hooks.%s[%d].hooks[%d]: %w", event, i, j, err)
				}
				// Only a skill's hooks have variables of their own, and only there does Claude Code honour "once".
				h.env, h.once = env, settings.Once && len(env) > 0
				set.handlers[Event(event)] = append(set.handlers[Event(event)], h)
			}
		}
	}
	return set, nil
}

// AddSource adds a way to find the sets that sessions name. find returns nil
// for a name that it does not know. Sources are added before the first event.
func (r *Runner) AddSource(find func(name string) *Set) {
	if r != nil {
		r.sources = append(r.sources, find)
	}
}

// handlersFor lists an event's handlers: the settings', then those of the named sets.
func (r *Runner) handlersFor(event Event, sets []string) []*handler {
	if r == nil {
		return nil
	}
	handlers := slices.Clip(r.settings.handlers[event])
	for _, name := range sets {
		if set := r.find(name); set != nil && !r.settingsOnly {
			handlers = append(handlers, set.handlers[event]...)
		}
	}
	return handlers
}

// find falls back on the set that a name had last, so that a file which is
// broken or half saved does not leave its sessions unguarded.
func (r *Runner) find(name string) *Set {
	var set *Set
	for i := 0; set == nil && i < len(r.sources); i++ {
		set = r.sources[i](name)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if set != nil {
		r.lastFound[name] = set
	}
	return r.lastFound[name]
}
