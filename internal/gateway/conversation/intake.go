package conversation

import (
	"cmp"
	"context"
	"strings"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/history"
	"github.com/toolyard/toolyard/internal/gateway/llm"
)

// intakeAttempts is how often a message is shown to a tool server that keeps dying.
const intakeAttempts = 3

// What the model reads beside a message.
const (
	chosenNote    = "The user chose these tools for this message. Run one that is not in your tool list through ExecuteTool."
	scheduledNote = "A schedule sent this message. Nobody is there to answer questions or approve calls."
)

// begin starts the run, and fixes the preamble if it is the agent's first.
func (r *run) begin(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r.log(&pb.Entry{Kind: &pb.Entry_RunStarted{RunStarted: &pb.RunStarted{Model: r.model()}}})
	if r.preamble.System == "" {
		session, err := r.getSession(ctx)
		if err != nil {
			return err
		}
		r.preamble = r.service.preambleOf(session)
		r.pending.Preamble = &r.preamble
	}
	room, err := r.room()
	if err != nil {
		return err
	}
	if tokens := history.TextTokens(r.in.Text); tokens > room*3/4 {
		return endWith(pb.RunStatus_RUN_STATUS_LIMIT_REACHED,
			"The message was not sent: it has about %d tokens, and the model's context has room for %d. Put long text in a file for the model to read.", tokens, room*3/4)
	} else if strings.TrimSpace(r.in.Text) == "" {
		return endWith(pb.RunStatus_RUN_STATUS_FAILED, "The prompt is empty.")
	}
	r.enter(intake)
	return r.commit()
}

// takeIn has hooks and prefetch look at the message, and then adds it to the history.
func (r *run) takeIn(ctx context.Context) error {
	turn, err := r.screen(ctx)
	if err != nil {
		return err
	}
	if end := turn.end(); end != nil {
		return end
	}
	chosen, err := r.definitions(ctx, r.in.Chosen)
	if err != nil {
		return err
	}
	blocks := append([]llm.Block{llm.TextBlock(r.in.Text)}, turn.context...)
	if r.in.Origin == pb.MessageOrigin_MESSAGE_ORIGIN_SCHEDULE {
		blocks = append(blocks, note(scheduledNote))
	}
	if len(chosen) > 0 {
		blocks = append(blocks, note(chosenNote+"\n\n"+strings.Join(chosen, "\n\n")))
	}
	r.remember(llm.Message{Role: llm.User, Blocks: blocks, Prompt: true})
	r.enter(asking)
	return r.commit()
}

// screen repeats a turn that was cut off, since its hooks may not have had their say.
func (r *run) screen(ctx context.Context) (*turnLog, error) {
	for attempt := 1; ; attempt++ {
		turn, err := r.playTurn(ctx, &pb.TurnRequest{UserInput: r.in.Text})
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if status := turn.completed.Status; status != pb.TurnStatus_TURN_STATUS_INTERRUPTED && status != pb.TurnStatus_TURN_STATUS_CANCELLED {
			return turn, nil
		} else if attempt == intakeAttempts {
			return nil, endWith(pb.RunStatus_RUN_STATUS_FAILED, "The message was not sent: the tool server was cut off %d times while checking it.", attempt)
		}
		r.enter(intake)
		if err := r.commit(); err != nil {
			return nil, err
		}
	}
}

func (r *run) model() string { return cmp.Or(r.in.Model, r.service.Model.Name) }

// note marks text as the gateway's own, and not the user's.
func note(text string) llm.Block { return llm.TextBlock("<system-note>\n" + text + "\n</system-note>") }
