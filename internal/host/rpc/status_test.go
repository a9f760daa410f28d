package rpc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/api/refusal"
	"github.com/toolyard/toolyard/internal/testkit"
)

func TestOnlyARefusalsOwnTextReachesTheCaller(t *testing.T) {
	down := refusal.New(pb.ErrorReason_STORE_UNAVAILABLE, "the store is unavailable")
	for err, want := range map[error]string{
		errors.New("dial db.internal"):           "Internal INTERNAL false",
		fmt.Errorf("%w: dial db.internal", down): "Unavailable STORE_UNAVAILABLE true",
	} {
		var log strings.Builder
		got := ToStatus(t.Context(), slog.New(slog.NewTextHandler(&log, nil)), err)
		contains(t, fmt.Sprintf("%v %s %v", status.Code(got), Reason(got), Retryable(got)), want)
		if contains(t, log.String(), "db.internal"); strings.Contains(got.Error(), "db.internal") {
			t.Errorf("the caller saw %v", got)
		}
	}
}

func TestEachReasonHasTheCodeThatTheProtoStates(t *testing.T) {
	source := testkit.Must(os.ReadFile("../../../proto/toolyard/v1/error.proto"))
	stated := regexp.MustCompile(`// ([A-Z_]+)\..*\n +(\w+) = `).FindAllStringSubmatch(string(source), -1)
	if len(stated) != len(pb.ErrorReason_name)-1 {
		t.Errorf("%d of %d reasons state a code", len(stated), len(pb.ErrorReason_name)-1)
	}
	for _, match := range stated {
		if got := codeOf(pb.ErrorReason(pb.ErrorReason_value[match[2]])); !strings.EqualFold(got.String(), strings.ReplaceAll(match[1], "_", "")) {
			t.Errorf("%s has the code %v, want %s", match[2], got, match[1])
		}
	}
}

func TestJSONWithUnknownNamesIsRefused(t *testing.T) {
	s := testkit.Must(NewServer(Config{HTTPListen: "127.0.0.1:0"}, Telemetry{}, func(s *grpc.Server) {
		pb.RegisterToolServiceServer(s, pb.UnimplementedToolServiceServer{})
		pb.RegisterChatServiceServer(s, pb.UnimplementedChatServiceServer{})
	}))
	defer s.Close()
	go func() { _ = s.Serve(t.Context(), nil) }()
	nested := func(n int) string { return `{"input":` + strings.Repeat(`{"a":`, n) + "1" + strings.Repeat("}", n+1) }
	for _, c := range [][]string{
		{"ToolService/CreateSession", `{"permission_mode":"plan"}`, "400", `no value \"plan\"`, "PERMISSION_MODE_PLAN", "google.rpc.ErrorInfo"},
		{"ToolService/CreateSession", `{"limits":{"denied":["Bash"]}}`, "400", "limits.denied", `mean \"deny\"`},
		{"ToolService/ExecuteTool", `{"callID":"c"}`, "400", "callID", "call_id"},
		{"ToolService/ExecuteTool", `{"name":`, "400"},
		{"ToolService/ExecuteTool", nested(998), "501"}, // with the request and the innermost value, 1,000 messages
		{"ToolService/ExecuteTool", nested(999), "400", "depth"},
		{"ToolService/ExecuteTool", nested(200_000), "400", "depth"},
		{"ToolService/ExecuteTool", nested(200), "501"},
		{"ToolService/ExecuteTool", `{"callId":"c","session_id":"s","input":{"anyKey":1}}`, "501"},
		{"ChatService/ListConversations", `{"pagesize":1}`, "400", "page_size"},
	} {
		contains(t, post(http.DefaultClient, "http://"+s.HTTPAddr()+"/toolyard.v1."+c[0], c[1]), c[2:]...)
	}
	const turn = `{"calls":[{"callID":"c"}]}`
	framed := string([]byte{0, 0, 0, 0, byte(len(turn))}) + turn
	contains(t, post(http.DefaultClient, "http://"+s.HTTPAddr()+"/toolyard.v1.ToolService/Turn", framed, "Content-Type", "application/connect+json"),
		"invalid_argument", "calls.callID", "call_id")
}

func TestReadinessFollowsItsCheck(t *testing.T) {
	t.Parallel()
	s := start(t, Config{}, Telemetry{})
	var broken atomic.Bool
	s.ReadyWhile(func(context.Context) error {
		if broken.Load() {
			return errors.New("the disk is full")
		}
		return nil
	})
	for _, want := range []string{"503", "200"} {
		broken.Store(want == "503")
		testkit.Eventually(t, want, func() bool {
			return strings.HasPrefix(post(http.DefaultClient, "http://"+s.HTTPAddr()+"/readyz", ""), want)
		})
	}
}
