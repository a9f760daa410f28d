package terminal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"charm.land/bubbles/v2/textarea"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
)

// dialog answers one request, a question at a time. Nothing is chosen at first,
// so an Enter that was meant for a message cannot approve anything.
type dialog struct {
	request *pb.Request
	input   textarea.Model
	steps   []step
	reply   *pb.ChatServiceRespondRequest
}

type step struct {
	question string
	options  []string
	// hint says what else may be typed.
	hint string
	// take gets the options that were picked by number, from 0, or else the text.
	take func(picked []int, text string) error
}

var errPickOne = errors.New("type the number of one choice")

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

// submit takes what was typed, and returns the answer once it is complete.
func (d *dialog) submit() (*pb.ChatServiceRespondRequest, error) {
	if len(d.steps) == 0 {
		return nil, nil
	}
	current, text := d.steps[0], strings.TrimSpace(d.input.Value())
	var picked []int
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		n, err := strconv.Atoi(word)
		if err != nil || n < 1 || n > len(current.options) {
			picked = nil
			break
		}
		picked = append(picked, n-1)
	}
	if err := current.take(picked, text); err != nil {
		return nil, err
	}
	d.input.Reset()
	if d.steps = d.steps[1:]; len(d.steps) > 0 {
		return nil, nil
	}
	return d.reply, nil
}

func (d *dialog) askApproval(request *pb.ApprovalRequest) {
	answer := &pb.ApprovalAnswer{}
	d.reply.Answer = &pb.ChatServiceRespondRequest_Approval{Approval: answer}
	s := step{question: "Allow " + cmp.Or(request.GetLabel(), request.GetName()) + "?", options: []string{"Allow once", "Deny"}, hint: "or type a reason to deny"}
	if request.GetPlan() != "" {
		s.question, s.options, s.hint = "Go ahead with this plan?", []string{"Approve", "Keep planning"}, "or say what to change"
	} else if rules := request.GetRememberRules(); len(rules) > 0 {
		s.options = append(s.options, "Allow and remember "+strings.Join(rules, ", "))
	}
	s.take = func(picked []int, text string) error {
		switch {
		case len(picked) == 1:
			answer.Allow, answer.Remember = picked[0] != 1, picked[0] == 2
		case picked != nil || len(text) < len("no ") || strings.EqualFold(text, "yes"):
			return errPickOne // "y" must not pass for a reason to deny
		default:
			answer.Reason = text
		}
		return nil
	}
	d.steps = []step{s}
}

func (d *dialog) askQuestions(questions []*pb.Question) {
	answers := map[string]string{}
	d.reply.Answer = &pb.ChatServiceRespondRequest_Question{Question: &pb.QuestionAnswer{Answers: answers}}
	for _, q := range questions {
		s := step{question: q.GetQuestion(), hint: "or answer in your own words"}
		for _, option := range q.GetOptions() {
			s.options = append(s.options, option.GetLabel()+": "+option.GetDescription())
		}
		if q.GetMultiSelect() {
			s.hint = "several, as in 1,3; " + s.hint
		}
		s.take = func(picked []int, text string) error {
			if text == "" || len(picked) > 1 && !q.GetMultiSelect() {
				return errPickOne
			}
			var labels []string
			for _, i := range picked {
				labels = append(labels, q.GetOptions()[i].GetLabel())
			}
			answers[q.GetQuestion()] = cmp.Or(strings.Join(labels, ", "), text)
			return nil
		}
		d.steps = append(d.steps, s)
	}
}

type formField struct {
	Type, Title, Description string
	Enum                     []string
}

func (d *dialog) askForm(request *pb.ElicitationRequest) {
	answer := &pb.ElicitationAnswer{Action: pb.ElicitationAction_ELICITATION_ACTION_DECLINE}
	d.reply.Answer = &pb.ChatServiceRespondRequest_Elicitation{Elicitation: answer}
	var form struct {
		Properties map[string]formField
		Required   []string
	}
	_ = json.Unmarshal([]byte(request.GetSchemaJson()), &form) // as much of it as can be read
	values := map[string]json.RawMessage{}
	d.steps = []step{{question: request.GetServer() + " asks you to go on.", options: []string{"Accept", "Decline"}, take: func(picked []int, _ string) error {
		if len(picked) != 1 {
			return errPickOne
		}
		if picked[0] != 0 {
			return nil
		}
		answer.Action = pb.ElicitationAction_ELICITATION_ACTION_ACCEPT
		if request.GetUrl() == "" {
			answer.ContentJson = "{}"
		}
		for _, name := range slices.Sorted(maps.Keys(form.Properties)) {
			d.steps = append(d.steps, form.Properties[name].step(name, slices.Contains(form.Required, name), func(value any) error {
				values[name], _ = json.Marshal(value) // strings, booleans and checked numbers
				content, err := json.Marshal(values)
				answer.ContentJson = string(content)
				return err
			}))
		}
		return nil
	}}}
}

func (f formField) step(name string, required bool, set func(value any) error) step {
	s := step{question: strings.TrimSuffix(cmp.Or(f.Title, name)+": "+f.Description, ": "), options: f.Enum}
	if f.Type == "boolean" {
		s.options = []string{"Yes", "No"}
	}
	if !required {
		s.hint = "Enter alone leaves it out"
	}
	s.take = func(picked []int, text string) error {
		switch {
		case text == "" && !required:
			return nil
		case s.options != nil && len(picked) != 1:
			return errPickOne
		case f.Type == "boolean":
			return set(picked[0] == 0)
		case s.options != nil:
			return set(s.options[picked[0]])
		case f.Type == "array":
			return set(strings.Split(strings.ReplaceAll(text, ", ", ","), ","))
		case f.Type == "number" || f.Type == "integer":
			if _, err := strconv.ParseFloat(text, 64); err != nil || !json.Valid([]byte(text)) {
				return fmt.Errorf("%s must be a number", name)
			}
			return set(json.Number(text))
		case text == "":
			return fmt.Errorf("%s is required", name)
		}
		return set(text)
	}
	return s
}
