package llmtest

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Request is what the model was sent, in one form for every provider.
type Request struct {
	Model, System string
	Tools         []Tool
	// Messages alternate: neighbours of one role are joined.
	Messages []Message
	Body     []byte
}

// Tool is a definition in a request.
type Tool struct{ Name, Description, Schema string }

// Message is the user's or the assistant's side of a step.
type Message struct {
	Role     string
	Thinking []Thought
	Texts    []string
	Calls    []Call
	Results  []Result
	Images   int
}

// Thought is a block of thinking that was sent back.
type Thought struct{ Text, Signature string }

// Result is the answer to a call.
type Result struct {
	ID, Text string
	IsError  bool
}

// Tokens is the size of the request, at four bytes to a token.
func (r Request) Tokens() int { return len(r.Body) / 4 }

// Text joins a message's results and texts.
func (m Message) Text() string {
	var parts []string
	for _, result := range m.Results {
		parts = append(parts, result.Text)
	}
	return strings.Join(append(parts, m.Texts...), "\n")
}

// Tail is the text that the model is to answer.
func (r Request) Tail() string {
	if len(r.Messages) == 0 {
		return ""
	}
	return r.Messages[len(r.Messages)-1].Text()
}

// Results returns the results that the model is to answer.
func (r Request) Results() []Result { return r.Messages[len(r.Messages)-1].Results }

// Prompt is the first text of the history, which tells a sub-agent from its parent.
func (r Request) Prompt() string { return r.Messages[0].Texts[0] }

// Has reports whether the tool list has a tool.
func (r Request) Has(tool string) bool {
	return slices.ContainsFunc(r.Tools, func(t Tool) bool { return t.Name == tool })
}

// side returns the message that the next part of a role belongs to.
func (r *Request) side(role string) *Message {
	if n := len(r.Messages); n == 0 || r.Messages[n-1].Role != role {
		r.Messages = append(r.Messages, Message{Role: role})
	}
	return &r.Messages[len(r.Messages)-1]
}

func (r *Request) addResult(result Result) error {
	m := r.side("user")
	if len(m.Texts) > 0 {
		return fmt.Errorf("the result of %s comes after text", result.ID)
	}
	m.Results = append(m.Results, result)
	return nil
}

// sign binds thinking to the system prompt, the tools and the messages before it.
func (r Request) sign(messages int, text string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %v %q", r.System, r.Tools, r.Messages[:messages], text)))
}

// signReply signs thinking in the reply to this request.
func (r Request) signReply(text string) string {
	n := len(r.Messages)
	if r.Messages[n-1].Role == "assistant" {
		n--
	}
	return r.sign(n, text)
}

func (r Request) check(provider string) error {
	name := regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
	if r.Model == "" || len(r.Messages) == 0 || r.Messages[0].Role != "user" {
		return errors.New("a model and a first message from the user are required")
	}
	if provider == OpenAI && len(r.Tools) > 128 {
		return errors.New("more than 128 tools")
	}
	for _, t := range r.Tools {
		var schema struct {
			Type                string
			AnyOf, OneOf, AllOf json.RawMessage
		}
		if json.Unmarshal([]byte(t.Schema), &schema) != nil || schema.Type != "object" || len(schema.AnyOf)+len(schema.OneOf)+len(schema.AllOf) > 0 || !name.MatchString(t.Name) {
			return fmt.Errorf("tool %q needs a plain name, and a schema whose root is a plain object", t.Name)
		}
	}
	var waiting, used []string
	for i, m := range r.Messages {
		var answered []string
		for _, result := range m.Results {
			if answered = append(answered, result.ID); strings.TrimSpace(result.Text) == "" && m.Images == 0 {
				return fmt.Errorf("message %d: the result of %s is empty", i, result.ID)
			}
		}
		if !slices.Equal(slices.Sorted(slices.Values(answered)), slices.Sorted(slices.Values(waiting))) {
			return fmt.Errorf("message %d has results for %q, after the calls %q", i, answered, waiting)
		}
		waiting = nil
		for _, call := range m.Calls {
			var input map[string]json.RawMessage
			if !name.MatchString(call.ID) || !name.MatchString(call.Name) || slices.Contains(used, call.ID) || json.Unmarshal([]byte(call.Input), &input) != nil {
				return fmt.Errorf("message %d: call %+v needs a unique id, a plain name and a JSON object", i, call)
			}
			waiting, used = append(waiting, call.ID), append(used, call.ID)
		}
		if slices.ContainsFunc(m.Texts, func(text string) bool { return strings.TrimSpace(text) == "" }) {
			return fmt.Errorf("message %d has blank text", i)
		}
		if len(m.Texts)+len(m.Calls)+len(m.Results)+m.Images == 0 {
			return fmt.Errorf("message %d is empty, or only thinking", i)
		}
		for _, thought := range m.Thinking {
			if provider != OpenAI && thought.Signature != r.sign(i, thought.Text) {
				return fmt.Errorf("message %d: the thinking block is bound to a different conversation", i)
			}
		}
	}
	if len(waiting) > 0 {
		return fmt.Errorf("the calls %q have no results", waiting)
	}
	return nil
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// stream writes server-sent events.
type stream struct {
	w   http.ResponseWriter
	ctx context.Context
}

// event sends an event whose data has its type and these further fields.
func (s *stream) event(kind, fields string, args ...any) {
	fmt.Fprintf(s.w, "event: %s\n", kind)
	s.data(`{"type":"`+kind+`"`+fields+"}", args...)
}

func (s *stream) data(format string, args ...any) {
	fmt.Fprintf(s.w, "data: "+format+"\n\n", args...)
	_ = http.NewResponseController(s.w).Flush()
}

// text passes on a reply's text in pieces, each as a JSON string.
func (s *stream) text(reply Reply, send func(piece string)) {
	for word := range strings.SplitAfterSeq(reply.Text, " ") {
		send(quote(word))
	}
	for reply.Pieces != nil {
		select {
		case piece, open := <-reply.Pieces:
			if !open {
				return
			}
			send(quote(piece))
		case <-s.ctx.Done():
			return
		}
	}
}

// fails plays a reply's fault, if it has one.
func (s *stream) fails(reply Reply, overloaded func()) bool {
	switch reply.Fault {
	case Overloaded:
		overloaded()
	case Silent:
		<-s.ctx.Done()
	}
	return reply.Fault != 0
}

func (r Reply) hasText() bool { return r.Text != "" || r.EmptyText || r.Pieces != nil }

// unsigned reports whether the thinking at an index is cut off before its signature.
func (r Reply) unsigned(i int) bool {
	return r.Stop == Truncated && i == len(r.Thinking)-1 && !r.hasText() && len(r.Calls) == 0
}

// stop picks the provider's word for why the reply ended.
func (r Reply) stop(plain, calls, truncated string) string {
	switch {
	case r.Stop == Truncated:
		return truncated
	case r.Stop != "":
		return r.Stop
	case len(r.Calls) > 0:
		return calls
	}
	return plain
}

// halves splits arguments in two, each as a JSON string.
func halves(text string) []string {
	runes := []rune(text)
	return []string{quote(string(runes[:len(runes)/2])), quote(string(runes[len(runes)/2:]))}
}

// Every reply counts for so many tokens, and after the first step so many of a request's were cached.
const (
	OutputTokens = 20
	CachedTokens = 100
)

func (r Request) cached() int {
	if len(r.Messages) > 1 {
		return min(CachedTokens, r.Tokens())
	}
	return 0
}
