//go:build integration

package web_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/app"
	"github.com/toolyard/toolyard/internal/app/apptest"
	gatewayapp "github.com/toolyard/toolyard/internal/gateway/app"
	"github.com/toolyard/toolyard/internal/gateway/app/gatewaytest"
	"github.com/toolyard/toolyard/internal/gateway/llm/llmtest"
)

type browser struct {
	*testing.T
	ctx context.Context
}

func startBrowser(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v; .ci/install installs it", err)
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.WSURLReadTimeout(2*time.Minute), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-gpu", true),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true))...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	browser{t, ctx}.do(chromedp.Navigate("about:blank"))
	return ctx
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b browser) open(gateway *gatewaytest.Gateway, path string) {
	b.do(chromedp.EmulateViewport(1280, 860), chromedp.Navigate("http://"+gateway.HTTPAddr+path))
}

func (b browser) read(expression string) string {
	value, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")")) // it fails during a navigation
	return value
}

// until waits for a script's condition, in which has(selector, text) and count(selector) are defined.
func (b browser) until(condition string) {
	b.Helper()
	script := `((has, count) => !!(` + condition + `))(
		(q, text = "") => [...document.querySelectorAll(q)].some((e) => e.textContent.includes(text)), (q) => document.querySelectorAll(q).length)`
	for deadline := time.Now().Add(45 * time.Second); b.read(script) != "true"; time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.screenshot("failure")
			b.Fatalf("never true: %s\nThe page says:\n%.3000s", condition, b.read("document.body.innerText"))
		}
	}
}

// find waits for an element, and for the scripts that act on it.
func (b browser) find(selector string) {
	b.Helper()
	b.until(`document.readyState == "complete" && !has("[data-settling]") && has(` + strconv.Quote(selector) + `)`)
}

func (b browser) click(selector string) {
	b.Helper()
	b.find(selector)
	b.read("document.querySelector(" + strconv.Quote(selector) + ").click()")
}

func (b browser) write(selector, keys string) {
	b.Helper()
	b.find(selector)
	b.read("document.querySelector(" + strconv.Quote(selector) + ").focus()")
	b.do(chromedp.KeyEvent(keys))
}

// screenshot saves a picture where SCREENSHOTS names a folder.
func (b browser) screenshot(name string) {
	if dir := os.Getenv("SCREENSHOTS"); dir != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		if err != nil || os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o644) != nil {
			b.Errorf("no screenshot: %v", err)
		}
	}
}

// screenshots saves a state in both themes, and at a phone's width, where nothing may stick out.
func (b browser) screenshots(name string) {
	b.Helper()
	b.screenshot(name)
	b.read(`document.documentElement.dataset.theme = "dark"`)
	b.do(chromedp.EmulateViewport(390, 760))
	b.until(`innerWidth == 390 && [...document.querySelectorAll("html, #scroller, #tools, .diff, dialog")].every((e) => e.scrollWidth <= e.clientWidth)`)
	b.screenshot(name + " phone")
	b.read(`delete document.documentElement.dataset.theme`)
	b.do(chromedp.EmulateViewport(1280, 860))
}

// say sends a message. A scripted Enter would type a line end too.
func (b browser) say(text string) {
	b.Helper()
	b.find("#send:enabled")
	b.write(composer, text)
	b.click("#send")
	b.until(`has("[data-kind=user]", ` + strconv.Quote(text) + `)`)
}

const composer = "#composer textarea"

func TestInABrowser(t *testing.T) {
	ctx := startBrowser(t)
	for name, check := range map[string]func(browser){
		"cards": checkCards, "requests": checkRequests, "recommendation": checkRecommendationStopAndReconnection,
		"tools": checkToolsWithoutAModel, "history": checkLongHistory, "forms": checkForms, "authentication": checkAuthentication, "long answer": checkLongAnswer,
		"team": checkTeam, "decisions": checkDecisions, "queue": checkQueue, "background": checkBackgroundAgent, "going back": checkGoingBack,
		"conversations": checkConversations, "outage": checkOutage, "tool runs": checkToolRuns, "failed source": checkFailedSource,
		"hosts and ports": checkHostsAndPorts, "sign-in": checkSignIn, "long request": checkLongRequestAndReload,
	} {
		t.Run(name, func(t *testing.T) {
			b := browser{t, ctx}
			defer b.do(chromedp.Navigate("about:blank"))
			check(b)
		})
	}
}

