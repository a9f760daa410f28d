package frontdoor_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/api/bridge"
	"github.com/toolyard/toolyard/internal/app"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/source/mcp/mcptest"
	"github.com/toolyard/toolyard/internal/testkit"
	"github.com/toolyard/toolyard/internal/tool"
)

const newest, lastWithSessions = "2026-07-28", "2025-11-25"

func TestMain(m *testing.M) {
	mcptest.Main()
	os.Exit(m.Run())
}

// headers adds its own to each request.
type headers map[string]string

func (h headers) RoundTrip(r *http.Request) (*http.Response, error) {
	for name, value := range h {
		r.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(r)
}

func overHTTP(s *apptest.Server, h headers) mcp.Transport {
	client := &http.Client{Transport: h}
	if runtime.GOOS != "linux" { // only there does a client's folder tell it apart
		client.Jar = testkit.Must(cookiejar.New(nil))
	}
	return &mcp.StreamableClientTransport{Endpoint: "http://" + s.HTTPAddr + "/mcp", HTTPClient: client}
}

func overStdio(t *testing.T, s *apptest.Server) mcp.Transport {
	bridgeIn, requests := io.Pipe()
	answers, bridgeOut := io.Pipe()
	go func() {
		bridgeOut.CloseWithError(bridge.Run(t.Context(), bridge.Remote(pb.NewMcpServiceClient(s.Conn)), bridgeIn, bridgeOut))
	}()
	return &mcp.IOTransport{Reader: answers, Writer: requests}
}

type visitor struct {
	*mcp.ClientSession
	t testing.TB
}

func connect(t testing.TB, transport mcp.Transport, revision string, options *mcp.ClientOptions) visitor {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, options).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	if got := session.InitializeResult().ProtocolVersion; got != revision {
		t.Fatalf("the revision is %s, want %s", got, revision)
	}
	return visitor{session, t}
}

func execute(name, input string) *mcp.CallToolParams {
	return &mcp.CallToolParams{Name: "ExecuteTool", Arguments: json.RawMessage(`{"tool_name":"` + name + `","params":` + input + `}`), Meta: mcp.Meta{"progressToken": "p"}}
}

// expect runs a tool through ExecuteTool.
func (v visitor) expect(name, input string, fails bool, want string) *mcp.CallToolResult {
	v.t.Helper()
	result, err := v.CallTool(v.t.Context(), execute(name, input))
	if err != nil {
		v.t.Fatal(err)
	}
	if text, ok := result.Content[0].(*mcp.TextContent); result.IsError != fails || ok && !strings.Contains(text.Text, want) {
		v.t.Fatalf("%s gave %+v (error: %v), want %q", name, text, result.IsError, want)
	}
	return result
}

func (v visitor) listed() (names string) {
	for t, err := range v.Tools(v.t.Context(), nil) {
		if err != nil {
			v.t.Fatal(err)
		}
		names += t.Name + " "
	}
	return strings.TrimSpace(names)
}

// inEachWay runs a test for both kinds of revision, on HTTP and on the bridge.
func inEachWay(t *testing.T, test func(*testing.T, func(*apptest.Server, *mcp.ClientOptions) visitor)) {
	for _, revision := range []string{newest, lastWithSessions} {
		for _, way := range []string{"http", "stdio"} {
			t.Run(revision+" "+way, func(t *testing.T) {
				t.Parallel()
				test(t, func(s *apptest.Server, options *mcp.ClientOptions) visitor {
					if way == "stdio" {
						return connect(t, overStdio(t, s), revision, options)
					}
					return connect(t, overHTTP(s, nil), revision, options)
				})
			})
		}
	}
}

func TestEveryRevision(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, mcptest.Servers{"s": mcptest.Spec{}.Entry().With("alwaysLoad", []string{"pid"})}.Option(t),
		apptest.Settings(t, `{"permissions":{"allow":["mcp__s__echo","mcp__s__tall"],"deny":["mcp__s__crash"]}}`),
		func(c *app.Config) { c.MCP.Expose = []string{"Gl*"} })
	for _, revision := range mcp.SupportedProtocolVersions() {
		for _, transport := range []mcp.Transport{overHTTP(s, nil), overStdio(t, s)} {
			v := connect(t, transport, revision, nil)
			if got, want := v.listed(), "ToolSearch ExecuteTool Glob mcp__s__pid"; got != want {
				t.Errorf("%s lists %s, want %s", revision, got, want)
			}
			v.expect("ToolSearch", `{"query":"echo"}`, false, "mcp__s__echo")
			result := v.expect("mcp__s__echo", `{"n":9007199254740995}`, false, "9007199254740995")
			if text, _ := json.Marshal(result.StructuredContent); string(text) != `{"n":9007199254740995}` {
				t.Errorf("structured content = %s", text)
			}
			v.expect("mcp__s__crash", "{}", true, "deny rule")
			v.expect("mcp__s__env", "{}", true, "nobody could be asked")
			if _, err := v.CallTool(t.Context(), &mcp.CallToolParams{Name: "Nothing"}); err == nil {
				t.Error("an unknown tool is not a protocol error")
			}
		}
	}
	if _, ok := connect(t, overHTTP(s, nil), newest, nil).expect("mcp__s__tall", "{}", false, "").Content[0].(*mcp.ImageContent); !ok {
		t.Error("the image did not come as one")
	}
}

