//go:build unix

package cli

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/gateway/app/gatewaytest"
	"github.com/toolyard/toolyard/internal/gateway/llm/llmtest"
	"github.com/toolyard/toolyard/internal/testkit"
	"github.com/toolyard/toolyard/internal/tool"
)

func TestTerminalFillsInForms(t *testing.T) {
	const schema = `{"required":["name"],"properties":{"name":{"type":"string"},"age":{"type":"integer","maximum":120,"default":30},"note":{"type":"string"},
		"agreed":{"type":"boolean"},"fish":{"type":"array","items":{"anyOf":[{"const":"f1","title":"Tuna"},{"const":"f2","title":"Cod"}]}}}}`
	enrol := tool.New(tool.Spec{Name: "Enrol", Description: "Enrol."}, func(ctx context.Context, call tool.Call, _ struct{}) (tool.Result, error) {
		answer, err := call.Client.Ask(ctx, tool.Elicitation{Server: "club", Message: "Who are you?", Schema: []byte(schema)})
		return tool.Textf("%s %s", answer.Action, answer.Form), err
	})
	tools := apptest.Start(t, apptest.Mode(tool.ModeBypass), apptest.Tools(enrol))
	s := openScreen(t, chat(gatewaytest.Start(t, tools.Addr, llmtest.Start(t, llmtest.OpenAI, llmtest.Use("Enrol", `{}`), llmtest.Use("Enrol", `{}`), llmtest.Say("Bye.")))))
	s.press("hi\r").shows("club: Who are you?", "1 Fill it in")
	s.press("1\r\r").shows("name is required")
	s.press("张三\r121\r").shows("at most 120", "Enter alone gives 30")
	s.press("\x03\r\r2\r").shows("5/5 fish", "2 Cod")
	s.press("2,1\r").shows(`accept {"name":"张三","age":30,"agreed":false,"fish":["f2","f1"]}`, "1 Fill it in")
	s.press("2\r").shows("Declined", "Bye.")
}

func TestTerminalKeepsItsPlaceWhileAnAnswerGrows(t *testing.T) {
	pieces := make(chan string)
	s := openScreen(t, chat(gatewaytest.Start(t, apptest.Start(t).Addr, llmtest.Start(t, llmtest.OpenAI, llmtest.Reply{Pieces: pieces}))))
	s.press("count\r")
	pieces <- "```go\nif ok {\n\treturn\n}\n```\n"
	s.shows("      return")
	write := func(from, to int) {
		for i := from; i <= to; i++ {
			pieces <- fmt.Sprintf("- item %d.\n", i)
		}
	}
	write(1, 100)
	s.shows("item 70.", "item 100.")
	s.press("\x1b[5~\x1b[5~\x1b[A").shows("item 30.", "!item 100.", "Scrolled up")
	write(101, 200)
	close(pieces)
	s.shows("item 30.", " out")
	s.press(strings.Repeat("\x1b[6~", 10)).shows("item 200.", "Enter sends")
}

func TestAScriptGivesInputAndAMode(t *testing.T) {
	tools, write := apptest.Start(t, apptest.Mode(tool.ModeAcceptEdits)), llmtest.Use("Write", `{"file_path":"f","content":""}`)
	model := llmtest.Start(t, llmtest.OpenAI, write, llmtest.Say("No."), write, llmtest.Say("Yes."))
	gateway := gatewaytest.Start(t, tools.Addr, model)
	cmd := chat(gateway, "-p", "Review this", "--permission-mode", "plan")
	cmd.Stdin = strings.NewReader("\ufeff+a line\r\n")
	if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), "Write was not run") || !strings.HasPrefix(model.Last().Prompt(), "Review this\n\n+a line\n") {
		t.Errorf("the model got %q, and the script %s, %v", model.Last().Prompt(), output, err)
	}
	silent, held, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	cmd = chat(gateway, "-p", "Write")
	cmd.Stdin = silent
	output, _ := cmd.CombinedOutput()
	if _, err := os.Stat(tools.Path("f")); err != nil || !strings.Contains(string(output), "was silent") {
		t.Errorf("%v; the script got %s", err, output)
	}
}

func TestTerminalAttachesImages(t *testing.T) {
	t.Parallel()
	var encoded bytes.Buffer
	testkit.Check(png.Encode(&encoded, image.NewGray(image.Rect(0, 0, 8, 8))))
	dir := t.TempDir()
	shot := apptest.WriteFile(t, filepath.Join(dir, "my shot.png"), encoded.String())
	apptest.WriteFile(t, filepath.Join(dir, "notes.png"), "text")
	model := llmtest.Start(t, llmtest.OpenAI, llmtest.Say("Two grey squares."), llmtest.Say("One."))
	gateway := gatewaytest.Start(t, apptest.Start(t).Addr, model)
	cmd := chat(gateway)
	cmd.Dir = dir
	s := openScreen(t, cmd)
	s.press("/image notes.png\r").shows("notes.png: not a PNG", "> /image notes.png")
	s.press("\x03/image my shot.png\r").shows("With your next message: an image", "!> /image")
	s.press("/image\r").shows("!With your next message")
	// Terminals quote or escape the path of a file that is dropped on them.
	s.press("/image 'my shot.png' \r").shows("With your next message: an image")
	s.press("What are these?\n/image my\\ shot.png\r").shows("an image, an image", "> What are these?", "!/image my")
	s.press("\r").shows("What are these? [image] [image]", "Two grey squares.")
	if sent := model.Last(); sent.Messages[len(sent.Messages)-1].Images != 2 {
		t.Errorf("the model got %+v", sent.Messages)
	}
	output, err := chat(gateway, "-p", "And this?", "--image", shot).CombinedOutput()
	if sent := model.Last(); err != nil || sent.Messages[len(sent.Messages)-1].Images != 1 {
		t.Errorf("the script got %s, %v, and the model %+v", output, err, sent.Messages)
	}
}

func TestAResumedTerminalsModeWaitsForItsMessage(t *testing.T) {
	t.Parallel()
	pieces := make(chan string)
	tools := apptest.Start(t, apptest.Mode(tool.ModeAcceptEdits))
	write := llmtest.Reply{Text: "Writing", Pieces: pieces, Calls: []llmtest.Call{{Name: "Write", Input: `{"file_path":"f","content":"x"}`}}}
	gateway := gatewaytest.Start(t, tools.Addr, llmtest.Start(t, llmtest.OpenAI, write, llmtest.Say("Written."), llmtest.Say("Planned.")))
	gateway.Send(&pb.ChatRequest{Text: "write"}).UntilDraft("Writing")
	s := openScreen(t, chat(gateway, "--resume", "--permission-mode", "plan"))
	s.press("plan the rest\r").shows("(queued)")
	close(pieces)
	s.shows("now plan", "Planned.")
	if _, err := os.Stat(tools.Path("f")); err != nil {
		t.Errorf("the run under way changed its mode: %v", err)
	}
}
