package conversation

import (
	"cmp"
	"context"
	"errors"
	"strings"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/history"
	"github.com/toolyard/toolyard/internal/gateway/llm"
	"github.com/toolyard/toolyard/internal/gateway/store"
)

// What the model reads where the tool server gave it nothing.
const (
	resultUnknown = "No result came back from the tool server. The call may have taken effect, so check before you repeat it."
	resultUnsent  = "The user cancelled before this call started. It did not run."
	resultEmpty   = "(no output)"
)

// call runs the calls of the model's last reply, and adds a result for each to the history.
func (r *run) call(ctx context.Context) error {
	reply := r.history[len(r.history)-1]
	calls := history.Calls(reply)
	req := &pb.TurnRequest{AssistantText: llm.JoinText(reply.Blocks)}
	for _, call := range calls {
		if r.Withheld[call.CallID] == "" {
			req.Calls = append(req.Calls, &pb.ToolCall{CallId: call.CallID, Name: call.Name, Arguments: &pb.ToolCall_InputJson{InputJson: call.Input}})
		}
	}
	turn := &turnLog{}
	var err error
	if len(req.Calls) > 0 {
		if turn, err = r.playTurn(ctx, req); r.alive.Err() != nil || errors.Is(err, store.ErrLost) {
			return cmp.Or(r.alive.Err(), err)
		}
	}
	results := r.results(turn)
	repeated := r.Repeats.note(calls, results)
	results = append(results, turn.context...)
	if repeated >= warnAtRepeat && repeated < stopAtRepeat {
		results = append(results, note(repeatWarning))
	}
	r.remember(llm.Message{Role: llm.User, Blocks: results})
	r.snip(turn.snips)
	r.Withheld = nil
	r.enter(asking)
	// A reason to stop is committed with the results, by finish.
	switch end := turn.end(); {
	case err != nil || ctx.Err() != nil:
		return cmp.Or(ctx.Err(), err)
	case end != nil && (end.Status != pb.RunStatus_RUN_STATUS_CANCELLED || req.TurnId != r.inherited):
		return end
	case repeated >= stopAtRepeat:
		r.notify(repeatNotice, repeated)
		return endWith(pb.RunStatus_RUN_STATUS_LIMIT_REACHED, repeatNotice, repeated)
	}
	return r.commit()
}

// results gives each call of the model's last reply exactly one result, in order.
func (r *run) results(turn *turnLog) (blocks []llm.Block) {
	for _, call := range history.Calls(r.history[len(r.history)-1]) {
		block := llm.Block{Kind: llm.Result, ID: call.ID, Name: call.Name, IsError: true}
		missing := resultUnknown
		if result := turn.results[call.CallID]; result != nil {
			block.Name, block.IsError = cmp.Or(result.Name, call.Name), result.Status != pb.ResultStatus_RESULT_STATUS_OK
			block.Content, missing = contentOf(result), resultEmpty
		} else if turn.unsent {
			missing = resultUnsent
		}
		if len(block.Content) == 0 {
			block.Content = []llm.Block{llm.TextBlock(cmp.Or(r.Withheld[call.CallID], missing))}
		}
		blocks = append(blocks, block)
	}
	return blocks
}

func contentOf(result *pb.ToolResult) (blocks []llm.Block) {
	for _, part := range result.Content {
		if image := part.GetImage(); image != nil {
			blocks = append(blocks, llm.Block{Kind: llm.Image, Data: image.Data, MIMEType: image.MimeType})
		} else if strings.TrimSpace(part.GetText()) != "" {
			blocks = append(blocks, llm.TextBlock(part.GetText()))
		}
	}
	return blocks
}

// snip drops old results at the model's wish. Those of the step that asked stay, since it has yet to read them.
func (r *run) snip(wishes []*pb.Snip) {
	for _, wish := range wishes {
		step := history.LastStep(r.history)
		if earlier, changed := history.Snip(r.history[:step], int(wish.KeepLast), wish.Tools); changed {
			r.replaceHistory("snip", "", append(earlier, history.WithoutThinking(r.history[step:])...))
		}
	}
}