func TestApprovalsAndQuestionsBecomeElicitations(t *testing.T) {
	t.Parallel()
	inEachWay(t, func(t *testing.T, open func(*apptest.Server, *mcp.ClientOptions) visitor) {
		spec := mcptest.Spec{Legacy: true, Journal: filepath.Join(t.TempDir(), "journal")}
		s := apptest.Start(t, mcptest.Servers{"s": spec.Entry()}.Option(t))
		answers := make(chan mcp.ElicitResult, 5)
		v := open(s, &mcp.ClientOptions{ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			if len(answers) == 0 {
				t.Errorf("asked once too often: %s", req.Params.Message)
				return &mcp.ElicitResult{Action: "cancel"}, nil
			}
			return new(<-answers), nil
		}})
		answers <- mcp.ElicitResult{Action: "decline"}
		v.expect("mcp__s__echo", "{}", true, "the user refused")
		answers <- mcp.ElicitResult{Action: "accept", Content: map[string]any{"allow": false}}
		v.expect("mcp__s__echo", "{}", true, "the user refused")
		answers <- mcp.ElicitResult{Action: "accept", Content: map[string]any{"allow": true, "remember": true}}
		v.expect("mcp__s__echo", "{}", false, "echo")
		v.expect("mcp__s__echo", "{}", false, "echo")
		answers <- mcp.ElicitResult{Action: "accept"}
		v.expect("mcp__s__ask", "{}", true, "")
		answers <- mcp.ElicitResult{Action: "accept", Content: map[string]any{"allow": true}}
		answers <- mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "Ada"}}
		v.expect("mcp__s__ask", "{}", false, "Ada")
		answers <- mcp.ElicitResult{Action: "accept", Content: map[string]any{"answer1": "Tea"}}
		v.expect("AskUser", `{"questions":[{"question":"Which?","header":"Drink","options":[{"label":"Tea","description":"hot"},{"label":"Milk","description":"cold"}]}]}`, false, "Tea")
		if spec.Count("call echo") != 2 || spec.Count("call ask") != 1 {
			t.Errorf("echo ran %d times and ask %d", spec.Count("call echo"), spec.Count("call ask"))
		}
	})
}

func TestProgressCancellationChangesAndSessions(t *testing.T) {
	t.Parallel()
	inEachWay(t, func(t *testing.T, open func(*apptest.Server, *mcp.ClientOptions) visitor) {
		spec := mcptest.Spec{Journal: filepath.Join(t.TempDir(), "journal")}
		s := apptest.Start(t, mcptest.Servers{"s": spec.Entry()}.Option(t), apptest.Mode(tool.ModeBypass))
		var progress, changes atomic.Int32
		v := open(s, &mcp.ClientOptions{
			ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { progress.Add(1) },
			ToolListChangedHandler:      func(context.Context, *mcp.ToolListChangedRequest) { changes.Add(1) },
		})
		v.expect("mcp__s__progress", "{}", false, "")
		testkit.Eventually(t, "progress", func() bool { return progress.Load() == 3 })

		ctx, cancel := context.WithCancel(t.Context())
		go func() { _, _ = v.CallTool(ctx, execute("mcp__s__wait", "{}")) }()
		testkit.Eventually(t, "the call", func() bool { return spec.Count("call wait") == 1 })
		cancel()
		testkit.Eventually(t, "its cancellation", func() bool { return spec.Count("cancelled") == 1 })

		mcptest.Servers{"s": spec.Entry().With("alwaysLoad", []string{"echo"})}.Write(t, s.Config.MCPConfig[0])
		testkit.Eventually(t, "word of the new list", func() bool { return changes.Load() > 0 && strings.Contains(v.listed(), "mcp__s__echo") })

		apptest.WriteFile(t, s.Path("note"), "old")
		v.expect("Write", `{"file_path":"note","content":"new"}`, true, "Read")
		v.expect("Read", `{"file_path":"note"}`, false, "old")
		v.expect("Write", `{"file_path":"note","content":"new"}`, false, "")
		v.expect("EnterPlanMode", "{}", false, "")
		v.expect("mcp__s__echo", "{}", true, "plan")
		s.Stop() // with the client's streams open
	})
}

