package openai

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/toolyard/toolyard/internal/gateway/llm"
)

// event is the part of a Responses event that matters here.
type event struct {
	Type         string
	Delta        string
	ItemID       string `json:"item_id"`
	OutputIndex  int    `json:"output_index"`
	SummaryIndex int    `json:"summary_index"`
	Item         json.RawMessage
	Response     struct {
		Error      json.RawMessage
		Incomplete struct{ Reason string } `json:"incomplete_details"`
		Usage      struct {
			Input   int64 `json:"input_tokens"`
			Output  int64 `json:"output_tokens"`
			Details struct {
				Cached int64 `json:"cached_tokens"`
			} `json:"input_tokens_details"`
		}
	}
}

type outputItem struct {
	Type, ID, Name, Arguments, Phase string
	CallID                           string `json:"call_id"`
	Encrypted                        string `json:"encrypted_content"`
	Content                          []struct{ Text, Refusal string }
}

// eventReader assembles a reply from the events of the Responses API.
type eventReader struct {
	llm.Builder
	reply llm.Reply
	// Servers name an item by its id, by its index, or by both.
	byID    map[string]*llm.Part
	byIndex map[int]*llm.Part
	refused bool
}

func newEventReader(emit func(llm.Delta)) *eventReader {
	return &eventReader{Builder: llm.Builder{Emit: emit}, byID: map[string]*llm.Part{}, byIndex: map[int]*llm.Part{}}
}

func (r *eventReader) read(data string) (done bool, err error) {
	var e event
	if err := json.Unmarshal([]byte(data), &e); err != nil {
		return false, fmt.Errorf("an event of the reply cannot be read: %w", err)
	}
	part := cmp.Or(r.byID[e.ItemID], r.byIndex[e.OutputIndex])
	switch kind := strings.TrimPrefix(e.Type, "response."); kind {
	case "output_item.added", "output_item.done":
		return false, r.readItem(e, kind == "output_item.done")
	case "reasoning_summary_part.added":
		if part != nil && e.SummaryIndex > 0 {
			r.Append(part, "\n\n")
		}
	case "output_text.delta", "refusal.delta", "reasoning_summary_text.delta", "reasoning_text.delta", "function_call_arguments.delta":
		r.refused = r.refused || kind == "refusal.delta"
		if part != nil {
			r.Append(part, e.Delta)
		}
	case "completed", "incomplete":
		r.finish(kind, e)
		return true, nil
	case "failed":
		return false, llm.ParseError(0, string(e.Response.Error))
	case "error":
		return false, llm.ParseError(0, data)
	}
	return false, nil
}

func (r *eventReader) readItem(e event, whole bool) error {
	var item outputItem
	if err := json.Unmarshal(e.Item, &item); err != nil {
		return fmt.Errorf("an item of the reply cannot be read: %w", err)
	}
	kind, known := map[string]llm.Kind{"message": llm.Text, "reasoning": llm.Thinking, "function_call": llm.Call}[item.Type]
	if !known {
		delete(r.byIndex, e.OutputIndex)
		return nil
	}
	part := cmp.Or(r.byID[item.ID], r.byIndex[e.OutputIndex])
	if !whole || part == nil || part.Kind != kind {
		part = r.Start(llm.Block{Kind: kind})
		if r.byIndex[e.OutputIndex] = part; item.ID != "" {
			r.byID[item.ID] = part
		}
	}
	part.ID, part.Name = cmp.Or(item.CallID, part.ID), cmp.Or(item.Name, part.Name)
	if !whole {
		return nil
	}
	if part.Body() == "" { // nothing of it was streamed
		r.Append(part, item.Arguments)
		for _, content := range item.Content {
			r.Append(part, content.Text+content.Refusal)
		}
	}
	if kind == llm.Thinking && (item.Encrypted != "" || len(item.Content) > 0) {
		part.Format, part.Opaque = reasoningItem, string(e.Item)
	} else if item.Phase != "" {
		part.Format, part.Opaque = messagePhase, item.Phase
	}
	return nil
}

func (r *eventReader) finish(status string, e event) {
	u := e.Response.Usage
	r.reply = llm.Reply{
		Blocks: r.Blocks(), Reason: cmp.Or(e.Response.Incomplete.Reason, status),
		Usage: llm.Usage{Input: max(u.Input-u.Details.Cached, 0), Output: u.Output, CacheRead: u.Details.Cached},
	}
	switch {
	case r.refused || r.reply.Reason == "content_filter":
		r.reply.Stop = llm.Refused
	case r.reply.Reason == "max_output_tokens":
		r.reply.Stop = llm.Truncated
	case status == "incomplete":
		r.reply.Stop = llm.Abandoned
	}
}
