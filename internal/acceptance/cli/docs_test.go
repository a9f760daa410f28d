//go:build integration

package cli

import (
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolyard/toolyard/internal/acceptance/binarytest"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/gateway/llm/llmtest"
)

// notRun has the reason for each block that is left out, by a text that it holds.
var notRun = map[string]string{
	"go install ./cmd/...":                    "it holds `make test`; TestMakeRun… and TestInstallFromAClone run the rest",
	"TOOLYARD_MODEL=claude-... make run":      "it needs a model's server; TestMakeRunKeepsAProjectsData has a scripted one",
	"make run MCP=examples/mcp.json\n":        "newReader starts what it does",
	"make run CONFIG=":                        "TestMakeRunWithTheExampleSources runs it",
	"make run USERS=":                         "TestMakeRunWithTwoUsers runs it",
	"docker compose":                          "it needs a Docker engine; acceptance/deploy renders the file",
	"helm install":                            "it needs a cluster; acceptance/deploy renders the chart",
	"go test -tags integration -v ./internal": "it runs tests",
	"toolyard mcp login":                      "it needs an OAuth provider and a browser; mcp/interop has both",
}

var (
	shellBlock  = regexp.MustCompile("(?s)```(?:sh|bash|shell|console)\n(.*?)```")
	shownOutput = regexp.MustCompile(`(?m)^# → (.*)$`)
	// holdsTerminal matches a line that does not return by itself: a server, or the interactive chat.
	holdsTerminal = regexp.MustCompile(`(?m)^(\w+=\S+ )?(toolyard|toolyard-gateway) (serve[^#\n]*# leave it running|chat( --resume)? +#).*$`)
)

// TestDocumentedCommands runs each page's shell blocks in order. Every command
// must succeed, and print what the lines that start with "# →" show.
func TestDocumentedCommands(t *testing.T) {
	pages := map[string]string{}
	for _, page := range manual(checkout) {
		pages[strings.TrimPrefix(page, checkout+"/")] = readFile(t, page)
	}
	afterMakeRun, unused := newReader(t), maps.Clone(notRun)
	for _, name := range slices.Sorted(maps.Keys(pages)) {
		var blocks []string
		for _, block := range shellBlock.FindAllStringSubmatch(pages[name], -1) {
			excused := false
			for mark := range notRun {
				if strings.Contains(block[1], mark) {
					excused = true
					delete(unused, mark)
				}
			}
			if !excused {
				blocks = append(blocks, block[1])
			}
		}
		if blocks == nil {
			continue
		}
		t.Run(name, func(t *testing.T) {
			r := afterMakeRun
			for _, block := range blocks {
				r.follow(t, block)
			}
		})
	}
	for mark := range unused {
		t.Errorf("no block holds %q any longer; take it out of notRun", mark)
	}
}

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// reader types a page's commands, at the servers that were started last.
type reader struct{ tools, gateway *binarytest.Server }

// newReader enters a small project, and starts what `make run MCP=examples/mcp.json` does, with a scripted model.
func newReader(t *testing.T) (r reader) {
	// The installed copies, in place of downloads.
	servers := regexp.MustCompile(`"npx",\s*"args": \["-y", "@modelcontextprotocol/([a-z-]+)",? ?`).
		ReplaceAllString(readFile(t, filepath.Join(checkout, "examples", "mcp.json")), `"mcp-$1", "args": [`)
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"hello.txt": "Hello from a scratch workspace.\n", "go.mod": "module project\n", "project.go": "package project\n", "examples/mcp.json": servers,
		"plugin/commands/review.md": "Review the change.\n", "plugin/agents/reader.md": "---\nname: reader\ndescription: Reads.\n---\nRead.\n",
		"plugin/.mcp.json": `{"mcpServers": {}}`, "plugin/hooks/hooks.json": `{"hooks": {}}`,
	} {
		apptest.WriteFile(t, name, text)
	}
	shell(t, ".", "git init -q && git add --intent-to-add hello.txt")

	model := llmtest.Start(t, llmtest.Anthropic)
	model.Handle(func(llmtest.Request) llmtest.Reply { return llmtest.Say("Scripted.") })
	for name, value := range map[string]string{
		"PATH": withBinaries(), "XDG_DATA_HOME": t.TempDir(), "TOOLYARD_PROVIDER": llmtest.Anthropic, "TOOLYARD_BASE_URL": model.URL, "ANTHROPIC_API_KEY": llmtest.Key,
	} {
		t.Setenv(name, value)
	}
	r.follow(t, "toolyard serve --mcp-config examples/mcp.json # leave it running\ntoolyard-gateway serve --model m # leave it running\n")
	return r
}

func (r *reader) follow(t *testing.T, block string) {
	var output string
	done := 0
	for _, at := range holdsTerminal.FindAllStringIndex(block, -1) {
		output += r.run(t, block[done:at[0]])
		line, _, _ := strings.Cut(block[at[0]:at[1]], "#")
		if done = at[1]; strings.Contains(line, " serve") {
			r.serve(t, line)
		} else {
			r.chat(t, line)
		}
	}
	output += r.run(t, block[done:])
	for _, want := range shownOutput.FindAllStringSubmatch(block, -1) {
		if !strings.Contains(output, want[1]) {
			t.Errorf("%s\ngave\n%s\nwithout %s", block, output, want[1])
		}
	}
}

// here puts the test's addresses in place of the default ones.
func (r *reader) here(script string) string {
	if r.gateway == nil {
		return script
	}
	return strings.NewReplacer(
		"127.0.0.1:50051", r.tools.Addr, "127.0.0.1:8051", r.tools.HTTPAddr, "127.0.0.1:50052", r.gateway.Addr, "bin/toolyard", "toolyard",
	).Replace("export TOOLYARD_SERVER=127.0.0.1:50051 TOOLYARD_TOOLS=127.0.0.1:50051 TOOLYARD_GATEWAY=127.0.0.1:50052\n" + script)
}

func (r *reader) run(t *testing.T, script string) string {
	// A server's line that lacks its comment would never return.
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-eo", "pipefail", "-c", r.here(script))
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\nfailed (%v):\n%s", script, err, output)
	}
	return string(output)
}

// serve starts a server on free loopback ports, whatever the line says.
func (r *reader) serve(t *testing.T, line string) {
	program, flags, _ := strings.Cut(strings.NewReplacer("…", llmtest.Key, " :50051", " 127.0.0.1:0").Replace(line), " serve")
	env := strings.Fields(program)
	program, env = env[len(env)-1], env[:len(env)-1]
	if program == "toolyard" {
		r.tools = binarytest.Serve(t, filepath.Join(binaries, program), append(env, "TOOLYARD_WORKSPACE=."), strings.Fields(flags)...)
		if strings.Contains(flags, "--mcp-config") {
			r.tools.Dial(t) // waits for the MCP servers
		}
	} else {
		r.gateway = binarytest.Serve(t, filepath.Join(binaries, program), append(env, "TOOLYARD_TOOLS="+r.tools.Addr), strings.Fields(flags)...)
	}
}

// chat sends a message in a real terminal, and waits for the answer.
func (r *reader) chat(t *testing.T, line string) {
	s := openScreen(t, exec.Command("bash", "-c", r.here("exec "+line)))
	s.press("Hello\r").shows("Scripted.", "Enter sends")
}
