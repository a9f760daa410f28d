package terminal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"html"
	"math"
	"strings"

	"charm.land/glamour/v2"
	"charm.land/glamour/v2/styles"
	"github.com/charmbracelet/x/ansi"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/transcript"
)

// How many lines a folded card shows.
const (
	foldedResult = 3
	foldedDiff   = 20
	liveLines    = 5
	barCells     = 20
)

// painter draws cards, and keeps each drawing until its card changes.
type painter struct {
	width          int
	dark, unfolded bool
	drawn          map[string]drawing
	renderers      map[int]*glamour.TermRenderer
}

type drawing struct {
	revision int
	lines    []string
}

func (p *painter) reset(width int, dark, unfolded bool) {
	*p = painter{width: width, dark: dark, unfolded: unfolded, drawn: map[string]drawing{}, renderers: map[int]*glamour.TermRenderer{}}
}

// lines draws a top-level card, with a blank line after it.
func (p *painter) lines(card *transcript.Card) []string {
	return append(p.card(card, p.width), "")
}

func (p *painter) card(card *transcript.Card, width int) []string {
	d, ok := p.drawn[card.ID]
	if !ok || d.revision != card.Revision {
		d = drawing{card.Revision, p.draw(card, width)}
		p.drawn[card.ID] = d
	}
	return d.lines[:len(d.lines):len(d.lines)]
}

func (p *painter) draw(card *transcript.Card, width int) []string {
	inner := width - 2
	switch card.Kind {
	case transcript.User:
		if card.State == transcript.Queued {
			return hang("> ", wrap(card.Text+" (queued)", inner, faint))
		}
		return hang(accent("> "), wrap(card.Text, inner, bold))
	case transcript.Assistant:
		return hang("  ", p.markdown(card.Text, inner))
	case transcript.Brief:
		return hang(accent("» "), p.markdown(card.Text, inner))
	case transcript.Thinking:
		return hang(faint("∴ "), p.fold(wrap(card.Text, inner, faint), 1))
	case transcript.Tool, transcript.Skill:
		return p.call(card, width)
	case transcript.Todo:
		return todoLines(card.Todos, inner)
	case transcript.Request:
		return hang(attention("? "), p.request(card, inner))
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

func (p *painter) markdown(text string, width int) []string {
	text = printable(text)
	// The renderer decodes entities, so &#27; would come out as a live escape.
	if decoded := html.UnescapeString(html.UnescapeString(text)); decoded != printable(decoded) || strings.Contains(decoded, "&#") {
		return wrap(text, width, plain)
	}
	if p.renderers[width] == nil {
		config := styles.LightStyleConfig
		if p.dark {
			config = styles.DarkStyleConfig
		}
		config.Document.Margin, config.Document.Color = new(uint(0)), nil
		renderer, err := glamour.NewTermRenderer(glamour.WithStyles(config), glamour.WithWordWrap(width), glamour.WithPreservedNewLines())
		if err != nil {
			return wrap(text, width, plain)
		}
		p.renderers[width] = renderer
	}
	rendered, err := p.renderers[width].Render(text)
	if err != nil {
		return wrap(text, width, plain)
	}
	lines := strings.Split(ansi.Hardwrap(rendered, max(width, 8), true), "\n")
	blank := func(line string) bool { return strings.TrimSpace(ansi.Strip(line)) == "" }
	for len(lines) > 1 && blank(lines[0]) {
		lines = lines[1:]
	}
	for len(lines) > 1 && blank(lines[len(lines)-1]) {
		lines = lines[:len(lines)-1]
	}
	return lines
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
	title := bold(printable(call.Label)) + " " + strings.Join(strings.Fields(printable(call.Summary)), " ")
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
		for line := range strings.Lines(diff) {
			paint := map[byte]style{'+': good, '-': bad, '@': accent}[line[0]]
			if paint == nil {
				paint = faint
			}
			lines = append(lines, wrap(line, width, paint)...)
		}
		lines = p.fold(lines, foldedDiff)
	} else if text := call.Text(); text != "" {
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

// request never folds an open approval: the person must be able to see all that would run.
func (p *painter) request(card *transcript.Card, width int) (lines []string) {
	switch kind := card.Request.GetKind().(type) {
	case *pb.Request_Approval:
		if plan := kind.Approval.GetPlan(); plan != "" {
			lines = p.markdown(plan, width)
		} else if lines = wrap(kind.Approval.GetReason(), width, plain); card.Resolved == nil || p.unfolded {
			var input bytes.Buffer
			_ = json.Indent(&input, []byte(kind.Approval.GetInputJson()), "", "  ") // the server has checked it
			lines = append(lines, wrap(input.String(), width, faint)...)
		}
	case *pb.Request_Question:
		for _, q := range kind.Question.GetQuestions() {
			lines = append(lines, wrap(q.GetQuestion()+" "+card.Resolved.GetQuestion().GetAnswers()[q.GetQuestion()], width, plain)...)
		}
	case *pb.Request_Elicitation:
		lines = wrap(kind.Elicitation.GetServer()+": "+kind.Elicitation.GetMessage()+"\n"+kind.Elicitation.GetUrl(), width, plain)
	}
	return append(lines, wrap(cmp.Or(card.Outcome(), "Waiting for you"), width, bold)...)
}
