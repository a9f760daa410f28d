package toolyard_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/app"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/testkit"
	toolyard "github.com/toolyard/toolyard/sdk/go"
)

func connect(t *testing.T, cfg toolyard.Config) *toolyard.Client {
	client := testkit.Must(toolyard.Connect(cfg))
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func counter(runs *int) toolyard.Tool {
	return toolyard.Func("count", "Count sheep.", func(_ context.Context, in struct{ Fail bool }) (string, error) {
		if *runs++; in.Fail {
			return "", errors.New("no sheep")
		}
		return "counted", nil
	})
}

func TestATurnOutlastsARestartAndAsksOnce(t *testing.T) {
	server, asked, runs := apptest.Start(t), 0, 0
	session := testkit.Must(connect(t, toolyard.Config{Address: server.Addr}).NewSession(t.Context(), nil, toolyard.Handlers{
		Tools: []toolyard.Tool{counter(&runs)},
		Approval: func(context.Context, *pb.ApprovalRequest) (*pb.ApprovalAnswer, error) {
			asked++
			server.Restart(func(c *app.Config) { c.RPC.Listen = server.Addr })
			return &pb.ApprovalAnswer{Allow: true}, nil
		},
	}))
	outcome := testkit.Must(session.Run(t.Context(), toolyard.Turn{Calls: []*pb.ToolCall{toolyard.Call("", "count", `{"Fail":true}`)}}))
	if server.Expect(outcome.Results[0], apptest.Failed, "no sheep"); asked != 1 || runs != 1 {
		t.Errorf("asked %d times, and ran %d times", asked, runs)
	}
	if found := testkit.Must(session.Search(t.Context(), "count sheep", 1)); found[0].Name != "count" {
		t.Errorf("found %v", found)
	}
}

func TestAPausedTurnGoesOnInAnotherClient(t *testing.T) {
	server, runs := apptest.Start(t), 0
	count := counter(&runs)
	count.Spec.ReadOnly = true
	handlers := toolyard.Handlers{Tools: []toolyard.Tool{count}}
	first := testkit.Must(connect(t, toolyard.Config{Address: server.Addr}).NewSession(t.Context(), nil, handlers))
	paused := testkit.Must(first.Run(t.Context(), toolyard.Turn{Calls: []*pb.ToolCall{
		toolyard.Call("", "count", `{"Fail":false}`), toolyard.Call("", "Write", `{"file_path":"a","content":"b"}`),
	}}))
	second := testkit.Must(connect(t, toolyard.Config{Address: server.Addr}).OpenSession(t.Context(), first.Info.SessionId, handlers))
	testkit.Check(second.Decide(t.Context(), paused.Pending.GetRequestId(), &pb.ApprovalAnswer{Allow: true}))
	outcome := testkit.Must(second.Run(t.Context(), toolyard.Turn{ID: paused.TurnID}))
	if server.Expect(outcome.Results[1], apptest.OK); runs != 1 || outcome.Pending != nil || toolyard.Text(outcome.Results[0]) != "counted" {
		t.Errorf("ran %d times, and gave %v", runs, outcome)
	}
}

func TestOverlappingTurnsAskThePersonOneAtATime(t *testing.T) {
	const turns = 3
	var open, asking, asked atomic.Int32
	server := apptest.Start(t)
	session := testkit.Must(connect(t, toolyard.Config{Address: server.Addr}).NewSession(t.Context(), nil, toolyard.Handlers{
		Approval: func(context.Context, *pb.ApprovalRequest) (*pb.ApprovalAnswer, error) {
			defer asking.Add(-1)
			if asked.Add(1); asking.Add(1) > 1 {
				t.Error("the person was asked two things at once")
			}
			// The person takes their time, so that the other requests could reach them.
			for open.Load() < turns && !t.Failed() {
				time.Sleep(time.Millisecond)
			}
			time.Sleep(50 * time.Millisecond)
			return &pb.ApprovalAnswer{Allow: true}, nil
		},
	}))
	var running sync.WaitGroup
	for i := range turns {
		running.Go(func() {
			write := toolyard.Call("", "Write", fmt.Sprintf(`{"file_path":"%d","content":""}`, i))
			for item, err := range session.Turn(t.Context(), toolyard.Turn{Overlap: true, Calls: []*pb.ToolCall{write}}) {
				if err != nil {
					t.Error(err)
				} else if item.GetEvent().GetRequest() != nil {
					open.Add(1)
				}
			}
		})
	}
	if running.Wait(); asked.Load() != turns {
		t.Errorf("the person was asked %d times", asked.Load())
	}
}

func TestCredentialsAndTypedErrors(t *testing.T) {
	const token = "0123456789abcdef0123456789abcdef"
	tokens := apptest.WriteFile(t, filepath.Join(t.TempDir(), "tokens"), "ann "+token)
	server := apptest.Start(t, func(c *app.Config) { c.RPC.TokensFile = tokens })
	_, err := connect(t, toolyard.Config{Address: server.Addr}).Search(t.Context(), "read", 1)
	if refused, ok := errors.AsType[*toolyard.Error](err); !ok || refused.Code != codes.Unauthenticated || refused.Retryable() {
		t.Errorf("without a token: %v", err)
	}
	client := connect(t, toolyard.Config{Address: server.Addr, Token: token})
	if _, err := client.Search(toolyard.WithUser(t.Context(), "bob"), "read", 1); toolyard.Reason(err) != pb.ErrorReason_NOT_A_DELEGATE {
		t.Errorf("for another user: %v", err)
	}
}
