package turn

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/execute"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/tool"
	"github.com/toolyard/toolyard/internal/wire"
)

// recheckEvery is how often a wait looks at the store without having been signalled.
const recheckEvery = 2 * time.Second

// runCalls runs neighbouring read-only calls side by side, and each other call alone.
func (u *run) runCalls() {
	var group sync.WaitGroup
	slots := make(chan struct{}, maxParallel)
	s := u.session
	for i, call := range u.calls {
		target := u.runner.find(u.ctx, s, call.Call)
		if target.ReadOnly() && i < len(u.calls)-1 {
			slots <- struct{}{}
			current := s
			group.Go(func() {
				u.runCall(call, current, target)
				<-slots
			})
			continue
		}
		if !target.ReadOnly() {
			group.Wait()
		}
		u.runCall(call, s, target)
		if i < len(u.calls)-1 {
			// The call may have changed the mode or the directory.
			s = u.refresh(s)
		}
	}
	group.Wait()
}

// refresh returns the session as it is now. It waits out a store that is down,
// since an old picture of the session could allow too much.
func (u *run) refresh(old *session.Session) *session.Session {
	for {
		s, err := u.runner.Sessions.Get(u.ctx, old.Key)
		if errors.Is(err, session.ErrNotFound) || err == nil && s.Ref != old.Ref {
			u.cancel(errLost)
		} else if err == nil {
			return s
		}
		select {
		case <-u.ctx.Done():
			return old
		case <-time.After(longestRetry):
		}
	}
}

func (u *run) runCall(call planned, s *session.Session, target execute.Target) {
	defer u.journal.keepPace()
	if call.repeat {
		result, err := u.runner.awaitResult(u.ctx, u.live, call.ID)
		if err != nil {
			result = namedResult(call.ID, target.Name, tool.Failf("The result of this call, which was sent before, is not known: %v. It may have taken effect.", err).With(tool.Interrupted))
		}
		u.write(nil, resultItem(result))
		return
	}
	card := openCard(u, call.ID, target)
	var outcome execute.Outcome
	changes := !target.ReadOnly()
	if stopped := u.stopReason(); stopped != nil {
		outcome.Result = execute.NotRun(fmt.Errorf("the agent was stopped (%s)", stopped.StopReason))
	} else if u.ctx.Err() != nil {
		outcome.Result = execute.NotRun(context.Cause(u.ctx))
	} else {
		outcome = u.runner.Executor.Run(u.ctx, execute.Invocation{
			Target: target, ID: call.ID, Caller: u.caller, Session: s, State: u.state, Client: card,
			Begin: func(onlyReads bool) error {
				changes = changes && !onlyReads
				return u.begin(call.ID, target, changes)
			},
		})
		if entry, _ := s.Tools().Lookup(target.Name); entry != nil && entry.Deferrable && s.Settings.Defers {
			u.runner.Prefetch.Called(u.ctx, u.state, target.Name)
		}
	}
	if outcome.StopReason != "" {
		u.stop(pb.TurnStatus_TURN_STATUS_STOPPED, outcome.StopReason)
	}
	card.close(outcome, changes && outcome.Result.Status != tool.Denied)
}

// begin puts the start of a call with side effects on disk, so that after a
// crash it is known to have maybe happened. The start of a command that changes
// nothing is stored too, but without waiting for the disk.
func (u *run) begin(callID string, target execute.Target, changes bool) error {
	if target.ReadOnly() {
		return nil
	}
	u.write(func(b *session.Batch, _ int) { b.Started, b.Synced = append(b.Started, callID), b.Synced || changes })
	return u.journal.flush()
}

// awaitResult waits for the result of a call that another run has claimed.
func (r *Runner) awaitResult(ctx context.Context, l *live, callID string) (*pb.ToolResult, error) {
	signal, stop := r.Store.Subscribe(session.ItemsTopic(l.ref))
	defer stop()
	// A result that is stored is given even to a turn that was cancelled.
	reading := context.WithoutCancel(ctx)
	for {
		_, local := l.claim(callID)
		claim, err := r.Store.Call(reading, l.ref, callID)
		switch {
		case err == nil && claim.Result > 0:
			// A store that is down is waited for, as it is above.
			if result, err := r.storedResult(reading, l.ref, claim); err == nil || errors.Is(err, session.ErrNotFound) {
				return result, err
			}
		case errors.Is(err, session.ErrNotFound) && !local:
			return nil, errNotStored
		}
		select {
		case <-signal:
		case <-time.After(recheckEvery):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (r *Runner) storedResult(ctx context.Context, ref session.Ref, claim session.Call) (*pb.ToolResult, error) {
	page, err := r.Store.Items(ctx, ref, claim.Run, claim.Result-1)
	if err != nil {
		return nil, err
	}
	if len(page) == 0 {
		return nil, session.ErrNotFound
	}
	item, err := decode(page[0])
	return item.GetModelInput().GetResult(), err
}

func namedResult(callID, name string, result tool.Result) *pb.ToolResult {
	converted := wire.Result(result)
	converted.CallId, converted.Name, converted.Source = callID, name, pb.Source_SOURCE_TOOL
	return converted
}

func outcomeResult(callID string, target execute.Target, outcome execute.Outcome) *pb.ToolResult {
	result := namedResult(callID, target.Name, outcome.Result)
	result.OutputId, result.StructuredOutputId = outcome.OutputID, outcome.StructuredOutputID
	result.DurationMs, result.Source = int32(outcome.Duration.Milliseconds()), sourceOf(target.Visibility())
	return result
}
