package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/toolyard/toolyard/internal/permission"
	"github.com/toolyard/toolyard/internal/tool"
)

// answer is what one handler said, whatever its type.
type answer struct {
	verdict                  tool.Verdict
	reason, context          string
	input, output, mcpOutput json.RawMessage
	notices, env, rules      []string
	stop                     bool
	stopReason               string
}

// reply is the JSON that a command prints, or an HTTP hook returns.
type reply struct {
	Continue      *bool  `json:"continue"`
	StopReason    string `json:"stopReason"`
	SystemMessage string `json:"systemMessage"`
	Decision      string `json:"decision"`
	Reason        string `json:"reason"`
	Specific      struct {
		Event     Event           `json:"hookEventName"`
		Context   string          `json:"additionalContext"`
		Verdict   string          `json:"permissionDecision"`
		Reason    string          `json:"permissionDecisionReason"`
		Input     json.RawMessage `json:"updatedInput"`
		Output    json.RawMessage `json:"updatedToolOutput"`
		MCPOutput json.RawMessage `json:"updatedMCPToolOutput"`
		Decision  struct {
			Behavior    string             `json:"behavior"`
			Input       json.RawMessage    `json:"updatedInput"`
			Permissions []permissionUpdate `json:"updatedPermissions"`
			Message     string             `json:"message"`
			Interrupt   bool               `json:"interrupt"`
		} `json:"decision"`
	} `json:"hookSpecificOutput"`
}

// verdicts reads defer as ask: a call cannot be parked, but it can wait for a person.
var verdicts = map[string]tool.Verdict{
	"": tool.Undecided, "allow": tool.Allow, "approve": tool.Allow, "ask": tool.Ask, "defer": tool.Ask, "deny": tool.Deny, "block": tool.Deny,
}

// parseOutput reads what a handler printed: JSON if it starts like an object, and otherwise plain text.
func parseOutput(event Event, output []byte) (a answer, err error) {
	output = bytes.TrimSpace(bytes.TrimPrefix(output, []byte("\ufeff")))
	if !bytes.HasPrefix(output, []byte("{")) {
		if event == UserPromptSubmit || event == SessionStart {
			a.context = string(output)
		}
		return a, nil
	}
	var r reply
	if err := json.Unmarshal(output, &r); err != nil {
		return a, fmt.Errorf("its answer is not the expected JSON: %w", err)
	}
	specific := &r.Specific
	if specific.Event != "" && specific.Event != event {
		return a, fmt.Errorf("its answer has the hookEventName %.40q", specific.Event)
	}
	a = answer{context: specific.Context, output: present(specific.Output), mcpOutput: present(specific.MCPOutput), stopReason: r.StopReason}
	a.stop = r.Continue != nil && !*r.Continue
	if r.SystemMessage != "" {
		a.notices = []string{r.SystemMessage}
	}

	var word string
	switch event {
	case PreToolUse:
		word, a.reason, a.input = specific.Verdict, specific.Reason, present(specific.Input)
	case PermissionRequest:
		d := &specific.Decision
		word, a.reason, a.input, a.rules = d.Behavior, d.Message, present(d.Input), allowRules(d.Permissions)
		a.stop = a.stop || d.Interrupt && word == "deny"
	}
	general, knownGeneral := verdicts[r.Decision]
	verdict, known := verdicts[word]
	if !known || !knownGeneral {
		return answer{}, fmt.Errorf("its decision %.40q is not allow, ask or deny", cmp.Or(word, r.Decision))
	}
	if a.verdict = verdict; general > verdict && (event == PreToolUse || general == tool.Deny) {
		a.verdict, a.reason = general, r.Reason
	}
	return a.checked()
}

func present(value json.RawMessage) json.RawMessage {
	if string(value) == "null" {
		return nil
	}
	return value
}

func allowRules(updates []permissionUpdate) (rules []string) {
	for _, update := range updates {
		if update.Type != "addRules" || update.Behavior != "allow" {
			continue
		}
		for _, rule := range update.Rules {
			if rule.Content != "" {
				rule.Tool += "(" + rule.Content + ")"
			}
			rules = append(rules, rule.Tool)
		}
	}
	return rules
}

// checked refuses an answer that could not be acted on.
func (a answer) checked() (answer, error) {
	if a.input != nil && (!json.Valid(a.input) || bytes.TrimSpace(a.input)[0] != '{') {
		return answer{}, errors.New("its updated input is not a JSON object")
	}
	if len(a.rules) > 0 {
		if _, err := new(permission.Policy).With(permission.Layer{Allow: a.rules}); err != nil {
			return answer{}, err
		}
	}
	return a, nil
}

