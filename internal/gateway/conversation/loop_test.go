package conversation_test

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/gateway/app"
	"github.com/toolyard/toolyard/internal/gateway/app/gatewaytest"
	"github.com/toolyard/toolyard/internal/gateway/llm/llmtest"
	"github.com/toolyard/toolyard/internal/tool"
)

func TestARunIsLoggedInOrder(t *testing.T) {
	onEach(t, func(t *testing.T, r *rig) {
		r.model.Add(llmtest.Reply{Thinking: []string{"hm"}, Text: "On it.", Calls: []llmtest.Call{stamp("a")}}, llmtest.Say("All done 完成."))
		s := r.Say("", "go").Expect(gatewaytest.Completed)
		equal(t, "kinds", strings.Join(s.Entries.Kinds(), " "), "user_message run_started thinking text usage tool_call tool_result text usage run_ended")
		equal(t, "text", s.Entries.Text(), "On it.\nAll done 完成.")
		equal(t, "result", r.model.Last().Results()[0].Text, "a")
		usage, requests := s.Entries[len(s.Entries)-1].GetRunEnded().Usage, r.model.Requests()
		equal(t, "output tokens", usage.OutputTokens, 2*llmtest.OutputTokens)
		equal(t, "cached tokens", usage.CacheReadTokens, llmtest.CachedTokens)
		equal(t, "input tokens", int(usage.InputTokens), requests[0].Tokens()+requests[1].Tokens()-llmtest.CachedTokens)
	})
}

func TestRequestsOnlyGrow(t *testing.T) {
	onEach(t, func(t *testing.T, r *rig) {
		apptest.WriteFile(t, r.tools.Path("AGENTS.md"), "Indent with tabs.")
		r.restart(func(c *app.Config) { c.SystemPrompt = "Be terse." })
		r.model.Add(calls(stamp("a"), stamp("b")), llmtest.Use("ToolSearch", `{"query":"postmark"}`), llmtest.Say("one"), calls(stamp("c")), llmtest.Say("two"))
		s := r.Say("", "first")
		apptest.WriteFile(t, r.tools.Path("AGENTS.md"), "Indent with spaces.")
		r.restart(func(c *app.Config) { c.SystemPrompt = "Be florid." })
		r.Say(s.Conversation, "second").Expect(gatewaytest.Completed)
		requests := r.model.Requests()
		contains(t, "the system prompt", requests[0].System, "Be terse.", "Indent with tabs.", "ToolSearch")
		for i, next := range requests[1:] {
			before := requests[i]
			if next.System != before.System || !reflect.DeepEqual(next.Tools, before.Tools) || !reflect.DeepEqual(next.Messages[:len(before.Messages)], before.Messages) {
				t.Errorf("request %d does not extend the one before", i+1)
			}
			if r.model.Provider == llmtest.Anthropic {
				equal(t, "cache marks", bytes.Count(next.Body, []byte(`"cache_control":{"type":"ephemeral"}`)), 3)
			}
		}
	})
}

func TestArgumentsKeepBigIntegersAndKeyOrder(t *testing.T) {
	onEach(t, func(t *testing.T, r *rig) {
		const input = `{"z":9007199254740993,"a":1}`
		r.model.Add(llmtest.Use("Stamp", input), llmtest.Say("ok"))
		r.Say("", "go")
		equal(t, "input", r.model.Last().Messages[1].Calls[0].Input, input)
	})
}

func TestImagesReachTheModelUnlessItRefusesThem(t *testing.T) {
	onEach(t, func(t *testing.T, r *rig) {
		r.writePicture("dot.png")
		r.model.Add(calls(llmtest.Call{Name: "Read", Input: `{"file_path":"dot.png"}`}, stamp("a")),
			llmtest.Reply{Status: 400, Body: `{"error":{"message":"This model does not support image input."}}`}, llmtest.Say("ok"))
		r.Say("", "look").Expect(gatewaytest.Completed)
		equal(t, "images at first", r.model.Requests()[1].Messages[2].Images, 1)
		equal(t, "images afterwards", r.model.Last().Messages[2].Images, 0)
	})
}

