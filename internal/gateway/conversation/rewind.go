package conversation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/api/refusal"
	"github.com/toolyard/toolyard/internal/gateway/store"
)

const maxListedChanges = 5000

const (
	partlyRewound  = "the rewind stopped part-way, with some files already put back; repeat this to finish (an undo then takes back only the rest)"
	perhapsRewound = "the rewind may have begun; repeat this to finish"
)

// Rewind puts the workspace's files back as they were before a message, or takes a rewind back.
//
// A branch's earlier messages ran in the sessions of the conversations that it
// came from, so it may take a rewind of each, the latest first.
func (s *Service) Rewind(ctx context.Context, owner string, req *pb.RewindRequest) (*pb.RewindResponse, error) {
	c, err := s.Get(ctx, owner, req.ConversationId)
	if err != nil {
		return nil, err
	} else if c.Running && !req.Preview {
		return nil, ErrRunning
	}
	points, err := s.rewindPoints(ctx, c, req)
	if err == nil && !req.Preview {
		err = s.checkOriginalsRest(ctx, owner, points)
	}
	if err != nil {
		return nil, err
	}
	response, changes := &pb.RewindResponse{}, map[string]*pb.FileChange{}
	var undo []string
	for len(points) > 0 {
		session := points[len(points)-1].Session
		first := slices.IndexFunc(points, func(m store.Mark) bool { return m.Session == session })
		done, err := s.rewindSession(ctx, owner, points[first:], req.Preview)
		switch unanswered := errors.Is(err, ErrToolsUnavailable) || status.Code(err) == codes.DeadlineExceeded; {
		case err != nil && len(undo) > 0:
			return nil, prefaced(err, partlyRewound)
		case unanswered && !req.Preview:
			return nil, prefaced(err, perhapsRewound)
		case err != nil:
			return nil, err
		}
		for _, change := range done.Changes {
			// A preview takes a later session's changes for somebody else's, since they are still there.
			if changes[change.Path] == nil || change.Action != pb.FileAction_FILE_ACTION_KEEP || !req.Preview {
				changes[change.Path] = change
			}
		}
		if done.UndoTurnId != "" {
			undo = append(undo, session+" "+done.UndoTurnId)
		}
		response.NotCovered, response.UnlistedChanges = append(response.NotCovered, done.NotCovered...), response.UnlistedChanges+done.UnlistedChanges
		points = points[:first]
	}
	paths := slices.Sorted(maps.Keys(changes))
	for _, path := range paths[:min(len(paths), maxListedChanges)] {
		response.Changes = append(response.Changes, changes[path])
	}
	response.UnlistedChanges += int32(len(paths) - len(response.Changes))
	response.NotCovered, response.UndoToken = slices.Compact(slices.Sorted(slices.Values(response.NotCovered))), strings.Join(undo, ",")
	return response, nil
}

// checkOriginalsRest finds a running original before any file has changed. Its session would refuse only after the branch's was rewound.
func (s *Service) checkOriginalsRest(ctx context.Context, owner string, points []store.Mark) error {
	for _, point := range slices.CompactFunc(slices.Clone(points), func(a, b store.Mark) bool { return a.Session == b.Session }) {
		c, err := s.Store.ConversationOf(ctx, owner, point.Session)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		} else if c.GetRunning() {
			return ErrRunning.Withf("files cannot be rewound while %q is running, which this message comes from; stop it first", c.Title)
		}
	}
	return nil
}

// rewindPoints returns the turns to take back, in the order in which they happened.
func (s *Service) rewindPoints(ctx context.Context, c *pb.Conversation, req *pb.RewindRequest) (points []store.Mark, err error) {
	marks, err := s.Store.Marks(ctx, c.ConversationId)
	if err != nil {
		return nil, err
	}
	if req.GetUndoToken() == "" {
		i := slices.IndexFunc(marks, func(m store.Mark) bool { return m.Message == req.GetMessageId() })
		if i < 0 {
			return nil, store.ErrNotFound.Withf("there is no record of the files before message %.130q: it is unknown, still queued, or from an earlier version", req.GetMessageId())
		}
		return marks[i:], nil
	}
	for pair := range strings.SplitSeq(req.GetUndoToken(), ",") {
		session, turn, _ := strings.Cut(pair, " ")
		if turn == "" || len(points) > len(marks) || !slices.ContainsFunc(marks, func(m store.Mark) bool { return m.Session == session }) {
			return nil, ErrInvalid.Withf("undo_token must come from a rewind of this conversation")
		}
		points = append(points, store.Mark{Session: session, Turn: turn})
	}
	return points, nil
}

// rewindSession goes back before the first of one session's turns that reached the tool server.
func (s *Service) rewindSession(ctx context.Context, owner string, points []store.Mark, preview bool) (*pb.RewindFilesResponse, error) {
	session := points[0].Session
	ctx, cancel := toolCall(ctx, owner, session)
	defer cancel()
	if _, err := s.Tools.GetSession(ctx, &pb.GetSessionRequest{SessionId: session}); status.Code(err) == codes.NotFound {
		return &pb.RewindFilesResponse{NotCovered: []string{"what was changed in a conversation whose session is gone"}}, nil
	}
	for _, point := range points {
		if point.Turn == "" {
			continue
		}
		done, err := s.Tools.RewindFiles(ctx, &pb.RewindFilesRequest{SessionId: session, TurnId: point.Turn, Preview: preview})
		if status.Code(err) != codes.NotFound {
			return done, toolError(err)
		}
	}
	return &pb.RewindFilesResponse{}, nil
}

// prefaced says what state the files are in ahead of an error's message, and keeps its code and reason.
func prefaced(err error, state string) error {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return refused.Withf("%s: %v", state, err)
	}
	passedOn := status.Convert(err).Proto()
	passedOn.Message = state + ": " + passedOn.Message
	return status.ErrorProto(passedOn)
}
