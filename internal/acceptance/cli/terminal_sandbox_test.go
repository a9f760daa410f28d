//go:build integration && linux

package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/gateway/app/gatewaytest"
	"github.com/toolyard/toolyard/internal/gateway/llm/llmtest"
)

func TestTerminalAsksAboutHostsAndPorts(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "the site's words") }))
	defer site.Close()
	host, curl := site.Listener.Addr().String(), llmtest.Use("Bash", `{"command":"curl -sSf --noproxy '' `+site.URL+`"}`)
	model := llmtest.Start(t, llmtest.OpenAI, curl, curl, llmtest.Use("Bash", `{"command":"touch f","open_port":8123}`), llmtest.Say("Served."))
	s := openScreen(t, chat(gatewaytest.Start(t, apptest.Start(t).Addr, model)))
	s.press("fetch it\r").shows("3 Allow and remember Bash(")
	s.press("3\r").shows("Allow Shell to connect to " + host + "?")
	s.press("2\r").shows("Denied · connect to "+host, "1 Allow once")
	s.press("1: only this once\r").shows("the site's words", "open_port: 8123", "1 Allow once")
	if sent := model.Last().Tail(); !strings.Contains(sent, "only this once") {
		t.Errorf("the note is not in %q", sent)
	}
	s.press("1\r").shows("port 8123 is open at http://127.0.0.1:", "Served.")
}
