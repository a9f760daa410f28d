//go:build integration

package web_test

import (
	"os"
	"strings"

	"github.com/chromedp/chromedp"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/app"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/gateway/app/gatewaytest"
	"github.com/toolyard/toolyard/internal/gateway/llm/llmtest"
)

const (
	allow = "form[data-request] [value=allow]"
	typed = `document.querySelector("#composer textarea").value`
)

func (b browser) contains(text string, parts ...string) {
	b.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			b.Errorf("%q is not in %s", part, text)
		}
	}
}

func checkDecisions(b browser) {
	const path = "services/billing/internal/invoices/reminders/schedule_of_reminders.go"
	tools, long := apptest.Start(b.T), strings.Repeat("weekly, monthly, ", 12)
	apptest.WriteFile(b.T, tools.Path(path), "package reminders\n\n// "+long+"daily\nconst every = 7\n")
	model := llmtest.Start(b.T, llmtest.Anthropic, llmtest.Use("Read", `{"file_path":"`+path+`"}`),
		llmtest.Use("Edit", `{"file_path":"`+path+`","old_string":"absent","new_string":"x"}`),
		llmtest.Use("Edit", `{"file_path":"`+path+`","old_string":"daily","new_string":"hourly"}`), llmtest.Use("Bash", `{"command":"rm -r services"}`),
		llmtest.Use("AskUser", `{"questions":[{"question":"Which?","header":"H","options":[{"label":"Spring","description":"a"},{"label":"Winter","description":"b"}]}]}`),
		llmtest.Use("RunScript", `{"code":"await tools.Write({file_path: 'g', content: 'x'})"}`))
	b.open(gatewaytest.Start(b.T, tools.Addr, model), "/")
	b.say("Remind people more often")
	b.until(`has("form .diff .added", "hourly") && count("[data-kind=request]") == 1 && has("[data-state=error]") && has("#conversations", "waiting")`)
	b.write("form[data-request] [name=reason]", "keep it short")
	b.screenshots("approval")

	// Presses go on landing on whichever button is there: first quickly, and then as a slow double click.
	b.read(`(async () => {
		const press = (detail) => document.querySelector("` + allow + `")?.dispatchEvent(new MouseEvent("click", {detail, bubbles: true, cancelable: true}));
		const wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
		press(1);
		const next = new MutationObserver(() => press(1));
		next.observe(document.querySelector("#cards"), {childList: true, subtree: true});
		while (!document.querySelector("form[data-request]")?.textContent.includes("rm -r")) await wait(20);
		next.disconnect();
		press(1);
		while ("settling" in document.body.dataset) await wait(20);
		press(2);
		window.pressed = true;
	})()`)
	b.until(`window.pressed && has("form[data-request]:not([aria-busy])", "rm -r") && has("[data-kind=request]", "Allowed: keep it short")`)
	b.click(deny)
	b.write("[name=other0]", "but not December")
	b.click("[name=question0][value='1']")
	b.click("form[data-request] [value=answer]")
	b.until(`has("form[data-request]", "Allow")`)
	if b.read(`document.querySelector(".card .card form") == null`) == "true" {
		b.click(allow) // the script itself
	}
	b.until(`has(".card .card[data-kind=tool]", "Write") && has(".card .card form .diff", "+x")`)
	b.write("form[data-request] [name=reason]", "half a thought")
	b.screenshots("script")
	b.click("#stop")
	b.until(typed + ` == "half a thought"`)
	b.contains(string(model.Last().Body), "keep it short", "Winter. Note: but not December")
	if _, err := os.Stat(tools.Path(path)); err != nil {
		b.Errorf("the second request was approved unseen: %v", err)
	}
}

