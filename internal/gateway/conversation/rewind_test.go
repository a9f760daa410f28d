package conversation_test

import (
	"os"
	"testing"

	"google.golang.org/grpc/codes"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/llm/llmtest"
)

func TestARewindThatARunningOriginalRefusesChangesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, llmtest.OpenAI)
	write := func(name string) llmtest.Reply { return llmtest.Use("Write", `{"file_path":"`+name+`","content":"x"}`) }
	r.model.Add(write("a"), llmtest.Say("ok"), llmtest.Say("ok"), write("b"), llmtest.Say("ok"), calls(hold("h")))
	first := r.Say("", "first")
	branch := r.fork(first.Conversation, r.Say(first.Conversation, "second").Message)
	r.Say(branch, "instead")
	r.Send(&pb.ChatRequest{ConversationId: first.Conversation, Text: "wait"})
	<-r.probe.held

	_, err := r.Rewind(t.Context(), &pb.RewindRequest{ConversationId: branch, Target: &pb.RewindRequest_MessageId{MessageId: first.Message}})
	refused(t, err, codes.FailedPrecondition, "TURN_RUNNING")
	if _, err := os.Stat(r.tools.Path("b")); err != nil {
		t.Errorf("the rewind was refused, but took the branch's file: %v", err)
	}
}
