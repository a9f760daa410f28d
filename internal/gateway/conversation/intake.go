package conversation

import (
	"cmp"
	"context"
	"slices"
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
	if err := r.setMode(ctx); err != nil {
		return err
	}
	r.enter(intake)
	return r.commit()
}

func (r *run) setMode(ctx context.Context) error {
	if r.in.Mode == pb.PermissionMode_PERMISSION_MODE_UNSPECIFIED {
		return nil
	}
	return r.callTools(ctx, func(ctx context.Context) error {
		change, err := r.service.updateSession(ctx, &pb.UpdateSessionRequest{SessionId: r.Session, PermissionMode: r.in.Mode})
		if change != nil {
			r.log(change)
		}
		return err
	})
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
	said, err := r.said(ctx)
	if err != nil {
		return err
	} else if r.in.Origin == pb.MessageOrigin_MESSAGE_ORIGIN_BACKGROUND && len(turn.context) == 0 {
		return &outcome{Status: pb.RunStatus_RUN_STATUS_COMPLETED} // an earlier run was given the answer
	}
	if r.in.Origin == pb.MessageOrigin_MESSAGE_ORIGIN_BACKGROUND && r.in.Wakes == maxWakes {
		r.notify("Background agents have started %d runs in a row, which is the limit. The answers of any that start now wait for your next message.", maxWakes)
	}
	blocks := slices.Concat(said, turn.context)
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

// said is the message as the model gets it.
func (r *run) said(ctx context.Context) ([]llm.Block, error) {
	if r.in.Origin == pb.MessageOrigin_MESSAGE_ORIGIN_BACKGROUND {
		return []llm.Block{note(r.in.Text)}, nil
	}
	blocks := []llm.Block{llm.TextBlock(r.in.Text)}
	if !r.in.HasImages {
		return blocks, nil
	}
	err := r.service.persist(ctx, func() error {
		page, _, err := r.service.Store.Entries(ctx, r.Conversation, r.First-1, 1)
		for _, entry := range page {
			for _, image := range entry.GetUserMessage().GetImages() {
				blocks = append(blocks, llm.Block{Kind: llm.Image, Data: image.Data, MIMEType: image.MimeType})
			}
		}
		return err
	})
	return blocks, err
}

// screen repeats a turn that was cut off, since its hooks may not have had their say.
func (r *run) screen(ctx context.Context) (*turnLog, error) {
	for attempt := 1; ; attempt++ {
		req := &pb.TurnRequest{}
		if r.in.Origin != pb.MessageOrigin_MESSAGE_ORIGIN_BACKGROUND { // nobody wrote that, so it only fetches the news
			req.UserInput = r.in.Text
		}
		turn, err := r.playTurn(ctx, req)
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