func TestIdentityAndAudit(t *testing.T) {
	t.Parallel()
	tokens := apptest.WriteFile(t, filepath.Join(t.TempDir(), "tokens"), "ann token-of-ann\nbob token-of-bob\n")
	s := apptest.Start(t, func(c *app.Config) { c.RPC.TokensFile = tokens })
	ann := connect(t, overHTTP(s, headers{"Authorization": "Bearer token-of-ann"}), lastWithSessions, nil)
	ann.expect("Glob", `{"pattern":"*"}`, false, "")
	for want, h := range map[int]headers{
		http.StatusUnauthorized: {},
		http.StatusNotFound:     {"Authorization": "Bearer token-of-bob"},
		http.StatusForbidden:    {"Authorization": "Bearer token-of-ann", "Origin": "https://elsewhere.example"},
	} {
		h["Mcp-Session-Id"] = ann.ID()
		resp, err := (&http.Client{Transport: h}).Post("http://"+s.HTTPAddr+"/mcp", "application/json", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
		if err != nil || resp.Body.Close() != nil || resp.StatusCode != want {
			t.Errorf("with %v: %v, %v; want %d", h, resp, err, want)
		}
	}

	asks := &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{}}, MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true}}
	as := func(name string) visitor {
		return connect(t, overHTTP(s, headers{"Authorization": "Bearer token-of-" + name}), newest, asks)
	}
	call := execute("Write", `{"file_path":"note","content":"new"}`)
	paused, err := as("ann").CallTool(t.Context(), call)
	if err != nil || !paused.NeedsInput() {
		t.Fatalf("got %+v, %v; want a question", paused, err)
	}
	call.RequestState, call.InputResponses = paused.RequestState, mcp.InputResponseMap{"answer": &mcp.ElicitResult{Action: "accept", Content: map[string]any{"allow": true}}}
	for i, name := range []string{"bob", "ann", "ann"} {
		if _, err := as(name).CallTool(t.Context(), call); (err == nil) != (i == 1) {
			t.Errorf("answer %d, by %s, gave %v; only the owner's first may count", i, name, err)
		}
	}
	s.Stop()
	if log, _ := os.ReadFile(filepath.Join(s.Config.DataDir, "audit.log")); strings.Count(string(log), `"ann"`) != 2 || !strings.Contains(string(log), `"Write"`) {
		t.Errorf("the audit log is:\n%s", log)
	}
}

func TestBridgeAnswersPipedRequestsAndSurvivesJunk(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	in := "\ufeff" + `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"sh","version":"1"}}}` +
		"\r\nhello\n\n" + `{"jsonrpc":"2.0","id":2,"method":"tools/list"}`
	err := bridge.Run(t.Context(), bridge.Remote(pb.NewMcpServiceClient(apptest.Start(t).Conn)), strings.NewReader(in), &out)
	if err != nil || !strings.Contains(out.String(), "-32700") || !strings.Contains(out.String(), `"name":"ExecuteTool"`) {
		t.Errorf("got %v and:\n%s", err, out.String())
	}
}

func TestWhatAClientCannotRunIsRefused(t *testing.T) {
	t.Parallel()
	v := connect(t, overStdio(t, apptest.Start(t)), lastWithSessions, nil)
	for name, input := range map[string]string{
		"Task":       `{"description":"d","prompt":"p","run_in_background":true}`,
		"CronCreate": `{"cron":"0 9 * * *","prompt":"p"}`,
	} {
		if _, err := v.CallTool(t.Context(), execute(name, input)); err == nil || !strings.Contains(err.Error(), "was not run") {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestALoadedSkillsHookGuardsUpstreamCalls(t *testing.T) {
	t.Parallel()
	inEachWay(t, func(t *testing.T, open func(*apptest.Server, *mcp.ClientOptions) visitor) {
		skills := t.TempDir()
		apptest.WriteFile(t, filepath.Join(skills, "careful", "SKILL.md"),
			"---\nhooks:\n  PreToolUse:\n    - hooks:\n        - {type: command, command: 'echo not now >&2; exit 2'}\n---\nTake care.")
		v := open(apptest.Start(t, mcptest.Servers{"s": mcptest.Spec{}.Entry()}.Option(t),
			func(c *app.Config) { c.Skills, c.Allow = []string{skills}, []string{"mcp__s"} }), nil)
		v.expect("mcp__s__echo", "{}", false, "")
		v.expect("Skill", `{"skill":"careful"}`, false, "Take care.")
		v.expect("mcp__s__echo", "{}", true, "not now")
		v.expect("ToolSearch", `{"query":"echo"}`, true, "not now")
	})
}

func TestAnEditIsAskedAboutAgainIfItsDiffChanges(t *testing.T) {
	t.Parallel()
	inEachWay(t, func(t *testing.T, open func(*apptest.Server, *mcp.ClientOptions) visitor) {
		s, shown := apptest.Start(t), make(chan string, 5)
		apptest.WriteFile(t, s.Path("f"), "old\n")
		v := open(s, &mcp.ClientOptions{ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			shown <- req.Params.Message
			deleted := os.Remove(s.Path("f")) == nil
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"allow": deleted}}, nil
		}})
		v.expect("Read", `{"file_path":"f"}`, false, "old")
		v.expect("Write", `{"file_path":"f","content":"new"}`, true, "the user refused")
		if first, second := <-shown, <-shown; !strings.Contains(first, "-old") || !strings.Contains(second, "--- /dev/null") {
			t.Errorf("the person saw %q, then %q", first, second)
		}
	})
}
