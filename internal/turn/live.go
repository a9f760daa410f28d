package turn

import (
	"context"
	"maps"
	"sync"

	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/tool"
)

// live is what this replica holds of a session while it works on it.
type live struct {
	ref   session.Ref
	users int // guarded by Runner.mu

	// admitting makes looking an id up and claiming it one step.
	admitting sync.Mutex
	// committing keeps an older value of the state from being stored over a newer one.
	committing sync.Mutex

	mu   sync.Mutex
	runs map[string]*run
	turn *run
	// claims are the calls of those runs, which the store may not know yet.
	claims map[string]session.Call
	// unsaved is state that is set but not yet stored.
	unsaved map[string]*[]byte
}

// acquire returns the session's live part. It must be matched by release.
func (r *Runner) acquire(ref session.Ref) *live {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.live[ref]
	if l == nil {
		l = &live{ref: ref, runs: map[string]*run{}, claims: map[string]session.Call{}, unsaved: map[string]*[]byte{}}
		r.live[ref] = l
	}
	l.users++
	return l
}

func (r *Runner) release(l *live) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if l.users--; l.users == 0 {
		delete(r.live, l.ref)
	}
}

func (l *live) run(id string) *run {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.runs[id]
}

func (l *live) activeTurn() *run {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.turn
}

func (l *live) register(u *run) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.runs[u.id] = u
	if u.turnID != "" {
		l.turn = u
	}
	for _, claim := range u.claims {
		l.claims[claim.ID] = claim
	}
}

func (l *live) unregister(u *run) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.runs, u.id)
	if l.turn == u {
		l.turn = nil
	}
	for _, claim := range u.claims {
		delete(l.claims, claim.ID)
	}
}

func (l *live) claim(id string) (session.Call, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	claim, ok := l.claims[id]
	return claim, ok
}

// commit stores a batch together with the current values of the named state.
func (l *live) commit(ctx context.Context, log session.Log, b session.Batch, names []string) (int64, error) {
	if len(names) == 0 {
		return log.Commit(ctx, l.ref, &b)
	}
	l.committing.Lock()
	defer l.committing.Unlock()
	taken, state := make(map[string]*[]byte, len(names)), make(map[string][]byte, len(names)+len(b.State))
	maps.Copy(state, b.State)
	l.mu.Lock()
	for _, name := range names {
		if value := l.unsaved[name]; value != nil {
			taken[name], state[name] = value, *value
		}
	}
	l.mu.Unlock()
	b.State = state
	last, err := log.Commit(ctx, l.ref, &b)
	if err == nil {
		l.mu.Lock()
		maps.DeleteFunc(l.unsaved, func(name string, value *[]byte) bool { return taken[name] == value })
		l.mu.Unlock()
	}
	return last, err
}

// state is the [tool.State] of a stored session.
type state struct {
	runner *Runner
	live   *live
	key    tool.Key
	// changed hears of each name that is set, to store it with the next batch.
	changed func(name string)
}

func (s state) Get(ctx context.Context, name string) ([]byte, error) {
	if value, ok := s.unsaved(name); ok {
		return value, nil
	}
	return s.runner.Store.Value(ctx, s.live.ref, name)
}

func (s state) unsaved(name string) ([]byte, bool) {
	s.live.mu.Lock()
	defer s.live.mu.Unlock()
	if value := s.live.unsaved[name]; value != nil {
		return *value, true
	}
	return nil, false
}

func (s state) Set(name string, value []byte) {
	s.live.mu.Lock()
	s.live.unsaved[name] = &value
	s.live.mu.Unlock()
	s.changed(name)
}

func (s state) Chdir(ctx context.Context, dir string) error {
	_, err := s.runner.Sessions.Edit(context.WithoutCancel(ctx), s.key, func(settings *session.Settings) error {
		settings.Dir = dir
		return nil
	})
	return err
}

// noState is the [tool.State] of a call without a session.
type noState struct{}

func (noState) Get(context.Context, string) ([]byte, error) { return nil, nil }
func (noState) Set(string, []byte)                          {}
func (noState) Chdir(context.Context, string) error         { return nil }
