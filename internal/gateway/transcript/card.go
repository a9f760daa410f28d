package transcript

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
)

// Kind says how a card is drawn.
type Kind string

// The kinds of card.
const (
	User      Kind = "user"
	Assistant Kind = "assistant"
	Thinking  Kind = "thinking"
	Tool      Kind = "tool"
	Skill     Kind = "skill"
	Todo      Kind = "todo"
	Request   Kind = "request"
	Brief     Kind = "brief"
	Notice    Kind = "notice"
	Error     Kind = "error"
)

// State says how far a card has got.
type State string

// The states of a card. One that has no life of its own, such as a notice, is Done.
const (
	// Queued is a message that waits for its run.
	Queued State = "queued"
	// Unsent is a message whose run ended before the model got it.
	Unsent State = "unsent"
	// Running is a call without a result, or text that is still being written.
	Running State = "running"
	// Waiting is an open request, or the call that waits for its answer.
	Waiting State = "waiting"
	Done    State = "done"
	Failed  State = "error"
	// Denied is a refused call, or an approval that was not given.
	Denied State = "denied"
	// Cancelled is a stopped call, or a withdrawn request.
	Cancelled State = "cancelled"
	// Interrupted is a call cut off by a crash, or text cut off by a cancel.
	Interrupted State = "interrupted"
)

// Card is one piece of a conversation. Its strings come from models and tools,
// and are not safe as markup or terminal codes.
type Card struct {
	// ID is the same live and from history, and a draft keeps it once it is whole.
	ID    string
	Kind  Kind
	State State
	// Revision grows with each change to the card or to one nested in it.
	Revision int
	// Sequence and Time are those of the entry that made it, and zero for a draft.
	Sequence int64
	Time     time.Time

	// Text is Markdown on Assistant, Thinking and Brief cards, and plain on User, Notice and Error cards.
	Text string
	// Passages is Text in parts, while the card is a draft.
	Passages []Passage
	// Message and MessageID are set on a User card.
	Message   *pb.UserMessage
	MessageID string
	// Call is set on Tool and Skill cards.
	Call *Call
	// Todos is set on a Todo card.
	Todos []*pb.Todo
	// Request is an approval, a question or an elicitation. Resolved is nil while it is open.
	Request  *pb.Request
	Resolved *pb.RequestResolved

	// Children are the cards of the sub-agent that works for this call, or of the calls that it makes.
	Parent   *Card
	Children []*Card
}

// Call is what is known of a tool's or a skill's call.
type Call struct {
	ID, Name, Label, Summary, InputJSON string
	// Output is the last [MaxLiveOutput] bytes of live output. The result replaces it.
	Output string
	// Step, Detail and Percent are the latest progress. Percent is negative when unknown.
	Step, Detail string
	Percent      float64
	// Result is nil until the call ends. It has the diff and the token usage.
	Result *pb.ToolResult

	// waited is how long its requests were open, and agent is the state of its sub-agent's latest run.
	waited time.Duration
	agent  State
	// outlasted says that the agent worked on after the result.
	outlasted bool
}

// Duration is how long the call worked, without the time that people took to answer. It is 0 where that is not known.
func (c *Call) Duration() time.Duration {
	if c.outlasted {
		return 0
	}
	return max(time.Duration(c.Result.GetDurationMs())*time.Millisecond-c.waited, 0).Truncate(time.Millisecond)
}

// Returnable reports whether a person can go back to this card: it is a message of theirs whose run has started.
func (c *Card) Returnable() bool {
	return c.Message.GetOrigin() == pb.MessageOrigin_MESSAGE_ORIGIN_USER && c.State == Done
}

// Text joins the text parts of the result.
func (c *Call) Text() string {
	var parts []string
	for _, content := range c.Result.GetContent() {
		if text := content.GetText(); text != "" {
			parts = append(parts, text)
		}
	}
	return strings.Join(parts, "\n")
}

// Images returns the images of the result.
func (c *Call) Images() []*pb.Image {
	var images []*pb.Image
	for _, content := range c.Result.GetContent() {
		if image := content.GetImage(); image != nil {
			images = append(images, image)
		}
	}
	return images
}

// Root returns the top-level card that holds this one, which may be itself.
func (c *Card) Root() *Card {
	for c.Parent != nil {
		c = c.Parent
	}
	return c
}

// Outcome says in a few words how a request was closed, or "" while it is open.
func (c *Card) Outcome() string {
	approval, question, action := c.Resolved.GetApproval(), c.Resolved.GetQuestion(), c.Resolved.GetElicitation()
	note := strings.TrimSuffix(": "+approval.GetReason(), ": ")
	switch {
	case c.Resolved == nil:
		return ""
	case c.State == Cancelled:
		return "Withdrawn"
	case approval.GetAllow() && (approval.Remember || approval.WiderChoice != ""):
		return "Allowed and remembered" + note
	case approval.GetAllow():
		return "Allowed" + note
	case approval != nil:
		return "Denied" + note
	case c.Request.GetQuestion() != nil && len(question.GetAnswers()) == 0, action == pb.ElicitationAction_ELICITATION_ACTION_DECLINE:
		return "Declined"
	case c.Request.GetElicitation() != nil && action != pb.ElicitationAction_ELICITATION_ACTION_ACCEPT:
		return "Dismissed"
	case c.Request.GetElicitation().GetUrl() != "":
		return "Continued"
	}
	return "Answered"
}

// Subject says in a line what an approval is for. It is "" for any other card.
func (c *Card) Subject() string {
	approval := c.Request.GetApproval()
	if approval.GetPlan() != "" {
		return "The plan"
	}
	return Visible(cmp.Or(approval.GetSummary(), approval.GetLabel(), approval.GetName()))
}

// Visible spells out the characters that could hide or reorder what a person is asked to approve.
func Visible(text string) string {
	var out strings.Builder
	for _, c := range text {
		if c != '\n' && c != '\t' && unicode.In(c, unicode.Cc, unicode.Cf) {
			fmt.Fprintf(&out, "‹%U›", c)
		} else {
			out.WriteRune(c)
		}
	}
	return out.String()
}

// TodoText is how an item reads in its present state.
func TodoText(todo *pb.Todo) string {
	if todo.Status == pb.TodoStatus_TODO_STATUS_IN_PROGRESS {
		return cmp.Or(todo.ActiveForm, todo.Content)
	}
	return todo.Content
}

// Tokens describes usage, as in "12.3k in (11.0k cached) · 450 out". It is "" for none.
func Tokens(usage *pb.TokenUsage) string {
	input := usage.GetInputTokens() + usage.GetCacheReadTokens() + usage.GetCacheWriteTokens()
	if input+usage.GetOutputTokens() == 0 {
		return ""
	}
	cached := ""
	if usage.CacheReadTokens > 0 {
		cached = " (" + count(usage.CacheReadTokens) + " cached)"
	}
	return count(input) + " in" + cached + " · " + count(usage.OutputTokens) + " out"
}

func count(n int64) string {
	switch {
	case n >= 1e6:
		return fmt.Sprintf("%.1fM", float64(n)/1e6)
	case n >= 1e3:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	}
	return fmt.Sprint(n)
}
