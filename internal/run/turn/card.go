package turn

import (
	"context"
	"sync"
	"sync/atomic"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/api/wire"
	"github.com/toolyard/toolyard/internal/content/excerpt"
	"github.com/toolyard/toolyard/internal/guard/audit"
	"github.com/toolyard/toolyard/internal/run/execute"
	"github.com/toolyard/toolyard/internal/run/runlog"
	"github.com/toolyard/toolyard/internal/tool"
)

const maxShownInput = 64 << 10

// card is one call's part of the log: what a person sees of it, what it asks, and
// its start and result. It is the one place where a tool's visibility is applied.
type card struct {
	batch   *batch
	callID  string
	target  execute.Target
	visible bool
	// ended is cancelled when the call has its result. Showing and asking hold open for
	// reading, so that the result comes after all that they write.
	ended    context.Context
	end      context.CancelFunc
	open     sync.RWMutex
	progress progress
	// made counts the inner calls that have cards of their own.
	made atomic.Int32
	// unlock is set while the call has the session's lock on changes.
	unlock func()
	// answered is the question or client call that the call was parked on, until it asks again and gets answer.
	answered *pb.Request
	answer   tool.Answer
}

func sourceOf(v tool.Visibility) pb.Source {
	if v == tool.VisibleAsSkill {
		return pb.Source_SOURCE_SKILL
	}
	return pb.Source_SOURCE_TOOL
}

func newCard(b *batch, id string, target execute.Target) *card {
	c := &card{batch: b, callID: id, target: target, visible: target.Visibility() != tool.Internal}
	c.ended, c.end = context.WithCancel(context.Background())
	return c
}

func openCard(b *batch, call runlog.PlannedCall, target execute.Target) *card {
	c := newCard(b, call.ID, target)
	if call.Earlier.Card != nil {
		c.visible, c.progress.run, c.progress.card = true, b.run, call.Earlier.Card
	} else {
		c.announce("", maxShownInput)
	}
	return c
}

func (c *card) announce(parentID string, maxInput int) {
	if !c.visible {
		return
	}
	b, target := c.batch, c.target
	started := &pb.CallStarted{
		CallId: c.callID, ParentCallId: parentID, Name: target.Name, Source: sourceOf(target.Visibility()), Label: target.Label(), Summary: target.Summary(),
	}
	if len(target.Input) <= maxInput {
		started.InputJson = excerpt.Valid(string(target.Input))
	}
	c.progress.run, c.progress.card = b.run, started
	event := &pb.Event{Kind: &pb.Event_ToolCall{ToolCall: started}}
	if started.Source == pb.Source_SOURCE_SKILL {
		event.Kind = &pb.Event_SkillStart{SkillStart: started}
	}
	b.run.Write(runlog.EventItem(event))
}

// Show implements [tool.Client].
func (c *card) Show(event tool.Event) {
	if c.batch.direct != nil {
		c.batch.direct.Show(event)
	}
	c.open.RLock()
	defer c.open.RUnlock()
	if c.ended.Err() != nil {
		return
	}
	if news, ok := event.(tool.Progress); !ok {
		c.batch.run.Write(runlog.EventItem(wire.Event(c.callID, event)))
	} else if c.visible {
		c.progress.add(news)
	}
}

// Start implements [execute.Journal].
func (c *card) Start(line audit.Line, waitForDisk bool) error {
	return c.batch.run.Start(c.callID, line, waitForDisk)
}

// Audited implements [execute.Journal].
func (c *card) Audited(line audit.Line) { c.batch.run.Audited(line) }

// finish withdraws the call's open requests, and keeps all else out of the log until done is called.
func (c *card) finish() (done func()) {
	c.end()
	c.open.Lock()
	c.progress.close()
	return c.open.Unlock
}

// close writes the call's result.
func (c *card) close(outcome execute.Outcome) {
	defer c.finish()()
	result := resultOf(c.callID, c.target, outcome)
	var items []*runlog.Item
	if c.visible {
		items = append(items, runlog.EventItem(&pb.Event{Kind: &pb.Event_ToolResult{ToolResult: result}}))
	}
	items = append(items, runlog.ResultItem(result))
	for _, text := range outcome.Context {
		items = append(items, runlog.ContextItem(text))
	}
	c.batch.run.Finish(outcome.SideEffects, items...)
	if made := c.made.Load(); made > 0 {
		c.batch.run.ForgetMade(c.callID, int(made))
	}
}
