package turn

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/tool"
)

// debts is what a cut-off run still owes its streams.
type debts struct {
	cards    map[string]*pb.CallStarted
	requests []*pb.Request
	resolved map[string]bool
	finished map[string]bool
}

// recover closes a run that its replica did not finish. It runs nothing: each
// call without a result is interrupted.
func (r *Runner) recover(ctx context.Context, run session.Run) error {
	err := r.Store.Adopt(ctx, &run)
	if err == nil {
		err = r.settle(ctx, run)
	}
	if errors.Is(err, session.ErrFenced) || errors.Is(err, session.ErrNotFound) {
		return nil
	}
	return err
}

func (r *Runner) settle(ctx context.Context, run session.Run) error {
	owed, err := r.readDebts(ctx, run)
	if err != nil {
		return err
	}
	encodedPlan, err := r.Store.Value(ctx, run.Ref, planPrefix+run.ID)
	if err != nil {
		return err
	}
	var calls []plannedCall
	if err := json.Unmarshal(encodedPlan, &calls); err != nil {
		return err
	}
	batch := &session.Batch{Run: run.ID, Holder: run.Holder, Number: run.Batches + 1, Close: true, Synced: true}
	setState(batch, planPrefix+run.ID, nil)
	var items []*Item
	var open []*pb.Request
	for _, request := range owed.requests {
		if !owed.resolved[request.RequestId] {
			open, batch.Withdrawn = append(open, request), append(batch.Withdrawn, request.RequestId)
			items = append(items, eventItem(resolvedEvent(withdrawn(request))))
		}
	}
	for _, call := range calls {
		if owed.finished[call.ID] {
			continue
		}
		result, err := r.cutOffResult(ctx, run, call)
		if err != nil {
			return err
		}
		if card := owed.cards[call.ID]; card != nil {
			result.Name, result.Source = card.Name, card.Source
			items = append(items, eventItem(&pb.Event{Kind: &pb.Event_ToolResult{ToolResult: result}}))
		}
		setResult(batch, call.ID, len(items))
		items = append(items, resultItem(result))
	}
	if turnID, isTurn := strings.CutPrefix(run.ID, turnRunPrefix); isTurn {
		items = append(items, completedItem(pb.TurnStatus_TURN_STATUS_INTERRUPTED, ""))
		for _, item := range items {
			item.TurnId = turnID
		}
	}
	if batch.Items, err = encode(items); err != nil {
		return err
	}
	if _, err := r.Store.Commit(ctx, run.Ref, batch); err != nil {
		return err
	}
	r.Logger.WarnContext(ctx, "closed a run that was cut off", "session", run.Key.ID, "run", run.ID)
	if s, err := r.Sessions.Get(ctx, run.Key); err == nil {
		for _, request := range open {
			r.copyToRoot(ctx, s, request, resolvedEvent(withdrawn(request)))
		}
	}
	return nil
}

func (r *Runner) readDebts(ctx context.Context, run session.Run) (debts, error) {
	owed := debts{cards: map[string]*pb.CallStarted{}, resolved: map[string]bool{}, finished: map[string]bool{}}
	f := &follower{runner: r, ref: run.Ref, run: run.ID, after: run.After, lanes: Lanes{true, true}, send: func(item *Item) error {
		switch e := item.GetEvent().GetKind().(type) {
		case *pb.Event_ToolCall:
			owed.cards[e.ToolCall.CallId] = e.ToolCall
		case *pb.Event_SkillStart:
			owed.cards[e.SkillStart.CallId] = e.SkillStart
		case *pb.Event_Request:
			owed.requests = append(owed.requests, e.Request)
		case *pb.Event_RequestResolved:
			owed.resolved[e.RequestResolved.RequestId] = true
		}
		if result := item.GetModelInput().GetResult(); result != nil {
			owed.finished[result.CallId] = true
		}
		return nil
	}}
	err := f.catchUp(ctx, run.Last)
	return owed, err
}

func (r *Runner) cutOffResult(ctx context.Context, run session.Run, call plannedCall) (*pb.ToolResult, error) {
	claim, err := r.Store.Call(ctx, run.Ref, call.ID)
	if err != nil && !errors.Is(err, session.ErrNotFound) {
		return nil, err
	}
	if claim.Result > 0 {
		return r.storedResult(ctx, run.Ref, claim)
	}
	text := "The server stopped before this call could change anything. Make the call again if it is still needed."
	if claim.Started || claim.Run != run.ID {
		text = "The server stopped while this call was running, so it may have taken effect, in whole or in part. Check before you repeat it."
	}
	return namedResult(call.ID, call.Name, tool.Text(text).With(tool.Interrupted)), nil
}
