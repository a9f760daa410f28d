package draft

import (
	"maps"
	"slices"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
)

// Tracker knows what one follower has been sent. In each round take a snapshot,
// then pass the new entries to [Tracker.Saw], then the snapshot to [Tracker.News].
type Tracker struct {
	sent map[string]*pb.Draft
	// replaced holds the round in which a draft's entry was seen. The draft may
	// linger on its board a moment longer, and must not come back.
	replaced map[string]int
	round    int
}

// NewTracker returns the tracker of a follower that has no drafts.
func NewTracker() *Tracker { return &Tracker{sent: map[string]*pb.Draft{}, replaced: map[string]int{}} }

// Saw notes an entry that was sent.
func (t *Tracker) Saw(entry *pb.Entry) {
	if id := entry.GetText().GetDraftId() + entry.GetThinking().GetDraftId(); id != "" {
		t.replaced[id] = t.round
		delete(t.sent, id)
	}
}

// Discard returns the discards of a message's drafts that no entry replaced, to send before its run's end.
func (t *Tracker) Discard(messageID string, snapshot []*pb.Draft) []*pb.Draft {
	for _, d := range snapshot {
		if d.MessageId == messageID {
			t.replaced[d.DraftId] = t.round
		}
	}
	return t.discard(func(d *pb.Draft) bool { return d.MessageId == messageID })
}

func (t *Tracker) discard(gone func(*pb.Draft) bool) (news []*pb.Draft) {
	for id, d := range t.sent {
		if gone(d) {
			news = append(news, &pb.Draft{DraftId: id, MessageId: d.MessageId, ParentCallId: d.ParentCallId, Thinking: d.Thinking, Discarded: true})
			delete(t.sent, id)
		}
	}
	return news
}

// News returns what brings the follower up to a snapshot.
func (t *Tracker) News(snapshot []*pb.Draft) []*pb.Draft {
	gone := func(id string) bool {
		return !slices.ContainsFunc(snapshot, func(d *pb.Draft) bool { return d.DraftId == id })
	}
	news := t.discard(func(d *pb.Draft) bool { return gone(d.DraftId) })
	for _, d := range snapshot {
		had := len(t.sent[d.DraftId].GetText())
		if _, replaced := t.replaced[d.DraftId]; !replaced && len(d.Text) > had {
			news = append(news, &pb.Draft{DraftId: d.DraftId, MessageId: d.MessageId, ParentCallId: d.ParentCallId, Thinking: d.Thinking, Text: d.Text[had:]})
			t.sent[d.DraftId] = d
		}
	}
	maps.DeleteFunc(t.replaced, func(id string, round int) bool { return round < t.round && gone(id) })
	t.round++
	return news
}
