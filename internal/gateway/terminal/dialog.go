package terminal

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/form"
	"github.com/toolyard/toolyard/internal/gateway/transcript"
)

// dialog answers one request, or goes back to a message, a question at a time. Nothing is chosen at first,
// so an Enter that was meant for a message cannot approve anything.
type dialog struct {
	request *pb.Request
	input   textarea.Model
	steps   []step
	reply   *pb.ChatServiceRespondRequest
	// finish, if set, completes the reply after the last step.
	finish func() error
	// action is what a dialog without a request leads to.
	action tea.Cmd
}

type step struct {
	question string
	options  []string
	// listed, if set, is how many of the options are shown.
	listed int
	// details take the place of the conversation, since there may be many.
	details []string
	// hint says what else may be typed.
	hint string
	// takesNote allows text after the numbers and a colon.
	takesNote bool
	// take gets the options that were picked by number, from 0, and the rest of the text.
	take func(picked []int, text string) error
}

const (
	severalHint = "several, as in 1,3; "
	noteHint    = "add a note, as in 1: and then…; "
)

var errPickOne = errors.New("type the number of one choice")

// consent matches text that is more likely a yes, or a choice with a note, than a reason to deny.
var consent = regexp.MustCompile(`(?i)^(\d+|y|yes|yeah|yep|ok|okay|sure|fine|allow|allowed|approve|approved|go ahead|go on|do it|proceed)\b`)

func newDialog(request *pb.Request, width int) *dialog {
	d := &dialog{request: request, input: newInput(), reply: &pb.ChatServiceRespondRequest{RequestId: request.GetRequestId()}}
	d.input.SetWidth(width)
	switch kind := request.GetKind().(type) {
	case *pb.Request_Approval:
		d.askApproval(kind.Approval)
	case *pb.Request_Question:
		d.askQuestions(kind.Question.GetQuestions())
	case *pb.Request_Elicitation:
		d.askForm(kind.Elicitation)
	}
	return d
}

// submit takes what was typed, and reports whether that completes the dialog.
func (d *dialog) submit() (complete bool, err error) {
	if len(d.steps) == 0 {
		return false, nil
	}
	current, text := d.steps[0], strings.TrimSpace(d.input.Value())
	colon := ": " // an answer in one's own words may be a time, such as 1:30
	if d.request.GetApproval() != nil {
		colon = ":"
	}
	numbers, note, _ := strings.Cut(strings.Replace(text, "：", colon, 1), colon)
	picked := current.pick(numbers)
	if picked != nil {
		text = strings.TrimSpace(note)
	}
	if picked != nil && text != "" && !current.takesNote {
		return false, errPickOne
	} else if err := current.take(picked, text); err != nil {
		return false, err
	}
	d.input.Reset()
	if d.steps = d.steps[1:]; len(d.steps) == 0 && d.finish != nil {
		err = d.finish()
	}
	return len(d.steps) == 0 && err == nil, err
}

// pick returns the options that a text names, or nil if it holds anything but their numbers.
func (s step) pick(text string) (picked []int) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '，' || r == ' ' }) {
		n, err := strconv.Atoi(word)
		if err != nil || n < 1 || n > len(s.options) {
			return nil
		}
		if !slices.Contains(picked, n-1) {
			picked = append(picked, n-1)
		}
	}
	return picked
}

func (d *dialog) askApproval(request *pb.ApprovalRequest) {
	answer := &pb.ApprovalAnswer{}
	d.reply.Answer = &pb.ChatServiceRespondRequest_Approval{Approval: answer}
	s := step{question: "Allow " + cmp.Or(request.GetLabel(), request.GetName()) + "?", options: []string{"Allow once", "Deny"}, hint: noteHint + "or type a reason to deny", takesNote: true}
	if request.GetPlan() != "" {
		s.question, s.options, s.hint = "Go ahead with this plan?", []string{"Approve", "Keep planning"}, noteHint+"or say what to change"
	} else if rules := request.GetRememberRules(); len(rules) > 0 {
		s.options = append(s.options, "Allow and remember "+strings.Join(rules, ", "))
	}
	firstWider := len(s.options)
	for _, choice := range request.GetWiderChoices() {
		s.options = append(s.options, "Allow "+choice.GetLabel()+" in this conversation")
	}
	s.take = func(picked []int, text string) error {
		switch {
		case len(picked) == 1 && picked[0] >= firstWider:
			answer.Allow, answer.WiderChoice = true, request.GetWiderChoices()[picked[0]-firstWider].GetId()
		case len(picked) == 1:
			answer.Allow, answer.Remember = picked[0] != 1, picked[0] == 2
		case picked != nil || len(text) < len("no ") || consent.MatchString(text):
			return errPickOne // consent must not pass for a reason to deny
		}
		answer.Reason = text
		return nil
	}
	d.steps = []step{s}
}

