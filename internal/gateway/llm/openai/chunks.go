package openai

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/toolyard/toolyard/internal/gateway/llm"
)

// chunk has the fields that other servers add, and tells a missing index from 0.
type chunk struct {
	Choices []struct {
		Delta struct {
			Content, Refusal, Reasoning string
			ReasoningContent            string      `json:"reasoning_content"`
			ToolCalls                   []callPiece `json:"tool_calls"`
		}
		FinishReason string `json:"finish_reason"`
	}
	Usage *struct {
		Prompt     int64 `json:"prompt_tokens"`
		Completion int64 `json:"completion_tokens"`
		Details    struct {
			Cached int64 `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	}
}

type callPiece struct {
	Index    *int
	ID       string
	Function struct {
		Name      string
		Arguments json.RawMessage
	}
	Extra json.RawMessage `json:"extra_content"`
}

// arguments is meant to be a string, but some servers send the object itself.
func (p callPiece) arguments() (text string) {
	if json.Unmarshal(p.Function.Arguments, &text) != nil {
		return string(p.Function.Arguments)
	}
	return text
}

// chatReader assembles a reply from chunks.
type chatReader struct {
	llm.Builder
	reply          llm.Reply
	text, thinking *llm.Part
	last           *llm.Part
	byIndex        map[int]*llm.Part
	refused        bool
}

func newChatReader(emit func(llm.Delta)) *chatReader {
	return &chatReader{Builder: llm.Builder{Emit: emit}, byIndex: map[int]*llm.Part{}}
}

func (r *chatReader) read(data string) error {
	var c chunk
	if err := json.Unmarshal([]byte(data), &c); err != nil {
		return fmt.Errorf("a chunk of the reply cannot be read: %w", err)
	}
	if u := c.Usage; u != nil {
		r.reply.Usage = llm.Usage{Input: max(u.Prompt-u.Details.Cached, 0), Output: u.Completion, CacheRead: u.Details.Cached}
	}
	if len(c.Choices) == 0 {
		return nil
	}
	delta := c.Choices[0].Delta
	r.reply.Reason = cmp.Or(c.Choices[0].FinishReason, r.reply.Reason)
	if piece := cmp.Or(delta.ReasoningContent, delta.Reasoning); piece != "" {
		if r.thinking == nil {
			r.thinking = r.Start(llm.Block{Kind: llm.Thinking, Format: reasoning})
		}
		if delta.ReasoningContent != "" {
			r.thinking.Format = reasoningContent
		}
		r.Append(r.thinking, piece)
	}
	if piece := delta.Content + delta.Refusal; piece != "" {
		if r.text == nil {
			r.text = r.Start(llm.Block{Kind: llm.Text})
		}
		r.refused = r.refused || delta.Refusal != ""
		r.Append(r.text, piece)
	}
	for _, piece := range delta.ToolCalls {
		r.readCall(piece)
	}
	return nil
}

func (r *chatReader) readCall(piece callPiece) {
	call := r.last
	if piece.Index != nil {
		call = r.byIndex[*piece.Index]
	}
	if call == nil || startsAnother(call, piece) {
		call = r.Start(llm.Block{Kind: llm.Call})
	}
	if r.last = call; piece.Index != nil {
		r.byIndex[*piece.Index] = call
	}
	call.ID, call.Name = cmp.Or(call.ID, piece.ID), cmp.Or(call.Name, piece.Function.Name)
	if len(piece.Extra) > 0 && string(piece.Extra) != "null" {
		call.Format, call.Opaque = extraContent, string(piece.Extra)
	}
	r.Append(call, piece.arguments())
}

// startsAnother tells a second call at the same index from a piece that merely
// repeats the first one's id or name.
func startsAnother(call *llm.Part, piece callPiece) bool {
	name, arguments := piece.Function.Name, strings.TrimSpace(piece.arguments())
	if name == "" || call.Name == "" {
		return false
	}
	if name != call.Name || piece.ID != "" && call.ID != "" && piece.ID != call.ID {
		return true
	}
	// An empty piece under the call's own id may be its last rather than another's first.
	opens := strings.HasPrefix(arguments, "{") || arguments == "" && piece.ID == ""
	return opens && json.Valid([]byte(call.Body()))
}

// finish goes by the calls, since servers differ in the reason that they give for them.
func (r *chatReader) finish() llm.Reply {
	r.reply.Blocks = r.Blocks()
	switch reason := r.reply.Reason; {
	case reason == "length":
		r.reply.Stop = llm.Truncated
	case reason == "content_filter" || r.refused:
		r.reply.Stop = llm.Refused
	case reason == "error" || reason == "abort":
		r.reply.Stop = llm.Abandoned
	}
	return r.reply
}
