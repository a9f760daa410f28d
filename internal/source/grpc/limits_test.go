package grpc_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	testpb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/source"
	"github.com/toolyard/toolyard/internal/testkit"
)

func TestAResponsePastALimitFailsOnlyItsCall(t *testing.T) {
	t.Parallel()
	addr, _, _ := serve(t, withReflection, grpc.ChainUnaryInterceptor(inflate))
	s := start(t, "grpc: %q", addr)
	s.Expect(s.Exec("", unary, fmt.Sprintf(`{"responseSize":%d}`, source.MaxMessageBytes)), apptest.Failed, "larger than max", "67108864", "may have taken effect")
	s.Expect(s.Exec("", unary, `{"responseSize":1}`), apptest.OK)
}

func TestADescriptorSetPastALimitIsRefused(t *testing.T) {
	t.Parallel()
	addr, _, _ := serve(t, withReflection)
	large := apptest.WriteFile(t, filepath.Join(t.TempDir(), "large.binpb"), "")
	testkit.Check(os.Truncate(large, source.MaxMessageBytes+1))
	dense := apptest.WriteFile(t, filepath.Join(t.TempDir(), "dense.binpb"), strings.Repeat("\x0a\x00", 2_000_000))
	for path, want := range map[string]string{large: "at most 64 MiB", dense: "limit of 16000000 values"} {
		if problem := statusOf(t, start(t, "grpc: %q, descriptors: %q", addr, path)).GetLastError(); !strings.Contains(problem, want) {
			t.Errorf("the problem is %q, want %q", problem, want)
		}
	}
}

// inflate answers with a payload of the size that was asked for.
func inflate(_ context.Context, req any, _ *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
	return &testpb.SimpleResponse{Payload: &testpb.Payload{Body: make([]byte, req.(*testpb.SimpleRequest).GetResponseSize())}}, nil
}
