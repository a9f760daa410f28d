package upstream_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/mcp/mcptest"
)

func TestFirstSessionWaitsForAlwaysLoadedTools(t *testing.T) {
	slow := mcptest.Spec{Gate: filepath.Join(t.TempDir(), "gate")}
	s := apptest.Launch(t, mcptest.Servers{"slow": slow.Entry().With("alwaysLoad", []string{"echo"})}.Option(t))
	time.AfterFunc(200*time.Millisecond, func() { _ = os.WriteFile(slow.Gate, nil, 0o600) })
	created, err := s.CreateSession(t.Context(), nil)
	if !slices.ContainsFunc(created.GetSession().GetTools(), func(info *pb.ToolInfo) bool { return info.GetName() == "mcp__slow__echo" }) {
		t.Errorf("the session lacks the tool (%v)", err)
	}
}
