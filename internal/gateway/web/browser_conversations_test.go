//go:build integration

package web_test

import (
	"fmt"
	"os"
	"strings"

	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/gateway/app/gatewaytest"
	"github.com/toolyard/toolyard/internal/gateway/llm/llmtest"
	"github.com/toolyard/toolyard/internal/testkit"
	"github.com/toolyard/toolyard/internal/tool"
)

func checkGoingBack(b browser) {
	tools := apptest.Start(b.T, apptest.Mode(tool.ModeAcceptEdits))
	write := func(name, text string) llmtest.Call {
		return llmtest.Call{Name: "Write", Input: `{"file_path":"` + name + `","content":"` + text + `"}`}
	}
	notes := func() string { return string(testkit.Must(os.ReadFile(tools.Path("notes.md")))) }
	model := llmtest.Start(b.T, llmtest.Anthropic, llmtest.Reply{Calls: []llmtest.Call{write("notes.md", "one")}}, llmtest.Say("Begun."),
		llmtest.Reply{Calls: []llmtest.Call{write("notes.md", "two"), write("docs/extra.md", "x")}}, llmtest.Say("Rewritten."), llmtest.Say("Gently, then."))
	b.open(gatewaytest.Start(b.T, tools.Addr, model), "/")
	b.say("Start the notes")
	b.until(`has("#cards", "Begun.")`)
	b.read(`(async () => {
		const canvas = new OffscreenCanvas(300, 200), clipboardData = new DataTransfer();
		Object.assign(canvas.getContext("2d"), {fillStyle: "teal"}).fillRect(20, 20, 260, 160);
		clipboardData.items.add(new File([await canvas.convertToBlob()], "image.png", {type: "image/png"}));
		document.querySelector("#composer textarea").dispatchEvent(new ClipboardEvent("paste", {clipboardData}));
	})()`)
	b.find("#attached img")
	b.say("Rewrite them like this")
	b.until(`has("#cards", "Rewritten.") && has("#stop[hidden]")`)

	const back = "[data-kind=user]:has(img) [data-action=back]"
	b.click(back)
	b.until(`has("#back[open] li", "restorenotes.md") && has("#back li", "deletedocs/extra.md")`)
	b.screenshots("back")
	b.contains(notes(), "two")
	b.click("#back [value=files]")
	b.until(`has("#rewound", "Files put back: 2")`)
	b.contains(notes(), "one")
	b.click("[data-action=undo]")
	b.until(`has("#rewound", "undone")`)
	b.contains(notes(), "two")

	b.click(back)
	b.click("#back[open] [value=both]")
	b.until(`has("#origin") && ` + typed + ` == "Rewrite them like this" && has("#attached img") && !has("#cards", "Rewritten.") && has("#rewound", "Undo")`)
	b.screenshots("branch")
	b.say(", gently")
	b.until(`has("#cards", "Gently, then.") && count("#conversations a") == 2`)
	b.contains(notes(), "one")
	if sent := model.Last(); strings.Contains(string(sent.Body), "Rewritten.") || sent.Messages[len(sent.Messages)-1].Images != 1 {
		b.Errorf("the branch's model got %+v", sent.Messages)
	}
}

func checkConversations(b browser) {
	model := llmtest.Start(b.T, llmtest.OpenAI)
	model.Handle(func(llmtest.Request) llmtest.Reply { return llmtest.Say("Done:\n```go\nopen") })
	gateway := gatewaytest.Start(b.T, apptest.Start(b.T).Addr, model)
	start := func(what string) string {
		return gateway.Say("", "Please have a careful look at the nightly build, which has been failing since last week, and mend "+what).Conversation
	}
	var id string
	for i := range 52 {
		id = start(fmt.Sprint("ticket ", 100+i, " in the billing service"))
	}
	b.open(gateway, "/c/"+id)
	b.click("[data-action=older]")
	b.until(`new Set([...document.querySelectorAll("#conversations .title")].map((e) => e.textContent.slice(0, 30))).size == 52`)
	b.screenshot("conversations")
	start("the newest")
	b.until(`has("#conversations", "newest") && count("#conversations a") == 53`)
	b.click("[data-action=rename]")
	b.write("#rename input", "<b>Billing\r")
	b.until(`has("h1", "<b>Billing") && has("#conversations", "<b>Billing")`)
	b.write("#find", "NIGHTLY 137")
	b.until(`count("#conversations a") == 1 && has("#conversations", "137")`)
	b.read(`window.left = true`)
	b.click("#conversations a")
	b.until(`!window.left && has("h1", "137") && count("#conversations a") == 1`)
	b.open(gateway, "/c/"+id)
	_, exported := fetch(b.T, gateway.HTTPAddr+b.read(`document.querySelector("a[download]").pathname`), nil)
	b.contains(exported, `# \<b>Billing`, "> Please have", "```go\nopen\n```")
}
