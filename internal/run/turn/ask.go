package turn

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/api/wire"
	"github.com/toolyard/toolyard/internal/run/execute"
	"github.com/toolyard/toolyard/internal/run/request"
	"github.com/toolyard/toolyard/internal/run/runlog"
	"github.com/toolyard/toolyard/internal/tool"
)

// Ask implements [tool.Client]. Visibility never hides a request.
func (c *card) Ask(ctx context.Context, asked tool.Request) (tool.Answer, error) {
	b := c.batch
	if b.direct != nil {
		return b.direct.Ask(ctx, asked)
	}
	message := wire.Request(asked)
	if !slices.Contains(b.run.Step.CanAnswer, wire.RequestKind(message)) {
		return tool.Answer{}, tool.ErrNobodyToAsk
	}
	c.open.RLock()
	defer c.open.RUnlock()
	if c.ended.Err() != nil {
		return tool.Answer{}, request.ErrWithdrawn
	}
	ctx, withdraw := context.WithCancel(ctx)
	defer withdraw()
	defer context.AfterFunc(c.ended, withdraw)()
	message.CallId, message.Name, message.Source = c.callID, c.target.Name, sourceOf(c.target.Visibility())

	// Any other request comes from work that is under way, and that could not start again.
	approval, isApproval := asked.(tool.Approval)
	changesNothing := isApproval || message.GetQuestion() != nil || message.GetClientTool() != nil && c.target.ReadOnly()
	if execute.Nested(ctx) || !changesNothing {
		return b.Requests.Ask(ctx, b.run, b.session.Key, message)
	}
	if answer, ok := c.earlierAnswer(message); ok {
		return answer, nil
	}
	// Other turns need not wait while a person decides.
	c.unlockChanges()
	answer, err := b.Requests.AskOrPark(ctx, b.run, b.session.Key, message, approval.Dir)
	if err == nil && answer.Allow {
		c.lockChanges(ctx)
	}
	return answer, err
}

// awaitEarlier waits for the answer to the request that the call was parked on.
func (c *card) awaitEarlier(ctx context.Context, earlier runlog.Earlier) execute.Resumed {
	b := c.batch
	answer, err := b.Requests.AskOrPark(ctx, b.run, b.session.Key, earlier.Request, earlier.Dir)
	if err != nil {
		return execute.Resumed{}
	}
	if approval := earlier.Request.GetApproval(); approval != nil {
		return execute.Resumed{Dir: earlier.Dir, Asked: wire.FromApproval(approval), Answer: answer}
	}
	c.answered, c.answer = earlier.Request, answer
	return execute.Resumed{Dir: earlier.Dir}
}

// earlierAnswer returns what has been answered already, if the call asks the same.
// A hook can rewrite the input differently the second time.
func (c *card) earlierAnswer(message *pb.Request) (answer tool.Answer, ok bool) {
	earlier := c.answered
	c.answered = nil
	return c.answer, earlier != nil && proto.Equal(earlier.GetQuestion(), message.GetQuestion()) && proto.Equal(earlier.GetClientTool(), message.GetClientTool())
}

// lockChanges keeps a call that changes something apart from those of overlapping turns.
func (c *card) lockChanges(ctx context.Context) {
	if c.batch.run.TurnID != "" && !c.target.ReadOnly() {
		c.unlock, _ = c.batch.run.LockChanges(ctx) // it fails only once ctx has ended, and then the call does not run
	}
}

func (c *card) unlockChanges() {
	if c.unlock != nil {
		c.unlock()
		c.unlock = nil
	}
}
