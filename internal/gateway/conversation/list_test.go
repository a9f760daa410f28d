package conversation_test

import (
	"strings"
	"testing"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/llm/llmtest"
	"github.com/toolyard/toolyard/internal/testkit"
)

func TestASearchFindsAnswersAndWhatABranchInherited(t *testing.T) {
	t.Parallel()
	r := newRig(t, llmtest.OpenAI)
	find := func(query string) string {
		var titles []string
		for _, c := range testkit.Must(r.ListConversations(t.Context(), &pb.ListConversationsRequest{Query: query})).Conversations {
			titles = append(titles, c.Title)
		}
		return strings.Join(titles, "|")
	}
	r.model.Add(llmtest.Say("Hello."), llmtest.Reply{Thinking: []string{"musing"}, Calls: []llmtest.Call{stamp("postmark")}},
		llmtest.Say("It is in **Tromsø**,\x00 在北方的城市."), llmtest.Say("By ferry."))
	r.Say("", "other")
	id := r.Say("", "Where is the parcel?").Conversation
	equal(t, "an answer", find("TROMSØ 北方 parcel"), "Where is the parcel?")
	equal(t, "thinking and tools' results", find("musing")+find("postmark"), "")
	equal(t, "what is yet to be said", find("ferry"), "")

	r.Send(&pb.ChatRequest{ConversationId: id, MessageId: "later", Text: "How does it come?"}).Finish()
	testkit.Must(r.Fork(t.Context(), &pb.ForkRequest{ConversationId: id, MessageId: "later"}))
	r.restart()
	equal(t, "old and new words", find("tromsø ferry come"), "Where is the parcel?")
	equal(t, "with the branch", find("tromsø"), "(2) Where is the parcel?|Where is the parcel?")
	equal(t, "parts of two words", find("byferry"), "")
}
