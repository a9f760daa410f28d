package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/toolyard/toolyard/internal/gateway/transcript"
)

func (m *model) View() tea.View {
	above := slices.Concat(m.dialogLines(), m.recommendationLines(), m.noteLines(), []string{faint(strings.Repeat("─", m.painter.width))})
	footer := slices.Concat(above, strings.Split(m.field().View(), "\n"), []string{m.statusLine()})
	cut := max(len(footer)-m.height, 0)
	cards := m.cardLines(max(m.height-len(footer), 0))
	view := tea.NewView(strings.Join(append(cards, footer[cut:]...), "\n"))
	view.AltScreen, view.WindowTitle = true, "Toolyard"
	if view.Cursor = m.field().Cursor(); view.Cursor != nil {
		view.Cursor.Y += len(cards) + len(above) - cut
	}
	return view
}

// cardLines fills the rows from the last card upwards, so a frame costs the same however long the history is.
func (m *model) cardLines(rows int) []string {
	if m.conversation == "" && !m.sending {
		lines := m.welcomeLines()
		return append(lines, make([]string, rows)...)[:rows]
	}
	cards, upwards := m.transcript.Cards(), slices.Clone(m.requestLines())
	what := "request"
	if m.dialog != nil && len(m.dialog.steps) > 0 && m.dialog.steps[0].details != nil {
		what, cards, upwards = "list", nil, wrap(strings.Join(m.dialog.steps[0].details, "\n"), m.painter.width, plain)
	}
	slices.Reverse(upwards)
	toDecide := len(upwards)
	m.top = nil
	for _, card := range slices.Backward(cards) {
		room := rows + m.scroll - len(upwards) - 1 // a blank line follows each card
		if room < 0 {
			break
		}
		lines := m.painter.lines(card)
		m.top, upwards = card, append(upwards, "")
		for _, line := range slices.Backward(lines[max(len(lines)-room, 0):]) {
			upwards = append(upwards, line)
		}
	}
	m.scroll = min(m.scroll, max(len(upwards)-rows, 0))
	lines := upwards[m.scroll:min(len(upwards), m.scroll+rows)]
	slices.Reverse(lines)
	if above := toDecide - m.scroll - rows; above > 0 && rows > 0 {
		lines[0] = attention(fmt.Sprintf("↑ %d more lines of this %s: PgUp shows them", above+1, what))
	}
	return append(lines, make([]string, rows-len(lines))...)
}

// requestLines draws the oldest open request, which is the one that a dialog asks about.
func (m *model) requestLines() []string {
	if open := m.transcript.Requests(); len(open) > 0 {
		return m.painter.openRequest(open[0])
	}
	return nil
}

// linesFromTop measures from the card at the top of the screen to the end.
func (m *model) linesFromTop() (count int) {
	if count = len(m.requestLines()); m.top == nil {
		return count
	}
	for _, card := range slices.Backward(m.transcript.Cards()) {
		if count += len(m.painter.lines(card)) + 1; card == m.top {
			break
		}
	}
	return count
}

func (m *model) welcomeLines() []string {
	const keys = "Enter sends, and Ctrl+J starts a new line.\nEsc stops a run, and Ctrl+C leaves.\nCtrl+G goes back to an earlier message.\n/image PATH attaches an image.\nCtrl+O unfolds results. PgUp and the arrows scroll."
	return hang("  ", append([]string{"", accent(bold("Toolyard")), ""}, wrap(keys, m.painter.width-2, faint)...))
}

func (m *model) dialogLines() []string {
	if m.dialog == nil || len(m.dialog.steps) == 0 {
		return nil
	}
	width, current := m.painter.width, m.dialog.steps[0]
	lines := wrap(current.question, width, attention)
	for i, option := range current.options[:min(len(current.options), cmp.Or(current.listed, len(current.options)))] {
		lines = append(lines, hang(fmt.Sprintf("  %d ", i+1), wrap(option, width-4, plain))...)
	}
	if current.hint != "" {
		lines = append(lines, hang("    ", wrap(current.hint, width-4, faint))...)
	}
	return lines
}

func (m *model) recommendationLines() []string {
	r := m.recommendation()
	if r == nil {
		return nil
	}
	lines := []string{accent(transcript.RecommendationTitle) + faint("  Tab to choose")}
	for i, row := range append(slices.Clone(r.Rows), transcript.Row{Text: "Dismiss"}) {
		marker, style := "  ", plain
		if i == m.highlight {
			marker, style = accent("› "), accent
		}
		lines = append(lines, hang(marker, wrap(row.Text, m.painter.width-2, style))...)
	}
	return lines
}

func (m *model) noteLines() (lines []string) {
	if with := slices.Concat(m.chosen, slices.Repeat([]string{"an image"}, len(m.images))); len(with) > 0 {
		lines = wrap("With your next message: "+strings.Join(with, ", "), m.painter.width, accent)
	}
	if m.notice != "" {
		lines = append(lines, wrap(m.notice, m.painter.width, accent)...)
	}
	if m.problem != "" {
		lines = append(lines, wrap(m.problem, m.painter.width, bad)...)
	}
	return lines
}

func (m *model) statusLine() string {
	state := "Enter sends"
	switch {
	case m.disconnected:
		state = "Reconnecting…"
	case m.scroll > 0:
		state = "Scrolled up · PgDn returns"
	case m.dialog != nil:
		state = "Type a choice, then Enter · Esc cancels"
	case m.next != nil:
		state = "A request is waiting · it opens when you stop typing"
	case m.transcript.Busy() || m.sending:
		state = strings.Join(strings.Fields(Printable(m.transcript.Activity())), " ") + "… Esc cancels"
	}
	usage := m.transcript.Usage()
	parts := []string{state, "Ctrl+O unfolds", Printable(cmp.Or(usage.Model, m.name)), usage.String()}
	return faint(ansi.Truncate(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · "), m.painter.width, "…"))
}