func todos(first, second string) llmtest.Reply {
	return llmtest.Use("TodoWrite", `{"todos":[{"content":"Find the retry loop","status":"`+first+`","activeForm":"Finding the retry loop"},`+
		`{"content":"Cap the delay","status":"`+second+`","activeForm":"Capping the delay"}]}`)
}

func checkCards(b browser) {
	tools := apptest.Start(b.T, apptest.Settings(b.T, `{"permissions":{"allow":["Edit"]}}`))
	apptest.WriteFile(b.T, tools.Path("retry.go"), "package retry\n\nfunc next(delay Duration) Duration {\n\treturn 2 * delay\n}\n")
	gateway := gatewaytest.Start(b.T, tools.Addr, llmtest.Start(b.T, llmtest.Anthropic,
		todos("in_progress", "pending"), llmtest.Use("Read", `{"file_path":"retry.go"}`), todos("completed", "in_progress"),
		llmtest.Use("Edit", `{"file_path":"retry.go","old_string":"2 * delay","new_string":"min(2*delay, Minute)"}`),
		llmtest.Use("Bash", `{"command":"git commit -am 'Cap the delay'"}`), llmtest.Say("Left **uncommitted**:\n\n```go\nreturn min(2*delay, Minute)\n```\n"+hostile)))
	b.open(gateway, "/")
	b.write(composer, "The retry delay grows without bound. Cap it at a minute.\r")
	b.until(`has("form[data-request]", "git commit") && has(".diff", "min(2*delay") && has("s", "Find the retry loop") && has("#conversations", "The retry") &&
		has("#activity", "Capping the delay")`)
	b.read(`document.querySelector("#composer textarea").value = ""`) // a scripted Enter types a line end although the page takes the key
	b.find("form[data-request]")
	b.screenshot("light")
	b.write("form[data-request] [name=reason]", "先别提交\r")
	const final = `has("[data-state=denied]", "先别提交") && has("strong", "uncommitted") && count(".prose pre span") && count("[data-kind=todo]") == 1 &&
		!has("#cards", "TodoWrite") && !window.taken && count("#stop[hidden]")`
	b.until(final)
	const cards = `[...document.querySelectorAll(".card")].map((c) => c.dataset.kind + ":" + c.dataset.state)`
	live := b.read(cards)
	b.click("a.brand")
	b.until(`has(".welcome")`)
	b.click("#conversations a")
	b.until(final)
	if restored := b.read(cards); restored != live {
		b.Errorf("live the cards were %s, and from history %s", live, restored)
	}
	b.click("[data-action=theme]")
	b.screenshot("dark")
	b.do(chromedp.EmulateViewport(390, 760))
	b.until(`innerWidth == 390 && document.documentElement.scrollWidth <= 390 && document.querySelector("#sidebar").getBoundingClientRect().right <= 0`)
	b.screenshot("phone")
	b.click("[data-action=theme]")
	b.click("[data-action=delete]")
	b.click("#confirm [value=delete]")
	b.until(`has("#conversations", "None yet")`)
}

func checkRequests(b browser) {
	tools := apptest.Start(b.T)
	apptest.WriteFile(b.T, tools.Path(".claude/skills/report/SKILL.md"), "---\ncontext: fork\n---\nReport.")
	gateway := gatewaytest.Start(b.T, tools.Addr, llmtest.Start(b.T, llmtest.OpenAI,
		llmtest.Use("EnterPlanMode", `{}`), llmtest.Use("ExitPlanMode", `{"plan":"# Steps"}`),
		llmtest.Use("AskUser", `{"questions":[{"question":"Which?","header":"H","options":[{"label":"Spring","description":"a"},{"label":"Winter","description":"b"}]}]}`),
		llmtest.Use("Skill", `{"skill":"report"}`), todos("completed", "in_progress"), llmtest.Use("Write", `{"file_path":"f","content":"x"}`), llmtest.Say("Reported."),
		llmtest.Use("Write", `{"file_path":"f","content":"y"}`), llmtest.Say("All done.")))
	b.open(gateway, "/")
	b.write(composer, "hi\r")
	b.until(`has("form .plan", "Steps")`)
	b.click("form[data-request] [value=allow]")
	b.write("form[data-request] [name=other0]", "\x1b")
	b.click("form[data-request] [name=question0][value='1']")
	b.click("form[data-request] [value=answer]")
	b.until(`has(".task:not([open])", "Report.") && has(".answers", "Winter") && has("[data-kind=skill] .progress", "50%") && has("[data-kind=skill] .cards form[data-request]")`)
	b.screenshot("skill")
	b.click("form[data-request] [value=remember]")
	b.until(`has("[data-kind=assistant]", "All done.") && has("[data-kind=skill][data-state=done] .tokens", "out")`)
}

