package upstream_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/source/mcp/client"
	"github.com/toolyard/toolyard/internal/source/mcp/mcptest"
	"github.com/toolyard/toolyard/internal/source/upstream"
	"github.com/toolyard/toolyard/internal/testkit"
)

func TestInstructionsAreCutAtTheirLimit(t *testing.T) {
	t.Parallel()
	most := strings.Repeat("x", upstream.MaxInstructionBytes-len("é"))
	for instructions, want := range map[string]string{most + "é": most + "é", most + "yé": most + "y"} {
		server := mcp.NewServer(&mcp.Implementation{Name: "s"}, &mcp.ServerOptions{Instructions: instructions})
		server.AddTool(&mcp.Tool{Name: "weigh", InputSchema: map[string]any{"type": "object"}}, nil)
		s := start(t, mcptest.Servers{"s": {"url": serve(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))}})
		_, told, _ := strings.Cut(apptest.Text(s.Exec("", "ToolSearch", `{"query":"select:mcp__s__weigh"}`)), "in its own words\n")
		if told, _, _ = strings.Cut(told, "\n"); told != want {
			t.Errorf("of %d bytes, the model was told %d, which end in %q", len(instructions), len(told), strings.TrimLeft(told, "x"))
		}
	}
}

func TestPromptsAreCutAtTheirLimit(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "s"}, &mcp.ServerOptions{PageSize: 300})
	for i := range client.MaxPrompts + 1 {
		server.AddPrompt(&mcp.Prompt{Name: fmt.Sprint("p", i)}, nil)
	}
	s := start(t, mcptest.Servers{"s": {"url": serve(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))}})
	door := testkit.Must(mcp.NewClient(&mcp.Implementation{Name: "c"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: "http://" + s.HTTPAddr + "/mcp"}, nil))
	defer door.Close()
	listed := 0
	for _, err := range door.Prompts(t.Context(), nil) {
		testkit.Check(err)
		listed++
	}
	if listed != client.MaxPrompts {
		t.Errorf("%d prompts are listed", listed)
	}
}
