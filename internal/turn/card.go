package turn

import (
	"context"
	"sync"
	"time"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/excerpt"
	"github.com/toolyard/toolyard/internal/execute"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/tool"
	"github.com/toolyard/toolyard/internal/wire"
)

const (
	// progressEvery is the least time between two progress events of a call.
	progressEvery = 50 * time.Millisecond
	// MaxProgressBytes and MaxProgressEvents bound what one call shows while it runs.
	MaxProgressBytes  = 1 << 20
	MaxProgressEvents = 5000
	maxStepChars      = 500
	maxShownInput     = 64 << 10
)

// card is what a person sees of one call, and the call's [tool.Client]. It is
// the one place where visibility is applied.
type card struct {
	run     *run
	callID  string
	target  execute.Target
	visible bool
	asking  sync.WaitGroup

	mu     sync.Mutex
	closed bool
	// withdraw ends the requests that are still open.
	withdraw []context.CancelFunc
	// next is progress that waits for the timer.
	next                    *pb.ToolProgress
	output                  []byte
	timer                   *time.Timer
	shownBytes, shownEvents int
}

func sourceOf(v tool.Visibility) pb.Source {
	if v == tool.VisibleAsSkill {
		return pb.Source_SOURCE_SKILL
	}
	return pb.Source_SOURCE_TOOL
}

func openCard(u *run, callID string, target execute.Target) *card {
	c := &card{run: u, callID: callID, target: target, visible: target.Visibility() != tool.Internal}
	if !c.visible {
		return c
	}
	started := &pb.CallStarted{CallId: callID, Name: target.Name, Source: sourceOf(target.Visibility()), Label: target.Label(), Summary: target.Summary()}
	if len(target.Input) <= maxShownInput {
		started.InputJson = excerpt.Valid(string(target.Input))
	}
	event := &pb.Event{Kind: &pb.Event_ToolCall{ToolCall: started}}
	if started.Source == pb.Source_SOURCE_SKILL {
		event.Kind = &pb.Event_SkillStart{SkillStart: started}
	}
	u.write(nil, eventItem(event))
	return c
}

// Show implements [tool.Client].
func (c *card) Show(event tool.Event) {
	if c.run.direct != nil {
		c.run.direct.Show(event)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return
	}
	if p, ok := event.(tool.Progress); !ok {
		c.run.write(nil, eventItem(wire.Event(c.callID, event)))
	} else if c.visible {
		c.merge(p)
	}
}

// merge sends the first progress at once, and gathers what follows it closely.
func (c *card) merge(p tool.Progress) {
	if c.shownBytes > MaxProgressBytes || c.shownEvents > MaxProgressEvents {
		return
	}
	if c.next == nil {
		c.next = &pb.ToolProgress{CallId: c.callID, Name: c.target.Name, Source: sourceOf(c.target.Visibility())}
	}
	c.output = append(c.output, excerpt.Head(p.Output, MaxProgressBytes-c.shownBytes)...)
	if c.shownBytes += len(p.Output); c.shownBytes > MaxProgressBytes || c.shownEvents == MaxProgressEvents {
		c.output = append(c.output, "\n[Live output has reached its limit. The call goes on.]\n"...)
		c.shownBytes = MaxProgressBytes + 1
	}
	if p.Step != "" || p.Detail != "" || p.Current != 0 || p.Total != 0 {
		c.next.Step, c.next.Detail = excerpt.Line(p.Step, maxStepChars), excerpt.Line(p.Detail, maxStepChars)
		c.next.Current, c.next.Total, c.next.Percent = p.Current, p.Total, 0
		if p.Total > 0 {
			c.next.Percent = min(max(100*p.Current/p.Total, 0), 100)
		}
	}
	if c.timer == nil {
		c.sendProgress()
		c.timer = time.AfterFunc(progressEvery, c.tick)
	}
}

func (c *card) tick() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == nil {
		c.timer = nil
		return
	}
	c.sendProgress()
	c.timer.Reset(progressEvery)
}

func (c *card) sendProgress() {
	if c.next == nil {
		return
	}
	c.next.Output = excerpt.Valid(string(c.output))
	c.run.write(nil, eventItem(&pb.Event{Kind: &pb.Event_ToolProgress{ToolProgress: c.next}}))
	c.next, c.output = nil, nil
	c.shownEvents++
}

// close gives the call its result, after all else that it has shown or asked.
// After a side effect the result waits for the disk.
func (c *card) close(outcome execute.Outcome, synced bool) {
	c.mu.Lock()
	c.closed = true
	c.sendProgress()
	if c.timer != nil {
		c.timer.Stop()
	}
	for _, withdraw := range c.withdraw {
		withdraw()
	}
	c.mu.Unlock()
	c.asking.Wait()

	result := outcomeResult(c.callID, c.target, outcome)
	var items []*Item
	if c.visible {
		items = append(items, eventItem(&pb.Event{Kind: &pb.Event_ToolResult{ToolResult: result}}))
	}
	index := len(items)
	items = append(items, resultItem(result))
	for _, text := range outcome.Context {
		items = append(items, contextItem(text))
	}
	c.run.write(func(b *session.Batch, first int) {
		setResult(b, c.callID, first+index)
		b.Synced = b.Synced || synced
	}, items...)
}

func setResult(b *session.Batch, callID string, index int) {
	if b.Results == nil {
		b.Results = map[string]int{}
	}
	b.Results[callID] = index
}