func checkRecommendationStopAndReconnection(b browser) {
	pieces := make(chan string, 1)
	pieces <- "Thinking it over"
	defer close(pieces)
	gateway := gatewaytest.Start(b.T, apptest.Start(b.T).Addr, llmtest.Start(b.T, llmtest.OpenAI, llmtest.Reply{Pieces: pieces}, llmtest.Say("Fine."), llmtest.Say("Back again.")))
	b.open(gateway, "/")
	b.write(composer, "schedule a recurring prompt to remind me every morning\r")
	b.until(`has("[data-draft]", "Thinking it over") && has("#recommendation:not([hidden])", "CronCreate — Schedule") && document.activeElement.name == "text"`)
	b.screenshot("recommendation")
	b.click("[data-action=choose]")
	b.click("#stop:not([hidden])")
	b.until(`count("#recommendation[hidden]") && has("[data-state=interrupted]", "Thinking it over")`)
	b.write(composer, "go\r")
	b.until(`has("[data-kind=user] .badge", "CronCreate") && has("#cards", "Fine.")`)

	id, address := b.read(`location.pathname.slice(3)`), gateway.HTTPAddr
	gateway.Restart(func(c *gatewayapp.Config) { c.RPC.HTTPListen = address }).Say(id, "from elsewhere").Finish()
	b.until(`has("#cards", "Back again.") && count("[data-kind=user]") == 3`)
}

func checkToolsWithoutAModel(b browser) {
	servers := apptest.WriteFile(b.T, b.TempDir()+"/mcp.json", `{"mcpServers":{"tickets":{"command":"x","env":{"K":"${UNSET_IN_TESTS}"}}}}`)
	tools := apptest.Start(b.T, func(c *app.Config) { c.MCPConfig = []string{servers} })
	apptest.WriteFile(b.T, tools.Path("诗.txt"), "")
	gateway := gatewaytest.Start(b.T, tools.Addr, nil)
	b.open(gateway, "/")
	b.until(`has("#advice", "--model")`)
	b.click("a.view[href='/tools']")
	b.until(`has("[data-server=tickets]", "UNSET_IN_TESTS") && document.readyState == "complete"`)
	b.write("#search input", "find files by name")
	b.until(`has("#results li:nth-child(2)", "Glob") && count(".score")`)
	b.click("[data-tool=Glob]")
	b.until(`has("#schema", "pattern")`)
	b.write("#run [data-name=pattern]", "*")
	b.click("#run button.primary")
	b.until(`has("#outcome", "诗.txt")`)
	b.screenshot("tools")

	b.open(gateway, "/")
	b.find("#advice")
	gateway.Restart(func(c *gatewayapp.Config) {
		c.RPC.HTTPListen, c.Model = gateway.HTTPAddr, gatewayapp.ModelConfig{Model: "scripted", BaseURL: llmtest.Start(b.T, llmtest.OpenAI).URL}
	})
	b.until(`has("#send:enabled")`)
}

func checkLongHistory(b browser) {
	model := llmtest.Start(b.T, llmtest.OpenAI)
	model.Handle(func(llmtest.Request) llmtest.Reply { return llmtest.Say("好的。") })
	gateway := gatewaytest.Start(b.T, apptest.Start(b.T).Addr, model)
	var id string
	for i := range 500 {
		stream, err := gateway.Chat(b.Context(), &pb.ChatRequest{ConversationId: id, Text: fmt.Sprintf("第%d条", i)})
		for err == nil {
			var response *pb.ChatResponse
			if response, err = stream.Recv(); err == nil {
				id = response.GetConversationId()
			}
		}
	}
	b.open(gateway, "/c/"+id)
	b.until(`count(".card") == 1000 && has("#cards", "第499条")`)
	b.write(composer, "再来\r")
	b.until(`count(".card") == 1002`)
}
