package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/toolyard/toolyard/internal/catalog"
	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/source"
)

const (
	// seekEvery is how often a caller who lacked credentials is looked at again, when they use the catalog.
	seekEvery = 2 * time.Second
	// localCaller is what ${caller} stands for without authentication.
	localCaller = "local"
)

// instanceFor returns the instance that serves a caller, with their secrets and groups as they are now.
// After an error, which is [source.ErrNotSent], it still returns one to word that error.
func (u *upstream) instanceFor(ctx context.Context, owner string) (*instance, error) {
	if !u.perCaller {
		return u.common, nil
	}
	var secrets map[string]string
	var groups, values, missing []string
	var err error
	if len(u.secretNames) > 0 {
		secrets, err = u.manager.opts.Vault.Secrets(ctx, owner, u.secretNames...)
	}
	if err == nil && u.endpoint.Command != "" {
		groups, err = u.manager.opts.Groups(ctx, owner)
	}
	if err != nil {
		return u.common, fmt.Errorf("%w: %w", source.ErrNotSent, err)
	}
	for _, name := range u.secretNames {
		if values = append(values, secrets[name]); secrets[name] == "" {
			missing = append(missing, name)
		}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	in := u.callers[owner]
	if in == nil || in.replaced || !slices.Equal(in.values, values) || !slices.Equal(in.groups, groups) {
		if in, err = u.replaceInstance(owner, secrets, values, missing); err != nil {
			return u.common, fmt.Errorf("%w: %w", source.ErrNotSent, err)
		}
		in.groups = groups
	}
	if in.entry.Disabled {
		return in, fmt.Errorf("%w: %s", source.ErrNotSent, in.lastError)
	}
	return in, nil
}

// replaceInstance makes a caller's instance, which is disabled if their secrets will not do. The caller holds the lock.
func (u *upstream) replaceInstance(owner string, secrets map[string]string, values, missing []string) (*instance, error) {
	if u.ctx.Err() != nil {
		return nil, errors.New("it has been stopped or reconfigured")
	}
	home, err := u.manager.opts.Home(owner)
	if err != nil {
		return nil, err
	}
	entry := u.entry.For(config.Person{Name: cmp.Or(owner, localCaller), Workspace: home, Secrets: secrets})
	if len(missing) > 0 {
		entry.Problem = fmt.Sprintf("it needs the user's own secret %s, which they can set with `toolyard secret set %s` or on the Credentials page", strings.Join(missing, " and "), missing[0])
	}
	entry.Disabled = entry.Problem != ""
	in, old := newInstance(u, owner, entry, values), u.callers[owner]
	u.callers[owner] = in
	if old == nil {
		in.recall()
	} else if in.offer, old.replaced = old.offer, true; old.calls == 0 {
		old.stop()
	}
	if entry.Disabled {
		in.state, in.lastError = failedState, in.redact(entry.Problem)
	} else {
		u.instances.Go(in.run)
	}
	in.touch()
	return in, nil
}

// recentOverlay is what a caller was last found to see.
type recentOverlay struct {
	overlay    *catalog.Overlay
	generation int64
	// until is set if the caller lacks a source, which they may since have mended on another replica.
	until time.Time
}

// overlayOf returns how a caller's tools differ from everyone's, or nil. Callers with the same differences get the same value.
func (m *Manager) overlayOf(owner string) *catalog.Overlay {
	// Where callers are identified, a look without a name is the server's own, and must start no instance.
	if owner == "" && m.opts.KeepApart || !slices.ContainsFunc(m.all(), func(u *upstream) bool { return u.perCaller }) {
		return nil
	}
	generation, changes := m.generation.Load(), m.callerChanges.Load()
	if r, ok := m.overlays.Get(owner); ok && r.generation == generation && (r.until.IsZero() || time.Now().Before(r.until)) {
		return r.overlay
	}
	var overlay catalog.Overlay
	var key strings.Builder
	recent := recentOverlay{generation: generation}
	for _, u := range m.all() {
		if u.perCaller && !u.addTo(&overlay, &key, owner) {
			recent.until = time.Now().Add(seekEvery / 20)
		}
	}
	if len(overlay.Replaces) > 0 {
		if recent.overlay, _, _ = m.alike.PeekOrAdd(key.String(), &overlay); recent.overlay == nil {
			recent.overlay = &overlay
		}
	}
	if m.overlays.Add(owner, recent); m.callerChanges.Load() != changes {
		m.overlays.Remove(owner) // it may be out of date already
	}
	return recent.overlay
}

func (m *Manager) forgetOverlay(owner string) {
	m.callerChanges.Add(1)
	m.overlays.Remove(owner)
}

// addTo adds how the caller's tools of this source differ, and something that tells that
// difference from any other. It reports whether the caller's tools are known.
func (u *upstream) addTo(overlay *catalog.Overlay, key *strings.Builder, owner string) (known bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	in, common := u.callers[owner], u.common
	if in != nil && in.replaced && in.offer == nil {
		in = nil // how it fared with the old credentials says nothing
	}
	unknown := common.offer == nil && (in == nil || in.offer == nil)
	switch {
	case unknown && common.attempts > 0 && time.Since(u.sought[owner]) > seekGap(in):
		u.sought[owner] = time.Now()
		go u.seek(owner, true)
	case u.callers[owner] == nil && u.remembers(owner):
		go u.seek(owner, false)
		return false
	}
	switch {
	case in != nil && in.offer != nil && in.offer != common.offer:
		overlay.Tools = append(overlay.Tools, in.offer.tools...)
		fmt.Fprintln(key, in.offer.id)
	case !unknown:
		return true
	case in != nil && in.state == needsLoginState && in.signsInByLink():
		overlay.Tools = append(overlay.Tools, u.signInTool())
		fmt.Fprintf(key, "%p\n", u)
	case common.attempts == 0:
		return false
	default:
		absent := cmp.Or(in, &instance{up: u, state: idleState}).absence()
		overlay.Absent = append(overlay.Absent, absent)
		fmt.Fprintln(key, absent)
	}
	overlay.Replaces = append(overlay.Replaces, u.name)
	return !unknown
}

func (u *upstream) remembers(owner string) bool {
	_, err := os.Stat(u.listFile(owner, false).Path)
	return err == nil
}

// seekGap keeps a caller's searches from starting a broken program again and again.
func seekGap(in *instance) time.Duration {
	if in != nil && in.state == failedState && !in.entry.Disabled {
		return longestBackoff
	}
	return seekEvery
}

// seek learns a caller's own tools: from the data folder, or else by connecting.
func (u *upstream) seek(owner string, connect bool) {
	in, err := u.instanceFor(u.ctx, owner)
	if err == nil && connect {
		_ = in.use(u.ctx, func(source.Conn) error { return nil }) // a failure is in the instance's state
	}
}
