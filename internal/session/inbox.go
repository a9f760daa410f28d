package session

import (
	"context"
	"strings"

	"github.com/toolyard/toolyard/internal/hook"
)

// A session's inbox is the part of its state that waits for its next turn,
// which delivers it in order of name.
const (
	// InboxPrefix starts the name of every note.
	InboxPrefix = "inbox/"
	// NoticePrefix starts the name of a note for the person; the others are for the model.
	NoticePrefix = InboxPrefix + "notice/"
)

// Post leaves a note for the model. A second note of the same name replaces the first.
func Post(ctx context.Context, log Log, ref Ref, name, text string) error {
	_, err := log.Commit(ctx, ref, &Batch{State: map[string][]byte{InboxPrefix + name: []byte(text)}})
	return err
}

func (m *Manager) postOutcome(ctx context.Context, ref Ref, outcome hook.Outcome) error {
	notes := map[string][]byte{}
	if len(outcome.Context) > 0 {
		notes[NewID(InboxPrefix+"hook/")] = []byte(strings.Join(outcome.Context, "\n\n"))
	}
	for _, notice := range outcome.Notices {
		notes[NewID(NoticePrefix)] = []byte(notice)
	}
	if len(notes) == 0 {
		return nil
	}
	_, err := m.opts.Store.Commit(ctx, ref, &Batch{State: notes})
	return err
}
