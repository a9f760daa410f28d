//go:build integration

package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/toolyard/toolyard/internal/acceptance/binarytest"
	"github.com/toolyard/toolyard/internal/app/apptest"
)

// TestDocumentedCommands runs each shell block that shows output, on lines that
// start with "# →", against what `make run MCP=examples/mcp.json` starts.
func TestDocumentedCommands(t *testing.T) {
	example, err := os.ReadFile("../../../examples/mcp.json")
	if err != nil {
		t.Fatal(err)
	}
	// The installed copies, in place of downloads.
	installed := regexp.MustCompile(`"npx",\s*"args": \["-y", "@modelcontextprotocol/([a-z-]+)",? ?`).ReplaceAllString(string(example), `"mcp-$1", "args": [`)
	workspace := t.TempDir()
	apptest.WriteFile(t, filepath.Join(workspace, "hello.txt"), "Hello from a scratch workspace.\n")
	server := binarytest.Serve(t, filepath.Join(binaries, "toolyard"), nil,
		"--workspace", workspace, "--mcp-config", apptest.WriteFile(t, filepath.Join(t.TempDir(), "mcp.json"), installed))
	server.Dial(t)
	here := strings.NewReplacer("127.0.0.1:50051", server.Addr, "127.0.0.1:8051", server.HTTPAddr, "bin/toolyard", "toolyard")

	pages, _ := filepath.Glob("../../../docs/*.md")
	scratch, ran := t.TempDir(), 0
	for _, page := range append(pages, "../../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
			shown := regexp.MustCompile(`(?m)^# → (.*)$`).FindAllStringSubmatch(block[1], -1)
			if shown == nil {
				continue
			}
			ran++
			shell := exec.CommandContext(t.Context(), "sh", "-ec", here.Replace(block[1]))
			shell.Dir, shell.Env = scratch, append(os.Environ(), "PATH="+withBinaries(), "TOOLYARD_SERVER="+server.Addr)
			output, err := shell.CombinedOutput()
			for _, want := range shown {
				if err != nil || !strings.Contains(string(output), want[1]) {
					t.Errorf("in %s:\n%s\ngave (%v):\n%s\nwant %s", filepath.Base(page), block[1], err, output, want[1])
				}
			}
		}
	}
	if ran < 8 {
		t.Errorf("only %d blocks were found", ran)
	}
}