func (r *rig) writePicture(name string) {
	var data bytes.Buffer
	if err := png.Encode(&data, image.NewGray(image.Rect(0, 0, 8, 8))); err != nil {
		r.t.Fatal(err)
	}
	apptest.WriteFile(r.t, r.tools.Path(name), data.String())
}

func TestNoBlankTextIsSentBack(t *testing.T) {
	onEach(t, func(t *testing.T, r *rig) {
		r.model.Add(llmtest.Reply{EmptyText: true, Calls: []llmtest.Call{stamp("")}}, llmtest.Reply{Text: " \n", Calls: []llmtest.Call{stamp(" ")}},
			llmtest.Reply{Thinking: []string{"only this"}}, llmtest.Say("ok"))
		s := r.Say("", "go").Expect(gatewaytest.Completed)
		contains(t, "the notice", gatewaytest.Events(s.Entries, (*pb.Event).GetNotice)[0].Text, "without an answer")
		equal(t, "open drafts", len(s.Drafts), 0)
		r.Say(s.Conversation, "again").Expect(gatewaytest.Completed) // the endpoint refuses blank text
	})
}

func TestACallThatWasCutOffNeverRuns(t *testing.T) {
	onEach(t, func(t *testing.T, r *rig) {
		cut := llmtest.Call{Name: "Write", Input: `{"file_path":"a.txt","content":"half of i`}
		for _, reply := range []llmtest.Reply{
			{Calls: []llmtest.Call{cut}, Stop: llmtest.Truncated},
			{Calls: []llmtest.Call{cut}},
			{Calls: []llmtest.Call{{Name: "Stamp"}}, Stop: llmtest.Truncated},
		} {
			r.model.Add(reply, llmtest.Say("ok"))
			s := r.Say("", "go").Expect(gatewaytest.Completed)
			contains(t, "the result", r.model.Last().Tail(), "cut off", "did not run")
			equal(t, "stored arguments", r.model.Last().Messages[1].Calls[0].Input, "{}")
			equal(t, "cards", len(gatewaytest.Events(s.Entries, (*pb.Event).GetToolCall)), 0)
		}
		if _, err := os.Stat(r.tools.Path("a.txt")); err == nil {
			t.Error("the file was written")
		}
		r.model.Add(calls(llmtest.Call{Name: "Stamp", Input: `{'text': 1}`}, llmtest.Call{Name: "functions.Stamp"}, stamp("whole")), llmtest.Say("ok"))
		r.Say("", "go")
		contains(t, "the result", r.model.Last().Tail(), "not a JSON object", "functions_Stamp")
		equal(t, "calls run", r.probe.runs(), "whole")
	})
}

func TestThinkingIsReplayedIntactAfterARestart(t *testing.T) {
	onEach(t, func(t *testing.T, r *rig) {
		thoughts := []string{"first <b>\n", llmtest.Redacted, "", "second 思考"}
		if r.model.Provider == llmtest.OpenAI {
			thoughts = thoughts[3:]
		}
		r.model.Add(llmtest.Reply{Thinking: thoughts, Calls: []llmtest.Call{stamp("a")}},
			llmtest.Reply{Thinking: []string{"never signed"}, Stop: llmtest.Truncated}, llmtest.Say("ok"))
		s := r.Say("", "go").Expect(gatewaytest.Limited, "--max-tokens")
		r.restart()
		r.Say(s.Conversation, "go on").Expect(gatewaytest.Completed) // the endpoint checks the signatures
		var replayed []string
		for _, message := range r.model.Last().Messages {
			for _, thought := range message.Thinking {
				replayed = append(replayed, thought.Text)
			}
		}
		if !slices.Equal(replayed, thoughts) {
			t.Errorf("replayed %q, want %q", replayed, thoughts)
		}
	})
}

func TestThinkingThatIsRefusedIsLeftOut(t *testing.T) {
	t.Parallel()
	r := newRig(t, llmtest.Anthropic)
	r.model.Add(llmtest.Reply{Thinking: []string{"hm"}, Calls: []llmtest.Call{stamp("a")}},
		llmtest.Reply{Status: 400, Body: `{"error":{"message":"The block is bound to a different conversation."}}`}, llmtest.Say("ok"))
	r.Say("", "go").Expect(gatewaytest.Completed)
	equal(t, "thinking", len(r.model.Last().Messages[1].Thinking), 0)
}

