package terminal

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/form"
	"github.com/toolyard/toolyard/internal/gateway/transcript"
)

// openRequest draws the request that is to be answered. Several may be open, so none is drawn
// among the cards: only this one is shown, right above its choices.
func (p *painter) openRequest(card *transcript.Card) []string {
	if p.asked != card {
		lines := hang(attention("? "), append([]string{attention("Waiting for you")}, p.request(card, p.width-2)...))
		p.asked, p.askedLines = card, append(lines, linkLines(card.Request.GetElicitation().GetUrl(), p.width)...)
	}
	return p.askedLines
}

func (p *painter) closedRequest(card *transcript.Card, width int) []string {
	if card.Resolved == nil {
		return nil
	}
	outcome := wrap(card.Outcome(), width-2, faint)
	if subject := card.Subject(); subject != "" {
		outcome = wrap(card.Outcome()+" · "+ansi.Truncate(strings.Join(strings.Fields(subject), " "), width/2, "…"), width-2, faint)
	}
	return append(hang("  ", append(p.request(card, width-2), outcome...)), linkLines(card.Request.GetElicitation().GetUrl(), width)...)
}

// linkLines has no indent, which would be copied with the address. Each line of a web address links to the whole.
func linkLines(address string, width int) []string {
	if address == "" {
		return nil
	}
	lines := strings.Split(ansi.Hardwrap(transcript.Visible(address), max(width, 8), true), "\n")
	if webAddress.MatchString(address) {
		for i, line := range lines {
			lines[i] = ansi.SetHyperlink(address) + line + ansi.ResetHyperlink()
		}
	}
	return lines
}

// webAddress has nothing that could end a link's escape sequence.
var webAddress = regexp.MustCompile(`^https?://[!-~]+$`)

// request never folds an open approval: the person must be able to see all that would run.
func (p *painter) request(card *transcript.Card, width int) (lines []string) {
	switch kind := card.Request.GetKind().(type) {
	case *pb.Request_Approval:
		if plan := kind.Approval.GetPlan(); plan != "" {
			lines = p.markdown(plan, width)
		} else if card.Resolved == nil || p.unfolded {
			if lines = diffLines(kind.Approval.GetDiff(), width); lines == nil || p.unfolded {
				lines = append(inputLines(kind.Approval.GetInputJson(), width), lines...)
			} else {
				lines = append(lines, wrap("in "+transcript.Visible(kind.Approval.GetSummary()), width, bold)...)
			}
			lines = append(lines, wrap(transcript.Visible(kind.Approval.GetReason()), width, faint)...)
		}
	case *pb.Request_Question:
		for _, q := range kind.Question.GetQuestions() {
			lines = append(lines, wrap(q.GetQuestion()+" "+card.Resolved.GetQuestion().GetAnswers()[q.GetQuestion()], width, plain)...)
		}
	case *pb.Request_Elicitation:
		lines = wrap(kind.Elicitation.GetServer()+": "+kind.Elicitation.GetMessage(), width, plain)
		if filled := p.filled[card.Request.RequestId]; filled != "" && card.State == transcript.Done {
			lines = append(lines, inputLines(filled, width)...)
		}
	}
	return lines
}

// inputLines sets out a JSON object's members, with text as it would be used.
func inputLines(object string, width int) (lines []string) {
	members := form.Members(object)
	if members == nil && object != "{}" {
		return wrap(cmp.Or(transcript.Visible(object), "The input is too long to show."), width, plain)
	}
	for _, member := range members {
		name := transcript.Visible(member.Name) + ": "
		if room := width - ansi.StringWidth(name); room >= width/2 && !strings.ContainsAny(name, "\n\t") {
			lines = append(lines, hang(faint(name), wrap(transcript.Visible(member.Text()), room, plain))...)
		} else {
			lines = append(lines, wrap(name+transcript.Visible(member.Text()), width, plain)...)
		}
	}
	return lines
}
