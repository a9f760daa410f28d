// Package server holds the handlers of ToolService. Each converts, calls and
// converts back; identity, logs and traces are interceptors in package rpc.
package server

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/catalog"
	"github.com/toolyard/toolyard/internal/excerpt"
	"github.com/toolyard/toolyard/internal/execute"
	"github.com/toolyard/toolyard/internal/preamble"
	"github.com/toolyard/toolyard/internal/rpc"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/tool"
	"github.com/toolyard/toolyard/internal/turn"
)

// Server implements ToolService.
type Server struct {
	pb.UnimplementedToolServiceServer
	Catalog   *catalog.Catalog
	Sessions  *session.Manager
	Store     session.Store
	Preambles *preamble.Writer
	Executor  *execute.Executor
	Turns     *turn.Runner
	// Ready is closed once the first catalog is complete, or has been waited for long enough.
	Ready <-chan struct{}
	// Status reports on this replica, for an owner's eyes.
	Status func(context.Context) *pb.GetStatusResponse
}

func caller(ctx context.Context) session.Caller { return session.Caller(rpc.Caller(ctx)) }

func key(ctx context.Context, id string) tool.Key {
	return tool.Key{Owner: rpc.Caller(ctx).Name, ID: id}
}

// stored returns a session that must exist.
func (s *Server) stored(ctx context.Context, id string) (*session.Session, error) {
	if id == "" {
		return nil, session.Refuse(session.ErrInvalid, "session_id is required")
	}
	return s.Sessions.Get(ctx, key(ctx, id))
}

// maxMessageBytes keeps an error, which may quote the request, within gRPC's limit on headers.
const maxMessageBytes = 2000

// toStatus is the only place where an error gains a code and a reason.
func toStatus(ctx context.Context, err error) error {
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	if ctx.Err() != nil {
		return status.FromContextError(ctx.Err()).Err()
	}
	message := excerpt.Valid(excerpt.Head(err.Error(), maxMessageBytes))
	for _, known := range []struct {
		err    error
		code   codes.Code
		reason string
	}{
		{session.ErrInvalid, codes.InvalidArgument, "INVALID_REQUEST"},
		{session.ErrNotFound, codes.NotFound, "NOT_FOUND"},
		{session.ErrExists, codes.AlreadyExists, "CALL_ID_REUSED"},
		{session.ErrBusy, codes.FailedPrecondition, "TURN_RUNNING"},
		{session.ErrClosed, codes.FailedPrecondition, "REQUEST_CLOSED"},
		{session.ErrWorkspaceGone, codes.FailedPrecondition, "WORKSPACE_GONE"},
		{session.ErrTooLarge, codes.FailedPrecondition, "TOOLS_TOO_LARGE"},
		{session.ErrTooWide, codes.PermissionDenied, "WIDER_THAN_ALLOWED"},
		{turn.ErrOutOfRange, codes.OutOfRange, "NO_SUCH_SEQUENCE"},
		{turn.ErrOverloaded, codes.ResourceExhausted, "TOO_MANY_RUNS"},
		{turn.ErrDraining, codes.Unavailable, "DRAINING"},
	} {
		if errors.Is(err, known.err) {
			return rpc.Error(known.code, known.reason, message)
		}
	}
	return rpc.Error(codes.Unavailable, "STORE_UNAVAILABLE", message)
}
