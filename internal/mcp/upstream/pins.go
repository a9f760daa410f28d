package upstream

import (
	"errors"
	"fmt"
	"slices"

	udiff "github.com/aymanbagabas/go-udiff"

	"github.com/toolyard/toolyard/internal/mcp/definition"
	"github.com/toolyard/toolyard/internal/mcp/state"
)

// ErrNotHeld means that no tool with that definition waits for approval.
var ErrNotHeld = errors.New("it is not held back, or has changed again since it was shown")

// pins are the approved definitions, by name. Those of tools that have gone
// stay, so that a tool cannot change by leaving and coming back.
type pins map[string]definition.Tool

// Held is a tool that waits for approval.
type Held struct {
	Server string
	// Approved is nil for a new tool.
	Approved *definition.Tool
	Offered  definition.Tool
}

// Diff shows the change as a unified diff.
func (h Held) Diff() string {
	before := ""
	if h.Approved != nil {
		before = h.Approved.Canonical()
	}
	return udiff.Unified("approved", "offered", before, h.Offered.Canonical())
}

func (s *server) pinFile() state.File[pins] {
	return state.For[pins](s.manager.opts.DataDir, "pins", s.name)
}

// approved returns the tools that may be used, and holds the others back. A
// server's first list is approved as it is. The caller holds the lock.
func (s *server) approved(tools []definition.Tool) []definition.Tool {
	if s.held = nil; !s.manager.opts.Pin || len(s.list.Tools) == 0 {
		return tools
	}
	pinned, err := s.pinFile().Load()
	if err == nil && pinned == nil {
		pinned = &pins{}
		for _, t := range s.list.Tools {
			(*pinned)[t.Name] = t
		}
		err = s.pinFile().Save(pinned)
	}
	if err != nil {
		s.warnings = append(s.warnings, "all tools are held back, because their pins cannot be read or written: "+err.Error())
		return nil
	}
	return slices.DeleteFunc(tools, func(t definition.Tool) bool {
		held, what := Held{Server: s.name, Offered: t}, "is new"
		if pin, known := (*pinned)[t.Name]; known {
			if pin.Equal(t) || pin.Digest() == t.Digest() {
				return false
			}
			held.Approved, what = &pin, "has changed"
		}
		s.held = append(s.held, held)
		s.warnings = append(s.warnings, fmt.Sprintf("%.100q %s, and is held back until `toolyard mcp approve`", t.Name, what))
		return true
	})
}

// Held returns the tools that wait for approval.
func (m *Manager) Held() (held []Held) {
	for _, s := range m.all() {
		s.mu.Lock()
		held = append(held, s.held...)
		s.mu.Unlock()
	}
	return held
}

// Approve accepts held tools of a server, given each one's name and the digest
// of the definition that was shown. They are in the catalog when it returns.
func (m *Manager) Approve(server string, digests map[string]string) error {
	m.mu.Lock()
	s := m.servers[server]
	m.mu.Unlock()
	if s == nil {
		return fmt.Errorf("%.100q: %w", server, ErrNotHeld)
	}
	defer m.publish()
	s.mu.Lock()
	defer s.mu.Unlock()
	pinned, err := s.pinFile().Load()
	if err != nil {
		return err
	}
	for name, digest := range digests {
		i := slices.IndexFunc(s.held, func(h Held) bool { return h.Offered.Name == name && h.Offered.Digest() == digest })
		if i < 0 || pinned == nil {
			return fmt.Errorf("%.100q: %w", name, ErrNotHeld)
		}
		(*pinned)[name] = s.held[i].Offered
	}
	if pinned == nil {
		return nil
	}
	defer s.rebuild()
	return s.pinFile().Save(pinned)
}
