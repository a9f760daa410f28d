package terminal

import (
	"slices"
	"strings"
	"time"

	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
)

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	highlight := m.highlight
	m.highlight, m.stirred = -1, time.Now()
	switch field := m.field(); key.String() {
	case "ctrl+c":
		if field.Value() == "" {
			return tea.Quit
		}
		field.Reset()
	case "ctrl+d":
		if field.Value() == "" {
			return tea.Quit
		}
		return m.edit(key)
	case "esc":
		if m.dialog != nil && m.dialog.request == nil {
			m.dialog = nil
		} else if highlight < 0 && m.transcript.Busy() {
			return m.cancel()
		}
	case "ctrl+g":
		if m.dialog == nil && m.next == nil {
			m.askWhichMessage()
		}
	case "ctrl+z":
		return m.undoRewind()
	case "ctrl+o":
		m.painter.reset(m.painter.width, m.painter.dark, !m.painter.unfolded)
	case "pgup":
		m.scroll += max(m.height/2, 1)
	case "pgdown":
		m.scroll = max(m.scroll-m.height/2, 0)
	case "up", "down": // which is also what a mouse's wheel sends
		if field.Height() > 1 {
			return m.edit(key)
		}
		m.scroll = max(m.scroll+map[string]int{"up": 1, "down": -1}[key.String()], 0)
	case "tab":
		// Past the rows comes Dismiss, and then the input again.
		if r := m.recommendation(); r != nil && highlight < len(r.Rows) {
			m.highlight = highlight + 1
		}
	case "enter":
		return m.enter(highlight)
	default:
		return m.edit(key)
	}
	return nil
}

// field is where typing goes. A request has its own, so a half-written message survives it.
func (m *model) field() *textarea.Model {
	if m.dialog != nil {
		return &m.dialog.input
	}
	return &m.input
}

func (m *model) edit(msg tea.Msg) (cmd tea.Cmd) {
	field := m.field()
	*field, cmd = field.Update(msg)
	return cmd
}

func (m *model) submit(d *dialog) tea.Cmd {
	switch complete, err := d.submit(); {
	case err != nil:
		m.problem = err.Error()
	case complete && d.request != nil:
		return m.respond(d.reply)
	case complete:
		m.dialog = nil
		return d.action
	}
	return nil
}

func (m *model) enter(highlight int) tea.Cmd {
	m.problem = ""
	if m.dialog != nil {
		return m.submit(m.dialog)
	} else if m.next != nil || time.Since(m.answered) < settleTime {
		return nil // it may be a second Enter for the request just answered, or an early one for the next
	}
	if r := m.recommendation(); r != nil && highlight >= 0 {
		m.transcript.Dismiss()
		if highlight >= len(r.Rows) {
			return m.report(pb.RecommendationAction_RECOMMENDATION_ACTION_DISMISS)
		}
		if name := r.Rows[highlight].Name; !slices.Contains(m.chosen, name) {
			m.chosen = append(m.chosen, name)
		}
		return m.report(pb.RecommendationAction_RECOMMENDATION_ACTION_SELECT)
	}
	if before, path, ok := cutImageCommand(m.input.Value()); ok {
		m.attach(before, path)
		return nil
	}
	if m.sending || strings.TrimSpace(m.input.Value()) == "" {
		return nil
	}
	return m.send()
}
