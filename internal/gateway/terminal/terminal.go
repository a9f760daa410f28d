// Package terminal is the gateway's frontend for a terminal: a full-screen chat,
// and plain output for scripts. It is an ordinary client of ChatService, and
// takes its cards from package transcript.
package terminal

import (
	"context"
	"errors"
	"strings"
	"time"
	"unicode"

	"charm.land/bubbles/v2/key"
	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"google.golang.org/grpc/status"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/transcript"
)

const (
	// maxBatch is how many updates are applied between two frames, which makes a long history quick.
	maxBatch     = 4096
	maxInputRows = 8
)

// Chat runs the full-screen chat until the person leaves, and returns the
// conversation's id. An empty conversation starts a new one. The mode may be unspecified.
func Chat(ctx context.Context, client pb.ChatServiceClient, conversation string, mode pb.PermissionMode) (string, error) {
	info, err := client.GetModel(ctx, &pb.GetModelRequest{})
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := &model{
		ctx: ctx, client: client, conversation: conversation, mode: mode, name: info.GetModel(), problem: info.GetAdvice(),
		transcript: transcript.New(), updates: make(chan transcript.Update, maxBatch), input: newInput(), highlight: -1,
	}
	m.painter.reset(80, true, false)
	if _, err = tea.NewProgram(m, tea.WithContext(ctx)).Run(); errors.Is(err, tea.ErrProgramKilled) && ctx.Err() != nil {
		err = nil
	}
	if m.fatal != nil {
		return "", m.fatal
	}
	return m.conversation, err
}

type model struct {
	ctx          context.Context
	client       pb.ChatServiceClient
	conversation string
	// name is the language model's.
	name       string
	transcript *transcript.Transcript
	updates    chan transcript.Update
	painter    painter

	input  textarea.Model
	dialog *dialog
	// sending is set until the gateway has stored the last message.
	sending bool
	// highlight is the row of the recommendation that Tab has reached, or -1.
	highlight int
	chosen    []string
	// scroll counts lines up from the end.
	scroll, height int
	// top is the highest card on the screen.
	top *transcript.Card
	// mode goes with the next message.
	mode         pb.PermissionMode
	disconnected bool
	problem      string
	fatal        error
}

// The messages that commands send back.
type (
	updatesMsg  []transcript.Update
	followEnded struct{ err error }
	tickMsg     struct{}
	failedMsg   struct{ err error }
	sentMsg     struct {
		request *pb.ChatRequest
		err     error
	}
	answeredMsg struct{ err error }
)

func newInput() textarea.Model {
	input := textarea.New()
	input.ShowLineNumbers, input.DynamicHeight, input.MinHeight, input.MaxHeight, input.MaxContentHeight = false, true, 1, maxInputRows, 10_000
	input.KeyMap.InsertNewline = key.NewBinding(key.WithKeys("ctrl+j", "alt+enter", "shift+enter"))
	input.SetPromptFunc(2, func(info textarea.PromptInfo) string {
		if info.LineNumber == 0 {
			return "> "
		}
		return "  "
	})
	input.SetStyles(textarea.Styles{Cursor: input.Styles().Cursor, Focused: textarea.StyleState{Prompt: lipgloss.NewStyle().Bold(true)}})
	// The real cursor, where input methods put their candidates.
	input.SetVirtualCursor(false)
	input.Focus()
	return input
}

func (m *model) Init() tea.Cmd {
	commands := []tea.Cmd{tea.RequestBackgroundColor, m.nextUpdates, tick()}
	if m.conversation != "" {
		commands = append(commands, m.follow())
	}
	return tea.Batch(commands...)
}

// tick redraws now and then, so that a recommendation goes when its time is up.
func tick() tea.Cmd { return tea.Tick(time.Second, func(time.Time) tea.Msg { return tickMsg{} }) }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		return m, m.press(msg)
	case tea.WindowSizeMsg:
		m.height = msg.Height
		m.painter.reset(msg.Width, m.painter.dark, m.painter.unfolded)
		m.input.SetWidth(msg.Width)
	case tea.BackgroundColorMsg:
		m.painter.reset(m.painter.width, msg.IsDark(), m.painter.unfolded)
	case tickMsg:
		return m, tick()
	case updatesMsg:
		m.apply(msg)
		return m, m.nextUpdates
	case followEnded:
		m.fatal = msg.err
		return m, tea.Quit
	case sentMsg:
		return m, m.sent(msg)
	case answeredMsg:
		if msg.err != nil {
			m.dialog, m.problem = nil, status.Convert(msg.err).Message()
			m.apply(nil) // asks again, if the request is still open
		}
	case failedMsg:
		m.problem = status.Convert(msg.err).Message()
	default:
		return m, m.edit(msg)
	}
	return m, nil
}

func (m *model) apply(updates []transcript.Update) {
	if m.scroll > 0 { // what is being read stays where it is
		before := m.linesFromTop()
		defer func() { m.scroll = max(m.scroll+m.linesFromTop()-before, 0) }()
	}
	for _, update := range updates {
		m.transcript.Apply(update)
		m.disconnected = update.Lost != nil
	}
	switch open := m.transcript.Requests(); {
	case len(open) == 0:
		m.dialog = nil
	case m.dialog == nil || m.dialog.request != open[0].Request:
		m.dialog = newDialog(open[0].Request, m.painter.width)
	}
	if m.recommendation() == nil {
		m.highlight = -1
	}
}

func (m *model) recommendation() *transcript.Recommendation {
	return m.transcript.Recommendation(time.Now())
}

// printable keeps a model's or a tool's text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' || unicode.Is(unicode.Bidi_Control, r) {
			return -1
		}
		return r
	}, text)
}