func checkQueue(b browser) {
	pieces := make(chan string)
	model := llmtest.Start(b.T, llmtest.OpenAI, todos("completed", "in_progress"), llmtest.Reply{Text: "Working on it", Pieces: make(chan string)},
		llmtest.Use("TodoWrite", `{"todos":[{"content":"Another task","status":"pending","activeForm":"x"}]}`),
		llmtest.Reply{Text: "Writing", Pieces: pieces, Calls: []llmtest.Call{{Name: "Write", Input: `{"file_path":"f","content":"x"}`}}}, llmtest.Say("Written."), llmtest.Say("Planned."), llmtest.Say("Elsewhere."))
	gateway := gatewaytest.Start(b.T, apptest.Start(b.T).Addr, model)
	b.open(gateway, "/")
	b.say("first")
	b.until(`has("[data-draft]", "Working on it") && has("[data-status='in progress']")`)
	const menu = `document.querySelector("#mode")`
	choose := func(mode string) {
		b.read(menu + `.value = "PERMISSION_MODE_` + mode + `", ` + menu + `.dispatchEvent(new Event("change"))`)
	}
	choose("PLAN")
	b.say("queued")
	b.click("#stop")
	b.until(typed + ` == "queued" && ` + menu + `.value.endsWith("PLAN") && has("[data-state=unsent]", "Not sent") && !has("[data-status='in progress']") && has("#stop[hidden]")`)
	b.screenshots("stopped")

	choose("DEFAULT")
	b.click("#send")
	b.until(`has("[data-draft]", "Writing") && count("[data-kind=todo]") == 2 && has("[data-kind=todo]", "Cap the delay")`)
	choose("PLAN")
	b.say("plan the rest")
	b.until(`has("[data-state=queued]", "will run in plan mode")`)
	close(pieces)
	b.click(allow) // in plan mode it would be denied unasked
	b.until(`has("#cards", "Planned.") && has("[data-kind=notice]", "now plan") && ` + menu + `.value.endsWith("PLAN")`)
	gateway.Send(&pb.ChatRequest{ConversationId: b.read(`location.pathname.slice(3)`), Text: "from another tab", PermissionMode: pb.PermissionMode_PERMISSION_MODE_DEFAULT})
	b.until(`has("#cards", "Elsewhere.") && ` + menu + `.value.endsWith("DEFAULT")`)
}

func checkBackgroundAgent(b browser) {
	model, answer := llmtest.Start(b.T, llmtest.OpenAI), make(chan string)
	model.Handle(func(req llmtest.Request) llmtest.Reply {
		switch tail := req.Tail(); {
		case req.Prompt() == "search":
			return llmtest.Reply{Text: "It is in", Pieces: answer}
		case req.Prompt() == "fail":
			return llmtest.Reply{Status: 401}
		case strings.HasPrefix(tail, "start "):
			return llmtest.Use("Agent", `{"description":"look","prompt":"`+strings.Fields(tail)[1]+`","run_in_background":true}`)
		case strings.Contains(tail, "Oslo"):
			return llmtest.Say("The agent says Oslo.")
		case strings.HasPrefix(tail, "talk"):
			return llmtest.Reply{Text: "Talking", Pieces: make(chan string)}
		}
		return llmtest.Say("Noted.")
	})
	b.open(gatewaytest.Start(b.T, apptest.Start(b.T).Addr, model), "/")
	b.say("start search")
	b.until(`has("#cards", "Noted.") && has("[data-kind=tool][data-state=running]", "It is in") && has("#stop-agents:not([hidden])")`)
	b.screenshots("background")
	b.say("talk")
	b.until(`has("[data-draft]", "Talking")`)
	b.write(composer, "\x1b")
	b.until(`has("[data-state=interrupted]", "Talking")`)
	b.write(composer, "\x1b")
	answer <- " Oslo"
	close(answer)
	b.until(`has("[data-kind=tool][data-state=done]") && has("#cards", "The agent says Oslo.") && count("#cards > [data-kind=user]") == 2`)
	b.say("start fail")
	b.until(`has("[data-kind=tool][data-state=error]", "401")`)
}

func checkOutage(b browser) {
	tools, pieces := apptest.Start(b.T), make(chan string)
	gateway := gatewaytest.Start(b.T, tools.Addr, llmtest.Start(b.T, llmtest.OpenAI,
		llmtest.Reply{Text: "Looking", Pieces: pieces, Calls: []llmtest.Call{{Name: "Glob", Input: `{"pattern":"*"}`}}}, llmtest.Say("Found.")))
	b.open(gateway, "/")
	b.say("look")
	b.until(`has("[data-draft]", "Looking")`)
	tools.Stop()
	close(pieces)
	b.until(`has("#trouble", "toolyard serve") && has("[data-kind=notice]", "does not answer") && !has("body", "dial tcp")`)
	b.screenshot("outage")
	page := b.read("location.href")
	b.open(gateway, "/tools?tool=Glob")
	b.until(`has("#results .problem") && has("#detail .problem")`)
	tools.Restart(func(c *app.Config) { c.RPC.Listen = tools.Addr })
	b.until(`has("[data-tool=Grep]") && has("#schema") && !has(".problem:not(:empty)")`)
	b.do(chromedp.Navigate(page))
	b.until(`has("#cards", "Found.")`)
}
