package turn

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/discovery"
	"github.com/toolyard/toolyard/internal/excerpt"
	"github.com/toolyard/toolyard/internal/execute"
	"github.com/toolyard/toolyard/internal/hook"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/tool"
	"github.com/toolyard/toolyard/internal/wire"
)

// Names in a session's state.
const (
	userTextName = "turn/user-text"
	// QuietInputName, when set, keeps a sub-agent's next input from being
	// searched, because it is a skill's text and not a request.
	QuietInputName = "turn/quiet-input"
)

// work does what the run was ordered to.
func (u *run) work() {
	defer u.end()
	if u.turnID == "" {
		u.runCalls()
		u.finish()
		return
	}
	if u.userInput != "" {
		u.takeInput()
	}
	ranking := u.rankMeanwhile()
	u.runCalls()
	if u.ctx.Err() == nil && u.stopReason() == nil {
		u.attachDiscoveries(<-ranking)
		u.deliverInbox()
	}
	u.finish()
}

func (u *run) takeInput() {
	if u.session.Parent == "" {
		if !u.submitInput() {
			return
		}
		u.reportLateTools()
	} else if quiet, _ := u.state.Get(u.ctx, QuietInputName); quiet != nil {
		u.state.Set(QuietInputName, nil)
		return
	}
	u.state.Set(userTextName, []byte(excerpt.Chars(u.userInput, discovery.UserTextChars)))
	u.attachDiscoveries(u.runner.Prefetch.Rank(u.ctx, u.session, u.userInput, pb.DiscoveryTrigger_DISCOVERY_TRIGGER_USER_INPUT))
}

// submitInput ends what skills granted, runs the hooks on a person's message,
// and reports whether the message may reach the model.
func (u *run) submitInput() bool {
	if len(u.session.Settings.Granted)+len(u.session.Settings.Withheld) > 0 {
		s, err := u.runner.Sessions.Edit(u.ctx, u.session.Key, func(s *session.Settings) error {
			s.Granted, s.Withheld = nil, nil
			return nil
		})
		if err != nil {
			u.stop(pb.TurnStatus_TURN_STATUS_INPUT_BLOCKED, "The message was not taken, because the session could not be updated: "+err.Error())
			return false
		}
		u.session = s
	}
	said := u.runner.Hooks.Run(u.ctx, hook.Input{Event: hook.UserPromptSubmit, Session: u.session.ForCall(), Prompt: u.userInput})
	for _, notice := range said.Notices {
		u.write(nil, eventItem(wire.Event("", tool.Notice(notice))))
	}
	if said.Stop || said.Verdict == tool.Deny {
		u.stop(pb.TurnStatus_TURN_STATUS_INPUT_BLOCKED, cmp.Or(said.StopReason, said.Reason, "A hook refused the message."))
		return false
	}
	for _, text := range said.Context {
		u.write(nil, contextItem(text))
	}
	return true
}

// rankMeanwhile starts the prefetch that follows the model's step.
func (u *run) rankMeanwhile() <-chan discovery.Ranking {
	ranking := make(chan discovery.Ranking, 1)
	var userText []byte
	if len(u.calls) > 0 || u.assistantText != "" {
		userText, _ = u.state.Get(u.ctx, userTextName) // without it, prefetch has less to go on
	}
	if len(userText) == 0 && u.assistantText == "" {
		close(ranking)
		return ranking
	}
	s := u.session
	go func() {
		ranking <- u.runner.Prefetch.Rank(u.ctx, s, string(userText)+"\n"+u.assistantText, pb.DiscoveryTrigger_DISCOVERY_TRIGGER_ASSISTANT_TURN)
	}()
	return ranking
}

func (u *run) attachDiscoveries(ranking discovery.Ranking) {
	found := u.runner.Prefetch.Attach(u.ctx, u.state, ranking)
	if found.Discovery != nil {
		u.write(nil, eventItem(&pb.Event{Kind: &pb.Event_ToolDiscovery{ToolDiscovery: found.Discovery}}))
	}
	if found.SkillDiscovery != nil {
		u.write(nil, eventItem(&pb.Event{Kind: &pb.Event_SkillDiscovery{SkillDiscovery: found.SkillDiscovery}}))
	}
	for _, text := range found.Context {
		u.write(nil, contextItem(text))
	}
}

// deliverInbox removes each note in the batch that delivers it, so it arrives
// once. If the store is down, the notes wait for the next turn.
func (u *run) deliverInbox() {
	notes, _ := u.runner.Store.Values(u.ctx, u.live.ref, session.InboxPrefix)
	for _, name := range slices.Sorted(maps.Keys(notes)) {
		if value, changed := u.state.unsaved(name); changed && value == nil {
			continue
		}
		item := contextItem(string(notes[name]))
		if strings.HasPrefix(name, session.NoticePrefix) {
			item = eventItem(wire.Event("", tool.Notice(notes[name])))
		}
		u.write(func(b *session.Batch, _ int) { setState(b, name, nil) }, item)
	}
}

func (u *run) finish() {
	status, reason := pb.TurnStatus_TURN_STATUS_COMPLETED, ""
	if stopped := u.stopReason(); stopped != nil {
		status, reason = stopped.Status, stopped.StopReason
	} else if cause := context.Cause(u.ctx); errors.Is(cause, execute.ErrShutdown) {
		status = pb.TurnStatus_TURN_STATUS_INTERRUPTED
	} else if cause != nil {
		status, reason = pb.TurnStatus_TURN_STATUS_CANCELLED, "Stopped: "+cause.Error()+"."
	}
	var last []*Item
	if u.turnID != "" || status == pb.TurnStatus_TURN_STATUS_STOPPED {
		last = append(last, completedItem(status, reason))
	}
	u.write(func(b *session.Batch, _ int) { b.Close = true }, last...)
	if err := u.journal.flush(); err != nil && !errors.Is(err, session.ErrNotFound) {
		u.runner.Logger.WarnContext(u.ctx, "a run could not be stored", "session", u.session.ID, "run", u.id, "error", err)
	}
}
