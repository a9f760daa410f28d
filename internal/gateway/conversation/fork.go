package conversation

import (
	"cmp"
	"context"
	"maps"
	"slices"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/llm"
	"github.com/toolyard/toolyard/internal/gateway/store"
)

const forkNote = "The user has gone back to this point of the conversation. Files may have changed since you saw them, so read one again before you edit it. " +
	"Tasks, agents and schedules that you started above are out of your reach."

// Fork makes a new conversation out of all that came before a message.
func (s *Service) Fork(ctx context.Context, owner string, req *pb.ForkRequest) (*pb.ForkResponse, error) {
	c, err := s.Get(ctx, owner, req.ConversationId)
	if err != nil {
		return nil, err
	} else if req.RewindFiles && c.Running {
		return nil, ErrRunning
	}
	log, err := s.logBefore(ctx, c.ConversationId, req.MessageId)
	if err != nil {
		return nil, err
	}
	branch := store.Branch{Owner: owner, ID: newID("conv_"), From: c, Shared: log.message.Sequence - 1, Tail: append(log.tail, log.ends()...)}
	if branch.At, err = s.markOf(ctx, c, log.message); err != nil {
		return nil, err
	} else if branch.At.End >= branch.At.Start {
		branch.Note = []llm.Message{{Role: llm.User, Blocks: []llm.Block{note(forkNote)}}}
	}
	recent, _, err := s.Store.List(ctx, owner, store.Cursor{}, comparedTitles)
	if err != nil {
		return nil, err
	}
	branch.Title = numbered(c.Title, append(recent, c))
	if branch.Session, err = s.branchSession(ctx, owner, c, log.began); err != nil {
		return nil, err
	}
	response := &pb.ForkResponse{Message: log.message.GetUserMessage()}
	if err = s.Store.Fork(ctx, branch); err == nil && req.RewindFiles {
		response.Files, err = s.Rewind(ctx, owner, &pb.RewindRequest{ConversationId: c.ConversationId, Target: &pb.RewindRequest_MessageId{MessageId: req.MessageId}})
	}
	if err != nil {
		ctx := context.WithoutCancel(ctx)
		_, _ = s.Store.Delete(ctx, owner, branch.ID), s.deleteSession(ctx, owner, branch.Session) // otherwise retention takes them
		return nil, err
	}
	response.Conversation, err = s.Get(ctx, owner, branch.ID)
	return response, err
}

// markOf finds how things stood before a message. One from format 1 has no mark, and is looked for in the history.
func (s *Service) markOf(ctx context.Context, c *pb.Conversation, message *pb.Entry) (store.Mark, error) {
	marks, err := s.Store.Marks(ctx, c.ConversationId)
	if i := slices.IndexFunc(marks, func(m store.Mark) bool { return m.Message == message.MessageId }); i >= 0 {
		return marks[i], nil
	} else if err != nil || message.Sequence == 1 {
		return store.Mark{Start: 1}, err
	}
	positions, err := s.Store.Prompts(ctx, c.SessionId, message.GetUserMessage().Text)
	if err != nil || len(positions) != 1 {
		return store.Mark{}, cmp.Or(err, error(store.ErrNotFound.Withf("an earlier version of the gateway did not keep what the model had before this message; choose another")))
	}
	return store.Mark{Start: 1, End: positions[0] - 1}, nil
}

// earlierLog is a log up to the start of a message's run. While that message
// was queued, earlier runs went on, and later messages were queued behind it.
type earlierLog struct {
	message *pb.Entry
	// began is the number of the entry at which it stops.
	began int64
	// tail holds the entries after the message that belong to earlier runs.
	tail  []*pb.Entry
	later map[string]bool
	// open holds what has begun and not ended, by message: the work of background agents.
	open map[string]*openRun
}

type openRun struct {
	parentCall string
	turn       *turnLog
}

func (s *Service) logBefore(ctx context.Context, conversation, message string) (*earlierLog, error) {
	log := &earlierLog{later: map[string]bool{}, open: map[string]*openRun{}}
	for after := int64(0); ; {
		page, _, err := s.Read(ctx, conversation, after, followPage)
		if err != nil || len(page) == 0 {
			return nil, cmp.Or(err, errNoSuchMessage(message))
		}
		for _, entry := range page {
			own := entry.MessageId == message && entry.ParentCallId == ""
			if own && (entry.GetRunStarted() != nil || entry.GetRunEnded() != nil) {
				log.began = entry.Sequence
				return log, nil
			} else if own && log.message == nil {
				log.message = entry
			}
			after = entry.Sequence
			log.take(entry)
		}
	}
}

func errNoSuchMessage(id string) error {
	return store.ErrNotFound.Withf("the conversation has no message %.130q whose run has started", id)
}

func (l *earlierLog) take(entry *pb.Entry) {
	id, said := entry.MessageId, entry.GetUserMessage() != nil
	if l.later[id] || said && l.message != nil && entry.ParentCallId == "" {
		l.later[id] = true
		return
	} else if l.message != nil {
		l.tail = append(l.tail, entry)
	}
	switch {
	case said:
		l.open[id] = &openRun{entry.ParentCallId, newTurnLog()}
	case entry.GetRunEnded() != nil:
		delete(l.open, id)
	case entry.GetEvent() != nil && l.open[id] != nil:
		l.open[id].turn.track(entry.GetEvent())
	}
}

// ends closes the runs that go on only in the original.
func (l *earlierLog) ends() (entries []*pb.Entry) {
	for _, id := range slices.Sorted(maps.Keys(l.open)) {
		end := &pb.RunEnded{Status: pb.RunStatus_RUN_STATUS_CANCELLED, Error: "This work is not carried into the branch."}
		for _, entry := range append(l.open[id].turn.looseEnds(), &pb.Entry{Kind: &pb.Entry_RunEnded{RunEnded: end}}) {
			entry.MessageId, entry.ParentCallId = id, l.open[id].parentCall
			entries = append(entries, entry)
		}
	}
	return entries
}
