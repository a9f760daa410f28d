package frontdoor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolyard/toolyard/internal/app"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/source/mcp/mcptest"
	"github.com/toolyard/toolyard/internal/testkit"
	"github.com/toolyard/toolyard/internal/tool"
)

// stranger is a model behind a client that nothing tells from its namesakes. It passes on the handle that it was last given.
type stranger struct {
	visitor
	handle string
}

func newStranger(t *testing.T, s *apptest.Server, options *mcp.ClientOptions) *stranger {
	proxied := &http.Client{Transport: headers{"X-Forwarded-For": "192.0.2.1"}}
	return &stranger{visitor: connect(t, &mcp.StreamableClientTransport{Endpoint: "http://" + s.HTTPAddr + "/mcp", HTTPClient: proxied}, newest, options)}
}

func (c *stranger) call(name string, arguments map[string]any) (text string) {
	if c.handle != "" {
		arguments["toolyard_session"] = c.handle
	}
	for _, part := range testkit.Must(c.CallTool(c.t.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments})).Content {
		text += part.(*mcp.TextContent).Text + "\n"
	}
	c.learn(text)
	return text
}

func (c *stranger) learn(text string) {
	if given := regexp.MustCompile(`"toolyard_session": "(\w+)"`).FindStringSubmatch(text); given != nil {
		c.handle = given[1]
	}
}

func (c *stranger) says(name, input, want string) {
	c.t.Helper()
	if got := c.call("ExecuteTool", map[string]any{"tool_name": name, "params": json.RawMessage(input)}); !strings.Contains(got, want) {
		c.t.Errorf("%s %s gave %q, want %q", name, input, got, want)
	}
}

func TestClientsThatNothingTellsApartShareNoSession(t *testing.T) {
	t.Parallel()
	for name, capabilities := range map[string]*mcp.ClientCapabilities{"with an empty list of roots": nil, "without roots": {}} {
		t.Run(name, func(t *testing.T) {
			s := apptest.Start(t, mcptest.Servers{"s": mcptest.Spec{}.Entry()}.Option(t), apptest.Settings(t, `{"permissions":{"allow":["Write","Bash"]}}`))
			apptest.WriteFile(t, s.Path("sub/f"), "old")
			var asked atomic.Int32
			options := &mcp.ClientOptions{Capabilities: capabilities, ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"allow": asked.Add(1) == 1, "remember": true}}, nil
			}}
			a, b := newStranger(t, s, options), newStranger(t, s, options)
			write := fmt.Sprintf(`{"file_path":%q,"content":"new"}`, s.Path("sub/f"))
			a.says("mcp__s__echo", "{}", "echo {}")
			a.says("Read", `{"file_path":"sub/f"}`, "old")
			a.says("Bash", `{"command":"cd sub"}`, "")

			b.says("mcp__s__echo", "{}", "the user refused")
			b.says("Write", write, "Read it first")
			b.says("Bash", `{"command":"ls"}`, "sub")

			s.Restart(func(c *app.Config) { c.RPC.HTTPListen = s.HTTPAddr })
			a.says("mcp__s__echo", "{}", "echo {}")
			a.says("Write", write, "+1 -1")
			a.says("Bash", `{"command":"pwd"}`, "/sub")
		})
	}
}

func TestAHandleCountsOnlyIfItWasGiven(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, apptest.Mode(tool.ModeBypass), func(c *app.Config) { c.MCP.Expose = []string{"Read"} })
	apptest.WriteFile(t, s.Path("f"), "old")
	a, b := newStranger(t, s, nil), newStranger(t, s, nil)
	for listed := range a.Tools(t.Context(), nil) {
		if takes := strings.Contains(fmt.Sprint(listed.InputSchema), "toolyard_session"); takes == (listed.Name == "ToolSearch") {
			t.Errorf("%s has the schema %v", listed.Name, listed.InputSchema)
		}
	}
	a.handle, b.handle = "default", "default"
	a.call("Read", map[string]any{"file_path": "f"})
	b.says("Write", `{"file_path":"f","content":"new"}`, "Read it first")
	if got := a.call("Read", map[string]any{"file_path": "f"}); strings.Contains(got, "toolyard_session") {
		t.Errorf("a call with a handle was given another: %s", got)
	}
	a.says("Write", `{"file_path":"f","content":"new"}`, "+1 -1")
}

func TestASkillsPromptGivesTheHandleOfTheSessionThatItBinds(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	apptest.WriteFile(t, s.Path(".claude/skills/careful/SKILL.md"), "---\ndisallowed-tools: Glob\n---\nTake care.")
	c := newStranger(t, s, nil)
	for _, message := range testkit.Must(c.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "careful"})).Messages {
		c.learn(message.Content.(*mcp.TextContent).Text)
	}
	c.says("Glob", `{"pattern":"*"}`, "was not run")
}
