package upstream_test

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/app"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/source/mcp/mcptest"
	"github.com/toolyard/toolyard/internal/testkit"
)

// family is a server that never answers, with a grandchild in its group and one
// that has left it. Each writes its id to the file.
func family(file string) mcptest.Servers {
	const script = `trap '' TERM; echo $$ >>"$0"; sleep 600 & echo $! >>"$0"; (setsid sleep 600 & echo $! >>"$0"); wait`
	return mcptest.Servers{"s": {"command": "sh", "args": []string{"-c", script, file}}}
}

func expectEndedBy(t *testing.T, file string, end func()) {
	var pids []string
	testkit.Eventually(t, "the descendants to start", func() bool {
		text, _ := os.ReadFile(file)
		pids = strings.Fields(string(text))
		return len(pids) == 3
	})
	end()
	for _, pid := range pids {
		testkit.Eventually(t, "the end of process "+pid, func() bool {
			stat, err := os.ReadFile("/proc/" + pid + "/stat")
			return err != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}

func TestStopEndsAServerThatIsStillStarting(t *testing.T) {
	t.Parallel()
	file := scratch(t)
	expectEndedBy(t, file, apptest.Launch(t, family(file).Option(t)).Stop)
}

func TestNoDescendantOutlivesKill(t *testing.T) {
	if path := os.Getenv("TEST_MCP_CONFIG"); path != "" {
		apptest.Launch(t, func(c *app.Config) { c.MCPConfig = []string{path} })
		select {}
	}
	t.Parallel()
	file := scratch(t)
	toolyard := exec.Command(os.Args[0], "-test.run=^TestNoDescendantOutlivesKill$")
	toolyard.Env = append(os.Environ(), "TMPDIR="+t.TempDir(), "TEST_MCP_CONFIG="+family(file).Write(t, scratch(t)))
	if err := toolyard.Start(); err != nil {
		t.Fatal(err)
	}
	kill := func() {
		_ = toolyard.Process.Kill()
		_ = toolyard.Wait()
	}
	defer kill()
	expectEndedBy(t, file, kill)
}

func TestFrozenServerIsReplacedAfterACallTimesOut(t *testing.T) {
	t.Parallel()
	spec := mcptest.Spec{Journal: scratch(t)}
	s := start(t, mcptest.Servers{"s": spec.Entry().With("timeout", "500ms")})
	text, _ := os.ReadFile(spec.Journal)
	pid, err := strconv.Atoi(strings.Fields(string(text))[1])
	if err != nil || syscall.Kill(pid, syscall.SIGSTOP) != nil {
		t.Fatalf("cannot freeze %q", text)
	}
	// The input is more than a pipe holds.
	s.Expect(s.Exec("", "mcp__s__echo", `{"a":"`+strings.Repeat("x", 1<<18)+`"}`), apptest.Failed, "timed out")
	testkit.Eventually(t, "a new process", func() bool { return spec.Count("start") == 2 })
	awaitState(t, s, "s", ready)
}

func TestFrozenServerIsReplacedWhileCallsKeepComing(t *testing.T) {
	t.Parallel()
	spec := mcptest.Spec{Journal: scratch(t)}
	s := start(t, mcptest.Servers{"s": spec.Entry().With("timeout", "1s")})
	testkit.Check(syscall.Kill(testkit.Must(strconv.Atoi(strings.Fields(string(testkit.Must(os.ReadFile(spec.Journal))))[1])), syscall.SIGSTOP))
	var calls sync.WaitGroup
	defer calls.Wait()
	testkit.Eventually(t, "a new process", func() bool {
		calls.Go(func() { _, _ = s.ExecuteTool(t.Context(), &pb.ExecuteToolRequest{Name: "mcp__s__echo"}) })
		time.Sleep(200 * time.Millisecond)
		return spec.Count("start") > 1
	})
}

func TestAKeyInTheEntrysEnvStaysOutOfTheProcessList(t *testing.T) {
	t.Parallel()
	command := append([]string{"-c", `export SAW="<$0>"; exec "$@"`, "X-Key:${KEY}"}, mcptest.Spec{}.Command()...)
	// env stands for a launcher that is no shell.
	s := start(t, mcptest.Servers{"s": {"command": "env", "args": append([]string{"sh"}, command...), "env": map[string]string{"KEY": "a-value-to-hide"}}})
	s.Expect(s.Exec("", "mcp__s__env", "{}"), apptest.OK, "KEY=[redacted]", "<X-Key:${KEY}>")
}

func TestANewDenialRestartsAProgramThatIsNeverIdle(t *testing.T) {
	t.Parallel()
	spec, settings := mcptest.Spec{Journal: scratch(t)}, apptest.WriteFile(t, scratch(t), "{}")
	s := start(t, mcptest.Servers{"s": spec.Entry()}, func(c *app.Config) { c.Settings = append(c.Settings, settings) })
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() { _, _ = s.ExecuteTool(ctx, &pb.ExecuteToolRequest{Name: "mcp__s__wait"}) }()
	testkit.Eventually(t, "the long call", func() bool { return spec.Count("call wait") == 1 })
	apptest.WriteFile(t, settings, `{"permissions":{"deny":["Read(.env)"]}}`)
	awaitState(t, s, "s", idle)
	time.AfterFunc(200*time.Millisecond, cancel)
	if s.Expect(s.Exec("", "mcp__s__echo", "{}"), apptest.OK); spec.Count("start") != 2 {
		t.Error("the call went to the program that had the old rules")
	}
}
