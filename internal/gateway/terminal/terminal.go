// Package terminal is the gateway's frontend for a terminal: a full-screen chat,
// and plain output for scripts. It is an ordinary client of ChatService, and
// takes its cards from package transcript.
package terminal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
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
	// settleTime is how long the keyboard must be still before a request can be answered, so that keys meant for something else do not.
	settleTime = 700 * time.Millisecond
)

// Start says where a chat begins. Each field may be unset.
type Start struct {
	Conversation string
	// Mode and Images go with the first message.
	Mode   pb.PermissionMode
	Images []*pb.Image
}

// request is a message with what goes with it. In a conversation that exists,
// the mode waits for the message's own run, since another may be under way.
func (s Start) request(text string) *pb.ChatRequest {
	request := &pb.ChatRequest{ConversationId: s.Conversation, MessageId: rand.Text(), Text: text, Images: s.Images}
	if s.Conversation == "" {
		request.PermissionMode = s.Mode
	} else {
		request.RunPermissionMode = s.Mode
	}
	return request
}

// Chat runs the full-screen chat until the person leaves, and returns the conversation's id.
func Chat(ctx context.Context, client pb.ChatServiceClient, start Start) (string, error) {
	info, err := client.GetModel(ctx, &pb.GetModelRequest{})
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := &model{
		ctx: ctx, client: client, conversation: start.Conversation, mode: start.Mode, images: start.Images, name: info.GetModel(), problem: info.GetAdvice(),
		transcript: transcript.New(), input: newInput(), highlight: -1,
		sentIDs: map[string]bool{},
	}
	m.painter.filled = map[string]string{}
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
	// next is the request that gets a dialog once nothing has stirred for settleTime, and answered is when the last was answered.
	next              *pb.Request
	stirred, answered time.Time
	// cancelled is when Esc last stopped a run.
	cancelled time.Time
	// sentIDs holds the messages from here that may yet come back unsent.
	sentIDs map[string]bool
	images  []*pb.Image
	// notice says what was last done, and undo takes back the latest rewind.
	notice string
	undo   *pb.RewindRequest
	// unfollow ends the stream of the conversation on the screen.
	unfollow context.CancelFunc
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
	updatesMsg struct {
		from    chan transcript.Update
		updates []transcript.Update
	}
	settledMsg  struct{}
	followEnded struct{ err error }
	tickMsg     struct{}
	failedMsg   struct{ err error }
	sentMsg     struct {
		request *pb.ChatRequest
		err     error
	}
	answeredMsg struct {
		typed string
		err   error
	}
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
	commands := []tea.Cmd{tea.RequestBackgroundColor, tick()}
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
		if msg.from == m.updates { // and not of a conversation that has been left
			m.apply(msg.updates)
			return m, tea.Batch(m.nextUpdates(), m.offerDialog())
		}
	case settledMsg:
		return m, m.offerDialog()
	case previewMsg:
		m.askHowFar(msg)
	case wentBackMsg:
		return m, m.wentBack(msg)
	case followEnded:
		m.fatal = msg.err
		return m, tea.Quit
	case sentMsg:
		return m, m.sent(msg)
	case answeredMsg:
		if msg.err != nil {
			m.dialog, m.problem = nil, status.Convert(msg.err).Message()
			m.restore(msg.typed)
			return m, m.offerDialog() // asks again, if the request is still open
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
	var unsent []*pb.UserMessage
	for _, update := range updates {
		for _, card := range m.transcript.Apply(update).Changed {
			if card.State == transcript.Unsent && m.sentIDs[card.MessageID] {
				delete(m.sentIDs, card.MessageID)
				unsent = append(unsent, card.Message)
			}
		}
		m.disconnected = update.Lost != nil
	}
	for _, message := range slices.Backward(unsent) {
		m.restoreMessage(message)
	}
	if m.recommendation() == nil {
		m.highlight = -1
	}
}

// offerDialog keeps the dialog in step with the oldest open request.
func (m *model) offerDialog() tea.Cmd {
	var oldest *pb.Request
	if open := m.transcript.Requests(); len(open) > 0 {
		oldest = open[0].Request
	}
	if oldest != m.next {
		if m.next, m.stirred = oldest, time.Now(); m.dialog != nil {
			m.restore(m.dialog.input.Value())
			m.dialog = nil
		}
	}
	if oldest == nil || m.dialog != nil {
		return nil
	} else if wait := settleTime - time.Since(m.stirred); wait > 0 {
		return tea.Tick(wait, func(time.Time) tea.Msg { return settledMsg{} })
	}
	m.dialog, m.scroll = newDialog(oldest, m.painter.width), 0
	return nil
}

// restore puts text into the input, before whatever has been typed since.
func (m *model) restore(text string) {
	if typed := m.input.Value(); text != "" && typed != "" {
		m.input.SetValue(text + "\n" + typed)
	} else if text != "" {
		m.input.SetValue(text)
	}
}

func (m *model) restoreMessage(message *pb.UserMessage) {
	m.restore(message.Text)
	m.mode = cmp.Or(message.RunPermissionMode, m.mode)
	m.chosen, m.images = append(m.chosen, message.ChosenTools...), append(m.images, message.Images...)
}

func (m *model) recommendation() *transcript.Recommendation {
	return m.transcript.Recommendation(time.Now())
}

// Printable keeps a model's or a tool's text from steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' || unicode.Is(unicode.Bidi_Control, r) {
			return -1
		}
		return r
	}, text)
}
