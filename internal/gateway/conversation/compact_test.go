package conversation_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/app"
	"github.com/toolyard/toolyard/internal/gateway/app/gatewaytest"
	"github.com/toolyard/toolyard/internal/gateway/llm/llmtest"
)

const window = 16_000

func bulk(text string, bytes int) llmtest.Call {
	return llmtest.Call{Name: "ExecuteTool", Input: fmt.Sprintf(`{"tool_name":"Stamp","params":{"text":%q,"copies":%d}}`, text, bytes/len(text))}
}

// work has the model make these replies, and summarise when it is asked to.
func (r *rig) work(replies ...llmtest.Reply) {
	var next atomic.Int32
	r.model.Handle(func(req llmtest.Request) llmtest.Reply {
		if strings.Contains(req.Tail(), "Reply with the summary") {
			return llmtest.Say("We stamped things.")
		}
		return replies[min(int(next.Add(1)), len(replies))-1]
	})
}

func TestCompactionKeepsTheTodosTheSchemasAndTheRequest(t *testing.T) {
	onEach(t, func(t *testing.T, r *rig) {
		r.model.SetWindow(window)
		r.restart(func(c *app.Config) { c.Model.ContextWindow = window })
		replies := []llmtest.Reply{llmtest.Use("TodoWrite", `{"todos":[{"content":"Post the parcels","status":"in_progress","activeForm":"Posting"}]}`)}
		for i := range 12 {
			replies = append(replies, llmtest.Reply{Thinking: []string{"hm"}, Calls: []llmtest.Call{bulk(fmt.Sprint("n", i, " "), 4000)}})
		}
		r.work(append(replies, llmtest.Say("done"))...)
		s := r.Say("", "Hold a parcel at the depot").Expect(gatewaytest.Completed)
		equal(t, "text", s.Entries.Text(), "done")
		compaction := s.Entries[slices.Index(s.Entries.Kinds(), "compaction")].GetCompaction()
		if compaction.Summary != "We stamped things." || compaction.TokensAfter >= compaction.TokensBefore {
			t.Errorf("compaction = %v", compaction)
		}
		contains(t, "the briefing", r.model.Last().Messages[0].Text(), "We stamped things.", "[in_progress] Post the parcels", "## Stamp", `"copies"`, "Hold a parcel at the depot")
		if n := len(gatewaytest.Events(s.Entries, (*pb.Event).GetToolDiscovery)); n < 2 {
			t.Errorf("%d discoveries, so the tool was not suggested again", n)
		}
		r.restart()
		r.Say(s.Conversation, "thanks").Expect(gatewaytest.Completed)
		contains(t, "the history after a restart", r.model.Last().Prompt(), "We stamped things.")
	})
}

func TestResultsPastTheWindowAreTrimmed(t *testing.T) {
	for name, declared := range map[string]int{"a known window": window, "a window smaller than was said": 200_000} {
		t.Run(name, func(t *testing.T) {
			onEach(t, func(t *testing.T, r *rig) {
				r.model.SetWindow(window)
				r.restart(func(c *app.Config) { c.Model.ContextWindow = declared })
				huge := calls(bulk("a ", 25_000), bulk("b ", 25_000), bulk("c ", 25_000), bulk("d ", 25_000))
				r.work(huge, calls(stamp("small")), huge, llmtest.Say("done"))
				s := r.Say("", "go").Expect(gatewaytest.Completed)
				equal(t, "results", len(r.model.Last().Results()), 4)
				contains(t, "the results", r.model.Last().Tail(), "a a", "d d", "removed to save context")
				if logged := gatewaytest.Events(s.Entries, (*pb.Event).GetToolResult)[0]; len(logged.Content[0].GetText()) < 20_000 {
					t.Error("the log lost part of a result")
				}
			})
		})
	}
}

func TestAMessageThatCannotFitIsRefusedAndForgotten(t *testing.T) {
	t.Parallel()
	r := newRig(t, llmtest.OpenAI)
	r.restart(func(c *app.Config) { c.Model.ContextWindow = window })
	r.work(llmtest.Say("ok"))
	s := r.Say("", strings.Repeat("long ", 20_000)).Expect(gatewaytest.Limited, "was not sent")
	r.Say(s.Conversation, "short").Expect(gatewaytest.Completed)
	equal(t, "the history's start", r.model.Last().Prompt(), "short")
	r.restart(func(c *app.Config) { c.Model.ContextWindow = 2000 })
	r.Say("", "short").Expect(gatewaytest.Failed, "--context-window")
}

func TestSnipDropsOldResultsFromTheModelOnly(t *testing.T) {
	onEach(t, func(t *testing.T, r *rig) {
		r.work(llmtest.Reply{Thinking: []string{"hm"}, Calls: []llmtest.Call{bulk("old ", 400)}}, calls(bulk("new ", 400)),
			llmtest.Use("Snip", `{"keep_last":1,"tools":["Stamp"]}`), llmtest.Say("done"))
		s := r.Say("", "go").Expect(gatewaytest.Completed)
		body := r.model.Last().Body
		equal(t, "the old result is sent", bytes.Contains(body, []byte("old old")), false)
		equal(t, "the new result is sent", bytes.Contains(body, []byte("new new")), true)
		contains(t, "the log", fmt.Sprint(r.Log(s.Conversation)), "old old")
	})
}
