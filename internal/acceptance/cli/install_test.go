//go:build integration

package cli

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/toolyard/toolyard/internal/acceptance/binarytest"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/gateway/llm/llmtest"
	"github.com/toolyard/toolyard/internal/process"
)

const checkout = "../../.."

func shell(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("bash", append([]string{"-ec", script, "bash"}, args...)...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// checkMainJob has a model read a file, through the binaries in dir.
func checkMainJob(t *testing.T, dir string) {
	workspace := t.TempDir()
	apptest.WriteFile(t, filepath.Join(workspace, "f"), "the answer")
	server := binarytest.Serve(t, filepath.Join(dir, "toolyard"), nil, "--workspace", workspace)
	model := llmtest.Start(t, llmtest.Anthropic, llmtest.Use("Read", `{"file_path":"f"}`), llmtest.Say("I have read it."))
	gateway := binarytest.Serve(t, filepath.Join(dir, "toolyard-gateway"), nil,
		"--tools", server.Addr, "--provider", "anthropic", "--model", "m", "--base-url", model.URL, "--api-key", llmtest.Key)
	output := shell(t, dir, `./toolyard-gateway chat --server "$1" -p read && cat "$2"/../*/audit.log`, gateway.Addr, workspace)
	if !strings.Contains(output, "I have read it.") || !strings.Contains(output, `"status":"ok"`) {
		t.Errorf("the chat and the audit log are:\n%s", output)
	}
}

func TestArchiveWorksElsewhere(t *testing.T) {
	dist := filepath.Join(t.TempDir(), "dist")
	shell(t, checkout, `make dist VERSION=v9.9.9 DIST="$1" PLATFORMS="$2"`, dist, runtime.GOOS+"/"+runtime.GOARCH)
	output := shell(t, dist, `shasum -c SHA256SUMS; tar -xzf ./*.tar.gz --strip-components 1; PATH=$PWD:$PATH; toolyard-gateway --version
		. completions/toolyard.bash; COMP_WORDS=(toolyard serve --work) COMP_CWORD=2; _complete_toolyard; echo "<${COMPREPLY[*]}>"`)
	if !strings.Contains(output, "toolyard-gateway v9.9.9") || !strings.Contains(output, "<--workspace>") {
		t.Errorf("got %s", output)
	}
	checkMainJob(t, dist)
}

func TestInstallFromAClone(t *testing.T) {
	bin := t.TempDir()
	shell(t, checkout, `git clone -q "file://$PWD" "$1/clone"; (cd "$1/clone"; GOBIN=$1 go install ./cmd/...); rm -rf "$1/clone"`, bin)
	checkMainJob(t, bin)
}

// freePorts returns the first of four free ports, below those that the system hands out.
func freePorts(t *testing.T) int {
	for first := 20_000 + os.Getpid()%1000*4; first < 30_000; first += 4 {
		free := 0
		for port := range 4 {
			if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", first+port)); err == nil && listener.Close() == nil {
				free++
			}
		}
		if free == 4 {
			return first
		}
	}
	t.Fatal("no free ports")
	return 0
}

func TestMakeRunPrintsWorkingCommandsAndStops(t *testing.T) {
	port := freePorts(t)
	cmd := exec.Command("make", "run", fmt.Sprint("PORT=", port))
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = checkout, write, write, append(os.Environ(), "ANTHROPIC_API_KEY=", "OPENAI_API_KEY=")
	run, err := process.Start(cmd)
	if err != nil || write.Close() != nil {
		t.Fatal(err)
	}
	defer run.Kill()
	var printed, output string
	lines := bufio.NewScanner(read)
	for lines.Scan() && !strings.Contains(lines.Text(), "Ctrl-C") {
		if printed += lines.Text() + "\n"; strings.HasPrefix(lines.Text(), "  bin/") {
			output += shell(t, checkout, lines.Text()+" || true")
		}
	}
	for _, want := range []string{"CronCreate", "Hello from a scratch workspace", "--model"} {
		if !strings.Contains(output, want) {
			t.Fatalf("the commands in\n%s\ngave\n%s\nwithout %q", printed, output, want)
		}
	}
	if err := syscall.Kill(-run.Pid(), syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	// The pipe ends once every process that holds it has.
	for lines.Scan() {
		t.Log(lines.Text())
	}
}
