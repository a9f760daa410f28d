package upstream_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/app"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/host/rpc"
	"github.com/toolyard/toolyard/internal/source/mcp/mcptest"
	"github.com/toolyard/toolyard/internal/testkit"
)

func setSecret(t testing.TB, s *apptest.Server, name, value string) {
	testkit.Must(pb.NewCredentialServiceClient(s.Conn).SetSecret(t.Context(), &pb.SetSecretRequest{Name: name, Value: value}))
}

func TestEachCallerHasAProgramOfTheirOwn(t *testing.T) {
	t.Parallel()
	own := mcptest.Spec{}.Entry().With("env", map[string]string{"WHO": "${caller}", "WHERE": "${workspaceFolder}"})
	s := start(t, mcptest.Servers{"own": own, "common": mcptest.Spec{}.Entry().With("shared", true)}, apptest.Team(t, "ann", "bo"),
		func(c *app.Config) { c.MCP.IdleTimeout = 300 * time.Millisecond })
	pids := map[string]bool{}
	for _, name := range []string{"ann", "bo"} {
		caller := s.Caller(name)
		caller.Expect(caller.Exec("", "mcp__own__env", "{}"), apptest.OK, "WHO="+name, "WHERE="+s.Path(name+"-"))
		caller.Expect(caller.Exec("", "mcp__own__roots", "{}"), apptest.OK, s.Path(name+"-"))
		pids[apptest.Text(caller.Exec("", "mcp__common__pid", "{}"))] = true
	}
	if len(pids) != 1 {
		t.Errorf("the shared server ran as %v", pids)
	}
	testkit.Eventually(t, "idle programs to stop", func() bool { return statusOf(t, s.Caller("root"), "own").GetCallersConnected() == 0 })
	s.Expect(s.Caller("ann").Exec("", "mcp__own__env", "{}"), apptest.OK, "WHO=ann")
}

func TestOnlyACallerSeesWhatTheirInstanceLists(t *testing.T) {
	t.Parallel()
	servers := map[string]*mcp.Server{}
	for key, name := range map[string]string{"ann-key": "weigh_giraffe", "bo-key": "feed_walrus", "cy-key": "weigh_giraffe"} {
		servers[key] = mcptest.Spec{Tools: []mcptest.Tool{{Name: name}, {Name: "both", Description: "For " + name}}}.Server()
	}
	url := serve(t, mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server { return servers[r.Header.Get("X-Key")] }, nil))
	s := start(t, mcptest.Servers{"zoo": {"url": url, "headers": map[string]string{"X-Key": "${secret:zoo}"}}}, apptest.Team(t, "ann", "bo", "cy"))
	ann, bo := s.Caller("ann"), s.Caller("bo")
	testkit.Eventually(t, "the advice", func() bool {
		return strings.Contains(apptest.Text(ann.Exec("", "mcp__zoo__weigh_giraffe", "{}")), "toolyard secret set zoo")
	})
	setSecret(t, ann, "zoo", "ann-key")
	setSecret(t, bo, "zoo", "bo-key")
	s.Expect(ann.Exec("", "mcp__zoo__weigh_giraffe", "{}"), apptest.OK)
	s.Expect(bo.Exec("", "mcp__zoo__feed_walrus", "{}"), apptest.OK)
	s.Expect(bo.Exec("", "mcp__zoo__weigh_giraffe", "{}"), apptest.Failed, "no tool named")
	s.Expect(ann.Exec("", "ToolSearch", `{"query":"select:mcp__zoo__both"}`), apptest.OK, "For weigh_giraffe")
	if found := apptest.Text(bo.Exec("", "ToolSearch", `{"query":"weigh a giraffe"}`)); strings.Contains(found, "weigh_giraffe") {
		t.Errorf("bo found: %s", found)
	}
	if status := statusOf(t, s.Caller("root"), "zoo"); status.GetLastError() != "" || status.GetCallersConnected() != 2 {
		t.Errorf("status: %v", status)
	}
	ann = s.Restart().Caller("ann")
	ann.Expect(ann.Exec("", "mcp__zoo__weigh_giraffe", "{}"), apptest.OK)
}

func TestSecretsAreSealedAndTheirKeyCanBeReplaced(t *testing.T) {
	t.Parallel()
	const first, second, value = "the-first-key-of-32-characters-or-more\n", "the-second-key-of-32-characters-or-more\n", "a-value-to-look-for"
	keys := apptest.WriteFile(t, scratch(t), first)
	spec := mcptest.Spec{}
	s := start(t, mcptest.Servers{"s": spec.Entry().With("env", map[string]string{"API_KEY": "${secret:key}"})}, func(c *app.Config) { c.SecretKeyFile = keys })
	setSecret(t, s, "key", value)
	for _, lines := range []string{second + first, second} {
		apptest.WriteFile(t, keys, lines)
		s = s.Restart()
		s.Expect(s.Exec("", "mcp__s__env", "{}"), apptest.OK, "API_KEY=[redacted]")
	}
	testkit.Check(filepath.WalkDir(s.Config.DataDir, func(path string, _ os.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), value) {
			t.Errorf("%s holds the secret", path)
		}
		return nil
	}))
	apptest.WriteFile(t, keys, first)
	s = s.Restart()
	s.Expect(s.Exec("", "mcp__s__env", "{}"), apptest.Failed, "--secret-key-file")
}

func TestACallerWhoLeavesAGroupGetsANewProgram(t *testing.T) {
	t.Parallel()
	s := start(t, mcptest.Servers{"s": mcptest.Spec{Journal: "journal"}.Entry()}, apptest.Team(t, "gateway"), func(c *app.Config) { c.RPC.Delegates = []string{"gateway"} })
	gateway := s.Caller("gateway")
	startsAfterCall := func(groups ...string) int {
		ctx := rpc.WithGroups(rpc.WithUser(t.Context(), "ann"), groups)
		s.Expect(testkit.Must(gateway.ExecuteTool(ctx, &pb.ExecuteToolRequest{Name: "mcp__s__echo"})).GetResult(), apptest.OK)
		return mcptest.Spec{Journal: testkit.Must(filepath.Glob(s.Path("ann-*/journal")))[0]}.Count("start")
	}
	if starts := [3]int{startsAfterCall("staff", "all"), startsAfterCall("staff", "all"), startsAfterCall("all")}; starts != [3]int{1, 1, 2} {
		t.Errorf("the program had started %v times", starts)
	}
}

func TestAProgramThatFailsForEveryCallerIsNotReady(t *testing.T) {
	t.Parallel()
	entry := mcptest.Spec{}.Entry()
	// Of all who might start it, only the operator has this folder.
	workspace := t.TempDir()
	apptest.WriteFile(t, filepath.Join(workspace, "repository"), "")
	entry = entry.With("args", append([]string{"-c", `cat repository && exec "$@"`, "sh", entry["command"].(string)}, entry["args"].([]string)...)).With("command", "sh")
	root := start(t, mcptest.Servers{"s": entry}, apptest.Team(t), func(c *app.Config) { c.Workspace = workspace }).Caller("root")
	// Each look at the status counts the tools, as nobody.
	for range 10 {
		time.Sleep(50 * time.Millisecond)
		if status := statusOf(t, root, "s"); status.GetState() == ready || status.GetCallersConnected() > 0 {
			t.Fatalf("status: %v", status)
		}
	}
	testkit.Eventually(t, "the reason", func() bool { return strings.Contains(statusOf(t, root, "s").GetStderrTail(), "repository") })
}
