package terminal

import (
	"fmt"
	"math"
	"strings"

	"github.com/charmbracelet/x/ansi"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/transcript"
)

// How many lines a folded card shows.
const (
	foldedResult = 3
	foldedError  = 12
	foldedDiff   = 20
	liveLines    = 5
	barCells     = 20
)

func (p *painter) draw(card *transcript.Card, width int) []string {
	inner := width - 2
	switch card.Kind {
	case transcript.User:
		text := card.Text + strings.Repeat(" [image]", len(card.Message.GetImages()))
		if mark := map[transcript.State]string{transcript.Queued: " (queued)", transcript.Unsent: " (not sent)"}[card.State]; mark != "" {
			return hang("> ", wrap(text+mark, inner, faint))
		}
		if card.Parent != nil {
			return hang(accent("> "), p.fold(wrap(text, inner, faint), foldedResult))
		}
		return hang(accent("> "), wrap(text, inner, bold))
	case transcript.Assistant:
		lines := p.text(card, func(text string) []string { return hang("  ", p.markdown(text, inner)) })
		if card.State == transcript.Interrupted {
			lines = append(lines, faint("  Interrupted"))
		}
		return lines
	case transcript.Brief:
		return hang(accent("» "), p.markdown(card.Text, inner))
	case transcript.Thinking:
		return hang(faint("∴ "), p.fold(p.text(card, func(text string) []string { return wrap(text, inner, faint) }), 1))
	case transcript.Tool, transcript.Skill:
		return p.call(card, width)
	case transcript.Todo:
		return todoLines(card.Todos, inner)
	case transcript.Request:
		return p.closedRequest(card, width)
	case transcript.Error:
		return hang(bad("✗ "), wrap(card.Text, inner, bad))
	}
	return hang(attention("! "), wrap(card.Text, inner, plain))
}

func (p *painter) fold(lines []string, keep int) []string {
	if p.unfolded {
		return lines
	}
	return fold(lines, keep)
}

func (p *painter) call(card *transcript.Card, width int) []string {
	call, inner := card.Call, width-2
	mark, paint := "✗ ", bad
	switch card.State {
	case transcript.Running, transcript.Waiting:
		mark, paint = "● ", accent
	case transcript.Done:
		mark, paint = "✓ ", good
	}
	tail := ""
	if card.State != transcript.Done {
		tail = " " + paint(string(card.State))
	}
	title := bold(Printable(call.Label)) + " " + strings.Join(strings.Fields(Printable(call.Summary)), " ")
	var body []string
	if call.Result == nil {
		body = progressLines(call, inner)
	}
	for _, child := range card.Children {
		body = append(body, p.card(child, inner)...)
	}
	lines := []string{paint(mark) + ansi.Truncate(title, max(inner-ansi.StringWidth(tail), 8), "…") + tail}
	for _, line := range append(body, p.result(call, inner)...) {
		lines = append(lines, faint("│ ")+line)
	}
	return lines
}

func progressLines(call *transcript.Call, width int) (lines []string) {
	if call.Step != "" || call.Percent >= 0 {
		text := strings.TrimSuffix(call.Step+" · "+call.Detail, " · ")
		if call.Percent >= 0 {
			filled := min(int(math.Round(call.Percent*barCells/100)), barCells)
			text = fmt.Sprintf("%s%s %.0f%% %s", strings.Repeat("█", filled), strings.Repeat("░", barCells-filled), call.Percent, text)
		}
		lines = wrap(text, width, accent)
	}
	if call.Output != "" {
		output := wrap(call.Output, width, plain)
		lines = append(lines, output[max(len(output)-liveLines, 0):]...)
	}
	return lines
}

func (p *painter) result(call *transcript.Call, width int) (lines []string) {
	if diff := call.Result.GetDiff(); diff != "" {
		lines = p.fold(diffLines(diff, width), foldedDiff)
	} else if text := call.Text(); text != "" && call.Result.GetStatus() == pb.ResultStatus_RESULT_STATUS_ERROR {
		lines = p.fold(wrap(text, width, faint), foldedError)
	} else if text != "" {
		lines = p.fold(wrap(text, width, faint), foldedResult)
	}
	for _, image := range call.Images() {
		lines = append(lines, wrap(fmt.Sprintf("[%s, %d bytes; the web page shows it]", image.GetMimeType(), len(image.GetData())), width, faint)...)
	}
	if tokens := transcript.Tokens(call.Result.GetUsage()); tokens != "" {
		lines = append(lines, faint(tokens))
	}
	return lines
}

func diffLines(diff string, width int) (lines []string) {
	paints := map[string]style{"added": good, "removed": bad, "hunk": accent, "same": faint}
	for _, line := range transcript.Diff(diff) {
		lines = append(lines, wrap(line.Text, width, paints[line.Kind])...)
	}
	return lines
}

func todoLines(todos []*pb.Todo, width int) []string {
	lines := []string{bold("Todos")}
	for _, todo := range todos {
		mark, paint := "☐ ", plain
		switch todo.GetStatus() {
		case pb.TodoStatus_TODO_STATUS_IN_PROGRESS:
			mark, paint = accent("▸ "), accent
		case pb.TodoStatus_TODO_STATUS_COMPLETED:
			mark, paint = good("✓ "), struck
		}
		lines = append(lines, hang(mark, wrap(transcript.TodoText(todo), width, paint))...)
	}
	return lines
}