func TestCallsGetIDsOfTheirOwn(t *testing.T) {
	t.Parallel()
	r := newRig(t, llmtest.OpenAI)
	piece := func(head, name, arguments string) string {
		return fmt.Sprintf(`{"tool_calls":[{%s"function":{"name":%q,"arguments":%q}}]}`, head, name, arguments)
	}
	const zero, named = `"index":0,`, `"index":0,"id":"call_0",`
	for _, deltas := range [][]string{
		{piece(named, "Stamp", `{"text":"a"}`)},
		{piece(named, "Stamp", `{"text":"b"}`)},
		{piece("", "Stamp", `{"text":"c"}`), piece("", "Stamp", `{"text":"d"}`)},
		{piece(named, "Stamp", `{"text"`), piece(named, "Stamp", `:"e"}`), piece(named, "Stamp", "")},
		{piece(zero+`"id":"x",`, "Stamp", ""), piece(zero, "", `{"text":"f"}`), piece(zero+`"id":"y",`, "Stamp", ""), piece(zero, "", `{"text":"g"}`)},
		{piece(named, "Stamp", `{"text":"h"}`), piece(named, "Stamp", `{"text":"i"}`)},
		{piece(zero, "Stamp", `{"text"`), piece(`"index":1,`, "Stamp", `{"text"`), piece(zero, "", `:"j"}`), piece(`"index":1,`, "", `:"k"}`)},
		{`{"tool_calls":[{"id":"","function":{"name":"Stamp","arguments":{"text":"l"}},"extra_content":{"google":{"thought_signature":"sig"}}}]}`},
	} {
		r.model.Add(llmtest.Reply{Deltas: deltas}) // which finishes with "stop"
	}
	r.model.Add(llmtest.Say("ok"))
	r.Say("", "go").Expect(gatewaytest.Completed)
	var results []string
	for _, message := range r.model.Last().Messages {
		for _, result := range message.Results {
			results = append(results, result.Text)
		}
	}
	equal(t, "calls run", r.probe.runs(), "a b c d e f g h i j k l")
	equal(t, "results", strings.Join(results, " "), r.probe.runs())
	contains(t, "the request", string(r.model.Last().Body), `"extra_content":{"google":{"thought_signature":"sig"}}`)
}

func TestEveryStopReasonEndsTheRunClearly(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		provider, stop string
		want           pb.RunStatus
		requests       int
	}{
		{llmtest.Anthropic, "stop_sequence", gatewaytest.Completed, 1},
		{llmtest.Anthropic, "pause_turn", gatewaytest.Completed, 2},
		{llmtest.Anthropic, "model_context_window_exceeded", gatewaytest.Completed, 2},
		{llmtest.Anthropic, "refusal", gatewaytest.Refused, 1},
		{llmtest.Anthropic, "schema_enforcement_failed", gatewaytest.Failed, 1},
		{llmtest.OpenAI, "content_filter", gatewaytest.Refused, 1},
		{llmtest.OpenAI, "length", gatewaytest.Limited, 1},
		{llmtest.Responses, "content_filter", gatewaytest.Refused, 1},
		{llmtest.Responses, "max_output_tokens", gatewaytest.Limited, 1},
	} {
		t.Run(c.provider+"/"+c.stop, func(t *testing.T) {
			r := newRig(t, c.provider)
			r.model.Add(llmtest.Reply{Text: "So", Stop: c.stop}, llmtest.Say("on"))
			r.Say("", "go").Expect(c.want)
			equal(t, "requests", len(r.model.Requests()), c.requests)
		})
	}
}

