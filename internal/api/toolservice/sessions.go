package toolservice

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/agent/skill"
	"github.com/toolyard/toolyard/internal/api/wire"
	"github.com/toolyard/toolyard/internal/catalog"
	"github.com/toolyard/toolyard/internal/catalog/prefetch"
	"github.com/toolyard/toolyard/internal/content/excerpt"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/session/preamble"
	"github.com/toolyard/toolyard/internal/tool"
)

// CreateSession implements ToolService.
func (s *Server) CreateSession(ctx context.Context, req *pb.CreateSessionRequest) (*pb.CreateSessionResponse, error) {
	spec, err := sessionSpec(req)
	if err != nil {
		return nil, err
	}
	if original := req.GetOriginal(); original != nil {
		if spec.Original, err = s.stored(ctx, original.GetSessionId()); err != nil {
			return nil, err
		}
		spec.HookSets = slices.DeleteFunc(slices.Clone(spec.Original.HookSets()), func(set string) bool {
			return slices.ContainsFunc(original.GetLaterSkills(), func(name string) bool { return skill.HookSet(name) == set })
		})
	}
	s.awaitCatalog(ctx)
	sess, err := s.Sessions.Create(ctx, caller(ctx), spec)
	if err != nil {
		return nil, err
	}
	described, err := s.describe(ctx, sess)
	if err != nil {
		_ = s.Sessions.Delete(ctx, sess.Key) // nobody knows its id; otherwise retention removes it
		return nil, err
	}
	return &pb.CreateSessionResponse{Session: described}, nil
}

// awaitCatalog keeps a session's tool list, which never changes, from being taken
// from half a catalog. It leaves the caller half of its time.
func (s *Server) awaitCatalog(ctx context.Context) {
	var impatient <-chan time.Time
	if deadline, ok := ctx.Deadline(); ok {
		impatient = time.After(time.Until(deadline) / 2)
	}
	select {
	case <-s.Ready:
	case <-impatient:
	case <-ctx.Done():
	}
}

// GetSession implements ToolService.
func (s *Server) GetSession(ctx context.Context, req *pb.GetSessionRequest) (*pb.GetSessionResponse, error) {
	sess, err := s.stored(ctx, req.GetSessionId())
	if err != nil {
		return nil, err
	}
	described, err := s.describe(ctx, sess)
	return &pb.GetSessionResponse{Session: described}, err
}

// UpdateSession implements ToolService.
func (s *Server) UpdateSession(ctx context.Context, req *pb.UpdateSessionRequest) (*pb.UpdateSessionResponse, error) {
	sess, err := s.update(ctx, req)
	if err != nil {
		return nil, err
	}
	described, err := s.describe(ctx, sess)
	return &pb.UpdateSessionResponse{Session: described}, err
}

func (s *Server) update(ctx context.Context, req *pb.UpdateSessionRequest) (*session.Session, error) {
	mode, err := modeOf(req.GetPermissionMode())
	if err != nil {
		return nil, err
	}
	before, err := s.stored(ctx, req.GetSessionId())
	if err != nil {
		return nil, err
	}
	if err := s.checkReach(ctx, before, req.GetClientTools()); err != nil {
		return nil, err
	}
	after, err := s.Sessions.Change(ctx, before, session.Change{
		Mode: mode, Limits: limitsOf(req.GetLimits()), ClientTools: clientToolsOf(req.GetClientTools()), RemoveClientTools: req.GetRemoveClientTools(),
	})
	if err == nil && after.Mode != before.Mode {
		err = s.Log.Announce(ctx, after.Ref, wire.Event("", tool.ModeChange{From: before.Mode, To: after.Mode}))
	}
	if err == nil && req.GetForgetSeen() {
		if err = prefetch.Forget(ctx, s.Values, after.Ref); err == nil {
			err = s.Sessions.Compacted(ctx, after)
		}
	}
	return after, err
}

// checkReach refuses a new client tool that the session's model could never call.
func (s *Server) checkReach(ctx context.Context, sess *session.Session, tools []*pb.ClientTool) error {
	var added []string
	for _, t := range tools {
		if !slices.ContainsFunc(sess.Settings.ClientTools, func(old session.ClientTool) bool { return old.Name == t.GetName() }) {
			added = append(added, t.GetName())
		}
	}
	missing, err := preamble.OutOfReach(ctx, s.Values, sess, added)
	if err != nil || len(missing) == 0 {
		return err
	}
	return session.ErrInvalid.Withf(`client tool %.80q: the model could never call it, since this session's tool list is fixed `+
		`and it has no tool search; give the tool to CreateSession, or start a session with tool search "always"`, missing[0])
}

