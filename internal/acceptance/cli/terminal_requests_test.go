//go:build unix

package cli

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/gateway/app/gatewaytest"
	"github.com/toolyard/toolyard/internal/gateway/llm/llmtest"
	"github.com/toolyard/toolyard/internal/source/mcp/mcptest"
	"github.com/toolyard/toolyard/internal/testkit"
	"github.com/toolyard/toolyard/internal/tool"
)

func TestTerminalShowsTheRequestThatItAsksAbout(t *testing.T) {
	t.Parallel()
	model, second := llmtest.Start(t, llmtest.OpenAI), make(chan string)
	model.Handle(func(req llmtest.Request) llmtest.Reply {
		switch tail := req.Tail(); {
		case strings.HasPrefix(tail, "go"):
			return llmtest.Reply{Calls: []llmtest.Call{
				{Name: "Agent", Input: `{"description":"a","prompt":"first","run_in_background":true}`},
				{Name: "Agent", Input: `{"description":"b","prompt":"second","run_in_background":true}`},
			}}
		case strings.HasPrefix(tail, "first"):
			return llmtest.Use("Bash", `{"command":"rm precious"}`)
		case strings.HasPrefix(tail, "second"):
			return llmtest.Reply{Text: "Soon", Pieces: second, Calls: []llmtest.Call{
				{Name: "Bash", Input: fmt.Sprintf(`{"command":"touch top%sls"}`, strings.Repeat(`\n:`, 45))},
			}}
		}
		return llmtest.Say("Left alone.")
	})
	s := openScreen(t, chat(gatewaytest.Start(t, apptest.Start(t).Addr, model)))
	s.press("go\r").shows("command: rm precious", "1 Allow once")
	close(second)
	s.shows("Shell touch top", "command: rm precious")
	s.press("2\r").shows("more lines of this request", "!command: touch top", "1 Allow once")
	s.press("\x1b[5~").shows("command: touch top", "!more lines of this request")
	s.press("2\r").shows("Enter sends")
}

func TestTerminalTakesNoConsentForADenial(t *testing.T) {
	t.Parallel()
	model := llmtest.Start(t, llmtest.OpenAI, llmtest.Use("Write", `{"file_path":"f","content":"x"}`), llmtest.Say("Written."))
	s := openScreen(t, chat(gatewaytest.Start(t, apptest.Start(t).Addr, model)))
	s.press("go\r").shows("1 Allow once")
	for _, consent := range []string{"Yes, please", "go ahead", "1 and be quick"} {
		s.press(consent+"\r").shows("type the number", "> "+consent)
		s.press("\x03").shows("!> " + consent)
	}
	s.press("1:be quick\r").shows("Allowed: be quick", "Written.")
}

func TestTerminalSignsInToASource(t *testing.T) {
	t.Parallel()
	tools := apptest.Start(t, apptest.Mode(tool.ModeBypass), apptest.ConfigFile(t, gatewaytest.SignInSource(t)))
	s := openScreen(t, chat(gatewaytest.Start(t, tools.Addr, llmtest.Start(t, llmtest.OpenAI, llmtest.Use("api__tickets__count", `{}`), llmtest.Say("Counted.")))))
	s.press("count them\r").shows("Sign in to tickets", "\nhttp://127.0.0.1:", "1 Continue")
	s.mu.Lock()
	link := regexp.MustCompile("\x1b]8;[^;]*;(http[^\a\x1b]+)").FindSubmatch(s.raw)
	s.mu.Unlock()
	if link == nil {
		t.Fatal("the address is not a link")
	}
	s.press("1\r").shows("Continued", "/authorize")
	consent := testkit.Must(http.Get(string(link[1])))
	defer consent.Body.Close()
	confirmed := testkit.Must(http.Post(consent.Request.URL.String(), "", nil))
	defer confirmed.Body.Close()
	s.shows("three tickets", "Counted.")
}

func TestTerminalAnswersAnMCPServersForm(t *testing.T) {
	t.Parallel()
	tools := apptest.Start(t, apptest.Mode(tool.ModeBypass), mcptest.Servers{"club": mcptest.Spec{}.Entry()}.Option(t))
	s := openScreen(t, chat(gatewaytest.Start(t, tools.Addr, llmtest.Start(t, llmtest.OpenAI, llmtest.Use("mcp__club__ask", `{}`), llmtest.Say("Enrolled.")))))
	s.press("enrol me\r").shows("club: Who are you?", "1 Fill it in")
	s.press("1\r").shows("1/2 name")
	s.press("Ann\r\r").shows(`"name":"Ann"`, `"age":30`, "Enrolled.")
}
