package conversation

import (
	"cmp"
	"context"
	"strings"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
)

// branchSession makes the session of a branch that leaves the conversation at the entry numbered point.
// A skill's allow and deny rules need no copy: they end at the next message, and a branch begins with one.
func (s *Service) branchSession(ctx context.Context, owner string, c *pb.Conversation, point int64) (string, error) {
	mode, laterSkills, err := s.guardsAt(ctx, c.ConversationId, point)
	if err != nil {
		return "", err
	}
	ctx, cancel := toolCall(ctx, owner, c.SessionId)
	defer cancel()
	found, err := s.Tools.GetSession(ctx, &pb.GetSessionRequest{SessionId: c.SessionId})
	if err != nil {
		return "", sessionError(err)
	}
	created, err := s.Tools.CreateSession(ctx, &pb.CreateSessionRequest{
		Original:  &pb.SessionOriginal{SessionId: c.SessionId, LaterSkills: laterSkills},
		Workspace: found.Session.Workspace, PermissionMode: mode, ClientTools: found.Session.ClientTools, ContextWindowTokens: int32(s.Model.Window),
	})
	return created.GetSession().GetSessionId(), sessionError(err)
}

// guardsAt returns the mode at a point of the log, if it has changed since, and the skills first loaded after it.
func (s *Service) guardsAt(ctx context.Context, conversation string, point int64) (mode pb.PermissionMode, laterSkills []string, err error) {
	loaded := map[string]bool{}
	for after := int64(0); ; {
		page, _, err := s.Read(ctx, conversation, after, followPage)
		if err != nil || len(page) == 0 {
			return mode, laterSkills, err
		}
		for _, entry := range page {
			if after = entry.Sequence; entry.ParentCallId != "" {
				continue // a sub-agent has a session of its own
			}
			// The summary is the skill's name, and then its arguments.
			skill, _, _ := strings.Cut(entry.GetEvent().GetSkillStart().GetSummary(), " ")
			if after > point {
				mode = cmp.Or(mode, entry.GetEvent().GetModeChange().GetPreviousMode())
				if skill != "" && !loaded[skill] {
					laterSkills = append(laterSkills, skill)
				}
			}
			loaded[skill] = true
		}
	}
}
