package conversation_test

import (
	"strings"
	"testing"

	"github.com/toolyard/toolyard/internal/gateway/app/gatewaytest"
	"github.com/toolyard/toolyard/internal/gateway/llm/llmtest"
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
