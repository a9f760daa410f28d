package conversation_test

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/gateway/app"
	"github.com/toolyard/toolyard/internal/gateway/app/gatewaytest"
	"github.com/toolyard/toolyard/internal/gateway/llm/llmtest"
	"github.com/toolyard/toolyard/internal/testkit"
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

func TestARewindThatAnOutageCutsShortSaysSoAndIsFinishedByRepeating(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		failing    int32
		arrives    bool
		left, says string
	}{
		"between the sessions":     {2, false, "first", "some files already put back; repeat this to finish"},
		"the first answer is lost": {1, true, "first", "may have begun; repeat this to finish"},
		"the last answer is lost":  {2, true, "start", "some files already put back"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, llmtest.OpenAI)
			var rewinds atomic.Int32
			outage := func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
				if method != pb.ToolService_RewindFiles_FullMethodName || rewinds.Add(1) != c.failing {
					return invoke(ctx, method, req, reply, conn, opts...)
				} else if c.arrives {
					testkit.Check(invoke(ctx, method, req, reply, conn, opts...))
				}
				return status.Error(codes.Unavailable, "error reading from server: EOF")
			}
			r.restart(func(c *app.Config) {
				c.ToolsDialOptions = append(c.ToolsDialOptions, grpc.WithChainUnaryInterceptor(outage))
			})
			apptest.WriteFile(t, r.tools.Path("a"), "start")
			write := func(conversation, text string) *gatewaytest.Stream {
				r.model.Add(llmtest.Use("Read", `{"file_path":"a"}`), llmtest.Use("Write", `{"file_path":"a","content":"`+text+`"}`), llmtest.Say("ok"))
				return r.Say(conversation, text).Expect(gatewaytest.Completed)
			}
			file := func() string { return string(testkit.Must(os.ReadFile(r.tools.Path("a")))) }
			first := write("", "first")
			r.model.Add(llmtest.Say("ok"))
			branch := r.fork(first.Conversation, r.Say(first.Conversation, "second").Message)
			write(branch, "instead")

			req := &pb.ForkRequest{ConversationId: branch, MessageId: first.Message, RewindFiles: true}
			_, err := r.Fork(t.Context(), req)
			refused(t, err, codes.Unavailable, "TOOLS_UNAVAILABLE")
			contains(t, "the error", fmt.Sprint(err), c.says, "tool server is unavailable")
			equal(t, "the file", file(), c.left)
			equal(t, "conversations", len(r.list()), 2)
			testkit.Must(r.Fork(t.Context(), req))
			equal(t, "the file after repeating", file(), "start")
			equal(t, "conversations after repeating", len(r.list()), 3)
		})
	}
}
