//go:build integration

package web_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/chromedp/chromedp"

	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/gateway/app/gatewaytest"
	"github.com/toolyard/toolyard/internal/gateway/llm/llmtest"
	"github.com/toolyard/toolyard/internal/tool"
)

const deny = "form[data-request] [value=deny]:not([hidden])"

func checkHostsAndPorts(b browser) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "the site's words") }))
	defer site.Close()
	host, curl := site.Listener.Addr().String(), llmtest.Use("Bash", `{"command":"curl -sSf --noproxy '' `+site.URL+`"}`)
	model := llmtest.Start(b.T, llmtest.OpenAI, curl, curl, llmtest.Use("Bash", `{"command":"touch f","open_port":8123}`), llmtest.Say("Served."))
	b.open(gatewaytest.Start(b.T, apptest.Start(b.T).Addr, model), "/")
	b.say("fetch it")
	b.click("form[data-request] [value=remember]")
	b.until(`has("form header", "to connect to ` + host + `")`)
	b.screenshots("host")
	b.click(deny)
	b.until(`has("[data-kind=request][data-state=denied]", "connect to ` + host + `") && has("[data-kind=tool][data-state=error]")`)
	b.write("form[data-request] [name=reason]", "only this once")
	b.click(allow)
	b.until(`has("form[data-request]", "open_port8123")`)
	b.contains(string(model.Last().Body), "the site's words", "only this once")
	b.click(allow)
	b.until(`has("[data-kind=notice]", "port 8123 is open at http://127.0.0.1:") && has("#cards", "Served.")`)
}

func checkSignIn(b browser) {
	tools := apptest.Start(b.T, apptest.Mode(tool.ModeBypass), apptest.ConfigFile(b.T, gatewaytest.SignInSource(b.T)))
	count := llmtest.Use("api__tickets__count", `{}`)
	model := llmtest.Start(b.T, llmtest.OpenAI, count, llmtest.Say("Not without it."), count, llmtest.Say("Counted."))
	gateway := gatewaytest.Start(b.T, tools.Addr, model)
	b.open(gateway, "/")
	b.say("count them")
	b.until(`has("form[data-request]", "Sign in to tickets") && !has("form[data-request]", "MCP")`)
	b.screenshots("sign-in")
	b.click("form[data-request] [value=decline]")
	b.until(`has("#cards", "Not without it.") && !has("#cards a")`)
	page := b.read("location.href")

	b.open(gateway, "/tools?tool=api__tickets__count")
	b.click("#run .primary")
	b.until(`has("#outcome form a", "/authorize") && !has("body", "mcp login")`)
	b.screenshot("tool needs a sign-in")
	b.click("form[data-request] [value=cancel]")
	b.until(`has("#outcome [data-state=error]")`)

	// Continue is pressed before the link is followed, so the link must outlast it.
	b.do(chromedp.Navigate(page))
	b.say("again")
	b.click("form[data-request] [value=accept]")
	b.until(`has("[data-kind=request]", "Continued") && has("#cards a", "/authorize")`)
	b.screenshots("signing in")
	b.do(chromedp.Navigate(b.read(`document.querySelector("#cards a").href`)))
	b.click("button")
	b.until(`has("p", "close this page") && !has("button")`)
	b.do(chromedp.Navigate(page))
	b.until(`has("#cards", "Counted.")`)
	b.contains(model.Last().Tail(), "three tickets")
}

func checkLongRequestAndReload(b browser) {
	model := llmtest.Start(b.T, llmtest.OpenAI, llmtest.Use("Bash", fmt.Sprintf(`{"command":"rm f%sls"}`, strings.Repeat(`\n`, 80))),
		llmtest.Use("AskUser", `{"questions":[{"question":"Which?","header":"H","options":[{"label":"Spring","description":"a"},{"label":"Winter","description":"b"}]}]}`),
		llmtest.Say("Noted."))
	b.open(gatewaytest.Start(b.T, apptest.Start(b.T).Addr, model), "/")
	b.say("list them")
	inView := func(selector string) string {
		return `((box, view) => box && box.top >= view.top && box.bottom <= view.bottom)(
			...["` + selector + `", "#scroller"].map((q) => document.querySelector(q)?.getBoundingClientRect()))`
	}
	b.find(allow)
	b.until(inView("form[data-request] header") + " && !" + inView(allow))
	b.screenshot("long request")
	b.click(deny)

	b.write("[name=other0]", "but not December")
	b.until(inView("[value=answer]"))
	b.click("[name=question0][value='1']")
	b.do(chromedp.Reload())
	b.click("form[data-request] [value=answer]")
	b.until(`has(".answers", "Winter. Note: but not December")`)
}
