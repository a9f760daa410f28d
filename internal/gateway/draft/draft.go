// Package draft carries text from models to the followers in this process, as it
// is written and without a database.
//
// A writer only appends and signals. Each follower takes snapshots and sends
// what it has not sent yet, so a slow one gets longer pieces and holds nobody up.
package draft

import (
	"slices"
	"strings"
	"sync"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
)

// Hub holds the open drafts of every conversation. The zero value is ready.
type Hub struct {
	mu     sync.Mutex
	boards map[string]*Board
}

// Board holds one conversation's open drafts.
type Board struct {
	hub          *Hub
	conversation string
	users        int // guarded by the hub

	mu       sync.Mutex
	open     []*entry
	watchers map[chan struct{}]struct{}
}

type entry struct {
	label Label
	text  strings.Builder
}

// Label says whose a draft is.
type Label struct {
	ID, MessageID, ParentCallID string
	Thinking                    bool
}

// Open returns a conversation's board. Close it when done.
func (h *Hub) Open(conversation string) *Board {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.boards == nil {
		h.boards = map[string]*Board{}
	}
	b := h.boards[conversation]
	if b == nil {
		b = &Board{hub: h, conversation: conversation, watchers: map[chan struct{}]struct{}{}}
		h.boards[conversation] = b
	}
	b.users++
	return b
}

// Close undoes one [Hub.Open].
func (b *Board) Close() {
	b.hub.mu.Lock()
	defer b.hub.mu.Unlock()
	if b.users--; b.users == 0 {
		delete(b.hub.boards, b.conversation)
	}
}

// Append adds to a draft, which is opened if it is new.
func (b *Board) Append(label Label, text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.IndexFunc(b.open, func(e *entry) bool { return e.label.ID == label.ID })
	if i < 0 {
		i, b.open = len(b.open), append(b.open, &entry{label: label})
	}
	b.open[i].text.WriteString(text)
	b.signal()
}

// Clear removes a message's drafts. Store their entries first, if they are to be kept.
func (b *Board) Clear(messageID string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.open = slices.DeleteFunc(b.open, func(e *entry) bool { return e.label.MessageID == messageID })
	b.signal()
}

// Snapshot returns the open drafts, each with its whole text.
func (b *Board) Snapshot() []*pb.Draft {
	b.mu.Lock()
	defer b.mu.Unlock()
	drafts := make([]*pb.Draft, len(b.open))
	for i, e := range b.open {
		drafts[i] = &pb.Draft{
			DraftId: e.label.ID, MessageId: e.label.MessageID, ParentCallId: e.label.ParentCallID, Thinking: e.label.Thinking, Text: e.text.String(),
		}
	}
	return drafts
}

// Watch signals after any change. Signals are merged.
func (b *Board) Watch() (signal <-chan struct{}, stop func()) {
	c := make(chan struct{}, 1)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.watchers[c] = struct{}{}
	return c, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.watchers, c)
	}
}

func (b *Board) signal() {
	for c := range b.watchers {
		select {
		case c <- struct{}{}:
		default:
		}
	}
}