func (d *dialog) askQuestions(questions []*pb.Question) {
	answers := map[string]string{}
	d.reply.Answer = &pb.ChatServiceRespondRequest_Question{Question: &pb.QuestionAnswer{Answers: answers}}
	for _, q := range questions {
		s := step{question: q.GetQuestion(), hint: noteHint + "or answer in your own words", takesNote: true}
		for _, option := range q.GetOptions() {
			s.options = append(s.options, strings.TrimSuffix(option.GetLabel()+": "+option.GetDescription(), ": "))
		}
		if q.GetMultiSelect() {
			s.hint = severalHint + s.hint
		}
		s.take = func(picked []int, text string) error {
			if text == "" && picked == nil || len(picked) > 1 && !q.GetMultiSelect() {
				return errPickOne
			}
			var labels []string
			for _, i := range picked {
				labels = append(labels, q.GetOptions()[i].GetLabel())
			}
			answers[q.GetQuestion()] = transcript.Answer(labels, text)
			return nil
		}
		d.steps = append(d.steps, s)
	}
}

func (d *dialog) askForm(request *pb.ElicitationRequest) {
	answer := &pb.ElicitationAnswer{Action: pb.ElicitationAction_ELICITATION_ACTION_DECLINE}
	d.reply.Answer = &pb.ChatServiceRespondRequest_Elicitation{Elicitation: answer}
	s := step{question: "Fill in the form of " + request.GetServer() + "?", options: []string{"Fill it in", "Decline"}}
	if request.GetUrl() != "" {
		s.question, s.options[0] = request.GetServer()+" asks you to open the address above, if you trust it. Then continue here.", "Continue"
	}
	fields, values := form.Fields(request.GetSchemaJson()), url.Values{}
	s.take = func(picked []int, _ string) error {
		if len(picked) != 1 {
			return errPickOne
		} else if picked[0] == 0 {
			answer.Action = pb.ElicitationAction_ELICITATION_ACTION_ACCEPT
			for i, field := range fields {
				d.steps = append(d.steps, fieldStep(fmt.Sprintf("%d/%d", i+1, len(fields)), field, values))
			}
		}
		return nil
	}
	d.steps = []step{s}
	d.finish = func() (err error) {
		if answer.Action == pb.ElicitationAction_ELICITATION_ACTION_ACCEPT && request.GetUrl() == "" {
			answer.ContentJson, err = form.Fill(fields, values)
		}
		return err
	}
}

// fieldStep asks for one field, and puts the inputs into values.
func fieldStep(place string, field form.Field, values url.Values) step {
	s := step{question: strings.TrimSuffix(place+" "+field.Title+": "+field.Description, ": ")}
	var defaults, shown []string
	for i, choice := range field.Choices {
		if s.options = append(s.options, choice.Title); choice.Default {
			defaults, shown = append(defaults, strconv.Itoa(i)), append(shown, choice.Title)
		}
	}
	if text := field.DefaultText(); s.options == nil && text != "" {
		defaults, shown = []string{text}, []string{text}
	}
	if defaults != nil {
		s.hint = "Enter alone gives " + strings.Join(shown, ", ")
	} else if !field.Required {
		s.hint = "Enter alone leaves it out"
	}
	if field.Type == "array" {
		s.hint = strings.TrimSuffix(severalHint+s.hint, "; ")
	}
	s.take = func(picked []int, text string) error {
		inputs := []string{text}
		switch {
		case text == "" && picked == nil:
			inputs = defaults
		case s.options != nil && picked == nil:
			return errPickOne
		case s.options != nil:
			inputs = nil
			for _, i := range picked {
				inputs = append(inputs, strconv.Itoa(i))
			}
		}
		values[field.Key] = inputs
		_, err := field.Read(inputs)
		return err
	}
	return s
}
