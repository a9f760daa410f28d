package transcript

import (
	"cmp"
	"fmt"
	"strings"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/form"
)

// Export writes the conversation as Markdown. It leaves out thinking, and only names images.
func (t *Transcript) Export(title string) string {
	return strings.Join(append([]string{"# " + escape(title)}, exportCards(t.top)...), "\n\n") + "\n"
}

func exportCards(cards []*Card) (blocks []string) {
	for _, card := range cards {
		switch card.Kind {
		case User:
			blocks = append(blocks, exportMessage(card)...)
		case Assistant, Brief:
			blocks = append(blocks, closeFence(card.Text))
		case Tool, Skill:
			blocks = append(blocks, exportCall(card)...)
		case Todo:
			blocks = append(blocks, exportTodos(card.Todos))
		case Request:
			blocks = append(blocks, exportRequest(card)...)
		case Notice, Error:
			blocks = append(blocks, "*"+escape(strings.Join(strings.Fields(card.Text), " "))+"*")
		}
	}
	return blocks
}

func exportMessage(card *Card) []string {
	who := cmp.Or(map[pb.MessageOrigin]string{pb.MessageOrigin_MESSAGE_ORIGIN_SCHEDULE: "Scheduled", pb.MessageOrigin_MESSAGE_ORIGIN_AGENT: "Task"}[card.Message.Origin], "You")
	if card.State != Done {
		who += " (" + string(card.State) + ")"
	}
	text := strings.ReplaceAll(escape(strings.TrimSpace(card.Text)), "\n", "  \n") + strings.Repeat("\n\n*An image*", len(card.Message.Images))
	return []string{"## " + who + ", " + card.Time.UTC().Format("2006-01-02 15:04 MST"), quote(text)}
}

func exportCall(card *Card) []string {
	call := card.Call
	blocks := []string{strings.Join(strings.Fields(fmt.Sprintf("**%s** %s (%s)", escape(call.Label), escape(call.Summary), card.State)), " ")}
	if call.InputJSON != "" {
		blocks = append(blocks, fenced("json", form.Indent(call.InputJSON)))
	}
	if inner := exportCards(card.Children); inner != nil {
		blocks = append(blocks, quote(strings.Join(inner, "\n\n")))
	}
	if diff := call.Result.GetDiff(); diff != "" {
		return append(blocks, fenced("diff", diff))
	} else if text := call.Text(); text != "" {
		return append(blocks, fenced("text", text))
	}
	return blocks
}

func exportTodos(todos []*pb.Todo) string {
	lines := make([]string, len(todos))
	for i, todo := range todos {
		if lines[i] = "- [ ] " + escape(todo.Content); todo.Status == pb.TodoStatus_TODO_STATUS_COMPLETED {
			lines[i] = "- [x] " + escape(todo.Content)
		}
	}
	return strings.Join(lines, "\n")
}

func exportRequest(card *Card) (blocks []string) {
	if plan := card.Request.GetApproval().GetPlan(); plan != "" {
		blocks = append(blocks, quote(plan))
	}
	for _, q := range card.Request.GetQuestion().GetQuestions() {
		blocks = append(blocks, escape(q.Question+" "+card.Resolved.GetQuestion().GetAnswers()[q.Question]))
	}
	if message := card.Request.GetElicitation().GetMessage(); message != "" {
		blocks = append(blocks, escape(message))
	}
	outcome := strings.TrimSuffix(cmp.Or(card.Outcome(), "Waiting for an answer")+" · "+card.Subject(), " · ")
	return append(blocks, "*"+escape(strings.Join(strings.Fields(outcome), " "))+"*")
}

var escaper = strings.NewReplacer(`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "<", `\<`, "#", `\#`, "&", `\&`, "~", `\~`)

// escape keeps plain text from being read as Markdown.
func escape(text string) string { return escaper.Replace(text) }

func quote(text string) string { return "> " + strings.ReplaceAll(text, "\n", "\n> ") }

// fenced uses a fence that the text does not hold.
func fenced(language, text string) string {
	longest := 2
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		longest = max(longest, len(run))
	}
	fence := strings.Repeat("`", longest+1)
	return fence + language + "\n" + strings.TrimRight(text, "\n") + "\n" + fence
}

// closeFence ends a code block that an interrupted answer left open, which would swallow all that follows.
func closeFence(markdown string) string {
	var s splitter
	for line := range strings.Lines(markdown + "\n") {
		s.endLine(line)
	}
	return strings.TrimRight(markdown+"\n"+s.fence, "\n")
}