// DeleteSession implements ToolService.
func (s *Server) DeleteSession(ctx context.Context, req *pb.DeleteSessionRequest) (*pb.DeleteSessionResponse, error) {
	sess, err := s.stored(ctx, req.GetSessionId())
	if err == nil {
		err = s.Sessions.Delete(ctx, sess.Key)
	}
	return &pb.DeleteSessionResponse{}, err
}

func (s *Server) describe(ctx context.Context, sess *session.Session) (*pb.Session, error) {
	d, err := s.Preambles.For(ctx, sess)
	if err != nil {
		return nil, err
	}
	if d.LastSequence, d.ActiveTurnId, err = s.Log.Head(ctx, sess.Ref); err != nil {
		return nil, err
	}
	todos, _, err := session.Todos.Get(ctx, session.StateOf(s.Values, sess.Ref))
	if err != nil {
		return nil, err
	}
	d.SessionId, d.ParentSessionId, d.CreateTime = sess.ID, sess.Parent, timestamppb.New(sess.Created)
	d.Workspace, d.WorkingDirectory = excerpt.Valid(sess.Settings.Workspace), excerpt.Valid(sess.ForCall().Dir)
	d.PermissionMode, d.DefersTools, d.Todos = wire.Mode(sess.Mode), sess.Settings.Defers, wire.Todos(todos)
	for _, limits := range sess.Settings.Limits {
		if d.Limits == nil {
			d.Limits = &pb.ToolLimits{}
		}
		d.Limits.Deny, d.Limits.Ask = append(d.Limits.Deny, limits.Deny...), append(d.Limits.Ask, limits.Ask...)
		if len(limits.Only) > 0 {
			d.Limits.AllowedTools = limits.Only
		}
	}
	for _, t := range sess.Settings.ClientTools {
		d.ClientTools = append(d.ClientTools, &pb.ClientTool{
			Name: t.Name, Description: t.Description, InputSchemaJson: string(t.Schema), SearchHint: t.SearchHint,
			Visibility: wire.Visibility(t.Visibility), ReadOnly: t.ReadOnly, AlwaysLoad: t.AlwaysLoad,
		})
	}
	return d, nil
}

func sessionSpec(req *pb.CreateSessionRequest) (spec session.Spec, err error) {
	spec = session.Spec{
		Workspace: req.GetWorkspace(), Parent: req.GetParentSessionId(), ContextWindow: int(max(req.GetContextWindowTokens(), 0)),
		Limits: limitsOf(req.GetLimits()), ClientTools: clientToolsOf(req.GetClientTools()),
	}
	if req.GetToolSearch() != "" {
		deferral, err := catalog.ParseDeferral(req.GetToolSearch())
		if err != nil {
			return spec, session.ErrInvalid.Withf("tool_search: %v", err)
		}
		spec.Deferral = &deferral
	}
	spec.Mode, err = modeOf(req.GetPermissionMode())
	return spec, err
}

func modeOf(number pb.PermissionMode) (tool.Mode, error) {
	mode, ok := wire.FromMode(number)
	if !ok {
		return "", session.ErrInvalid.Withf("permission_mode %d is unknown to this server", number)
	}
	return mode, nil
}

func limitsOf(limits *pb.ToolLimits) session.Limits {
	return session.Limits{Only: limits.GetAllowedTools(), Deny: limits.GetDeny(), Ask: limits.GetAsk()}
}

func clientToolsOf(tools []*pb.ClientTool) []session.ClientTool {
	converted := make([]session.ClientTool, len(tools))
	for i, t := range tools {
		converted[i] = session.ClientTool{
			Name: t.GetName(), Description: t.GetDescription(), Schema: json.RawMessage(t.GetInputSchemaJson()), SearchHint: t.GetSearchHint(),
			Visibility: wire.FromVisibility(t.GetVisibility()), ReadOnly: t.GetReadOnly(), AlwaysLoad: t.GetAlwaysLoad(),
		}
	}
	return converted
}