func TestRepeatsAreStoppedAndPollingIsNot(t *testing.T) {
	t.Parallel()
	r := newRig(t, llmtest.Anthropic)
	r.model.Handle(func(llmtest.Request) llmtest.Reply { return calls(stamp("same")) })
	s := r.Say("", "go").Expect(gatewaytest.Limited, "repeated itself")
	equal(t, "requests", len(r.model.Requests()), 10)
	contains(t, "the sixth request", r.model.Requests()[5].Tail(), "same calls")
	equal(t, "notices", len(gatewaytest.Events(s.Entries, (*pb.Event).GetNotice)), 1)

	r.model.Handle(func(req llmtest.Request) llmtest.Reply {
		if len(req.Messages) > 100 {
			return llmtest.Say("ready")
		}
		apptest.WriteFile(t, r.tools.Path("state"), fmt.Sprint("progress ", len(req.Messages)))
		return llmtest.Use("Read", `{"file_path":"state"}`)
	})
	r.Say("", "poll").Expect(gatewaytest.Completed)
	if bytes.Contains(r.model.Last().Body, []byte("same calls")) {
		t.Error("polling drew a warning")
	}
}

func TestBudgetsEndARunawayLoop(t *testing.T) {
	t.Parallel()
	r := newRig(t, llmtest.OpenAI)
	r.model.Handle(func(req llmtest.Request) llmtest.Reply { return calls(stamp(fmt.Sprint(len(req.Messages)))) })
	r.restart(func(c *app.Config) { c.MaxSteps = 3 })
	s := r.Say("", "go").Expect(gatewaytest.Limited, "3 steps", "--max-steps")
	r.restart(func(c *app.Config) { c.MaxSteps, c.TokenBudget = 0, 100 })
	r.Say(s.Conversation, "go on").Expect(gatewaytest.Limited, "--token-budget")
	equal(t, "requests", len(r.model.Requests()), 4)
}

func TestDeferredToolsRunHoweverTheyAreCalled(t *testing.T) {
	t.Parallel()
	r := newRig(t, llmtest.Anthropic)
	r.model.Add(calls(stamp("direct"), llmtest.Call{Name: "ExecuteTool", Input: `{"tool_name":"Glob","params":{"pattern":"*"}}`},
		llmtest.Call{Name: "Stamp", Input: `{"text":1}`}, llmtest.Call{Name: "ToolSearch", Input: `{"query":"stamp"}`}), llmtest.Say("ok"), llmtest.Say("ok"))
	r.Say("", "go")
	last := r.model.Last()
	contains(t, "the system prompt", last.System, "ToolSearch", "ExecuteTool")
	equal(t, "Stamp is listed", last.Has("Stamp"), false)
	equal(t, "the direct call", last.Results()[0].Text, "direct")
	equal(t, "the core tool failed", last.Results()[1].IsError, false)
	contains(t, "the error", last.Results()[2].Text, `"copies"`)
	_, found, _ := strings.Cut(last.Results()[3].Text, "## ")
	equal(t, "Stamp ranks first", strings.HasPrefix(found, "Stamp\n"), true)

	r.Send(&pb.ChatRequest{Text: "go", Limits: &pb.ToolLimits{Deny: []string{"ToolSearch"}}}).Finish()
	equal(t, "Stamp is listed when nothing can be searched", r.model.Last().Has("Stamp"), true)
}

func TestTheFirstRequestIsSmallBesideTheCatalog(t *testing.T) {
	var catalog []tool.Tool
	size := 0
	for i := range 527 {
		spec := tool.Spec{
			Name: fmt.Sprintf("mcp__depot__task_%d", i), Description: strings.Repeat(fmt.Sprintf("Handles parcel kind %d. ", i), 10),
			Schema: fmt.Appendf(nil, `{"type":"object","properties":{"text":{"type":"string","description":%q}}}`, strings.Repeat("What to write. ", 22)),
		}
		size += len(fmt.Sprintf(`{"name":%q,"description":%q,"input_schema":%s},`, spec.Name, spec.Description, spec.Schema))
		catalog = append(catalog, tool.New(spec, func(context.Context, tool.Call, probeInput) (tool.Result, error) { return tool.Text("ok"), nil }))
	}
	onEach(t, func(t *testing.T, r *rig) {
		r.model.Add(llmtest.Say("ok"))
		r.Say("", "Handle the parcel of kind 7")
		if sent := len(r.model.Last().Body); sent*100 > size*7 {
			t.Errorf("the first request has %d bytes, over 7%% of the catalog's %d", sent, size)
		}
	}, apptest.Tools(catalog...))
}