func (o *Outcome) add(in *Input, name string, a answer) {
	event := in.Event
	for _, notice := range a.notices {
		o.Notices = appendText(o.Notices, notice)
	}
	if event != PermissionRequest && event != SessionEnd {
		o.Context = appendText(o.Context, a.context)
	}
	if a.verdict == tool.Deny {
		a.reason = cmp.Or(strings.TrimSpace(a.reason), fmt.Sprintf("The %s hook %s objected, and gave no reason.", event, name))
	}
	switch {
	case event.decides() && (event == PreToolUse || a.verdict == tool.Deny || event == PermissionRequest && a.verdict == tool.Allow):
		o.weigh(a.verdict, clip(a.reason))
	case a.verdict != tool.Deny:
	case event == PostToolUse || event == PostToolUseFailure:
		o.Context = appendText(o.Context, a.reason)
	case len(o.Notices) == 0 || o.Notices[len(o.Notices)-1] != a.reason:
		o.Notices = appendText(o.Notices, a.reason)
	}

	if a.input != nil && (event == PreToolUse || event == PermissionRequest && a.verdict == tool.Allow) {
		if o.UpdatedInput != nil && !bytes.Equal(o.UpdatedInput, a.input) {
			o.Notices = append(o.Notices, "Several hooks rewrote the input; that of "+name+" replaces the earlier one.")
		}
		o.UpdatedInput = a.input
	}
	if a.output == nil && in.Spec != nil && in.Spec.MCPServer != "" {
		a.output = a.mcpOutput
	}
	if a.output != nil && event == PostToolUse {
		o.UpdatedResult = replaced(in.Result, a.output)
	}
	if event == PermissionRequest && a.verdict == tool.Allow {
		o.AllowRules = append(o.AllowRules, a.rules...)
	}
	if a.stop && !o.Stop {
		o.Stop, o.StopReason = true, clip(cmp.Or(a.stopReason, a.reason, fmt.Sprintf("The %s hook %s stopped the agent.", event, name)))
	}
	o.Env = append(o.Env, a.env...)
}

func (o *Outcome) weigh(verdict tool.Verdict, reason string) {
	switch {
	case verdict > o.Verdict:
		o.Verdict, o.Reason = verdict, reason
	case verdict == o.Verdict && verdict != tool.Undecided:
		o.Reason = strings.TrimSpace(o.Reason + "\n" + reason)
	}
}

// settle applies what depends on all answers together.
func (o *Outcome) settle(event Event) {
	if o.Stop && event.decides() && o.Verdict != tool.Deny {
		o.Verdict, o.Reason = tool.Deny, o.StopReason
	}
	if o.Verdict == tool.Deny {
		o.UpdatedInput, o.AllowRules = nil, nil
	}
}

// replaced keeps nothing of the old content, which the hook may have meant to hide.
func replaced(old tool.Result, output json.RawMessage) *tool.Result {
	result := &tool.Result{Status: old.Status, Usage: old.Usage}
	var (
		text    string
		blocks  []struct{ Text string }
		wrapper struct {
			Stdout, Stderr *string
			Content        json.RawMessage
		}
	)
	if json.Unmarshal(output, &wrapper) == nil {
		result.Structured = output
	}
	switch {
	case json.Unmarshal(output, &text) == nil, json.Unmarshal(wrapper.Content, &text) == nil:
	case wrapper.Stdout != nil:
		if text = *wrapper.Stdout; wrapper.Stderr != nil && *wrapper.Stderr != "" {
			text += "\n" + *wrapper.Stderr
		}
	case json.Unmarshal(output, &blocks) == nil, json.Unmarshal(wrapper.Content, &blocks) == nil:
		for _, block := range blocks {
			text += block.Text + "\n"
		}
		text = cmp.Or(strings.TrimSpace(text), string(output))
	default:
		text = string(output)
	}
	result.Content = []tool.Content{{Text: text}}
	return result
}

func appendText(list []string, text string) []string {
	if text = clip(text); text == "" {
		return list
	}
	return append(list, text)
}

func clip(text string) string {
	text = strings.ToValidUTF8(strings.TrimSpace(text), "\uFFFD")
	if short := fmt.Sprintf("%.*s", MaxTextChars, text); len(short) < len(text) {
		return short + "... (cut)"
	}
	return text
}
