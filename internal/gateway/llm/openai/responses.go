package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"sync/atomic"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"

	"github.com/toolyard/toolyard/internal/gateway/llm"
)

// The formats of the Responses API: a whole reasoning item, and a message's phase.
const (
	reasoningItem = "responses-reasoning"
	messagePhase  = "responses-phase"
)

// Responses implements [llm.Provider] over the Responses API. It asks OpenAI to
// store nothing, and carries reasoning in the history, encrypted.
type Responses struct {
	service   responses.ResponseService
	reasoning shared.ReasoningParam
	// plain says that the model has no reasoning to encrypt.
	plain atomic.Bool
}

// NewResponses returns a provider.
func NewResponses(e llm.Endpoint) (*Responses, error) {
	effort, err := effortOf(e.Thinking)
	p := &Responses{service: responses.NewResponseService(clientOptions(e)...), reasoning: shared.ReasoningParam{Effort: effort}}
	if effort != "" && effort != "none" {
		p.reasoning.Summary = shared.ReasoningSummaryAuto
	}
	return p, err
}

// Stream implements [llm.Provider].
func (p *Responses) Stream(ctx context.Context, req llm.Request, emit func(llm.Delta)) (llm.Reply, error) {
	params := responses.ResponseNewParams{
		Model: req.Model, Instructions: sdk.String(req.System), MaxOutputTokens: sdk.Int(int64(req.MaxTokens)), Store: sdk.Bool(false), Reasoning: p.reasoning,
	}
	for _, message := range req.Messages {
		params.Input.OfInputItemList = append(params.Input.OfInputItemList, inputItems(message)...)
	}
	for _, t := range req.Tools {
		// Strict, the default, forbids open objects.
		function := &responses.FunctionToolParam{Name: t.Name, Description: sdk.String(t.Description), Strict: sdk.Bool(false)}
		function.SetExtraFields(map[string]any{"parameters": json.RawMessage(t.Schema)})
		params.Tools = append(params.Tools, responses.ToolUnionParam{OfFunction: function})
	}
	if !p.plain.Load() {
		params.Include = []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent}
		reply, err := p.stream(ctx, params, emit)
		if !refusedFor(err, "encrypted content is not supported") {
			return reply, err
		}
		p.plain.Store(true)
	}
	params.Include = nil
	return p.stream(ctx, params, emit)
}

func (p *Responses) stream(ctx context.Context, params responses.ResponseNewParams, emit func(llm.Delta)) (llm.Reply, error) {
	stream := p.service.NewStreaming(ctx, params)
	defer stream.Close()
	r := newEventReader(emit)
	for r.Err() == nil && stream.Next() {
		if done, err := r.read(stream.Current().RawJSON()); done || err != nil {
			return r.reply, cmp.Or(err, r.Err())
		}
	}
	return llm.Reply{}, streamError(cmp.Or(r.Err(), stream.Err()))
}

// inputItems leaves out the items' own ids, which would tie each to a reasoning
// item that a compaction may have removed.
func inputItems(message llm.Message) (items []responses.ResponseInputItemUnionParam) {
	for _, b := range message.Blocks {
		switch {
		case b.Kind == llm.Text:
			item := responses.ResponseInputItemParamOfMessage(b.Text, responses.EasyInputMessageRole(message.Role))
			item.OfMessage.Type = responses.EasyInputMessageTypeMessage
			if b.Format == messagePhase {
				item.OfMessage.Phase = responses.EasyInputMessagePhase(b.Opaque)
			}
			items = append(items, item)
		case b.Kind == llm.Thinking && b.Format == reasoningItem:
			items = append(items, param.Override[responses.ResponseInputItemUnionParam](json.RawMessage(b.Opaque)))
		case b.Kind == llm.Call:
			items = append(items, responses.ResponseInputItemParamOfFunctionCall(b.Input, b.ID, b.Name))
		case b.Kind == llm.Result:
			items = append(items, callOutput(b))
		}
	}
	return items
}

func callOutput(result llm.Block) responses.ResponseInputItemUnionParam {
	item := &responses.ResponseInputItemFunctionCallOutputParam{CallID: sdk.String(result.ID)}
	parts := responses.ResponseFunctionCallOutputItemListParam{{OfInputText: &responses.ResponseInputTextContentParam{Text: resultText(result)}}}
	for _, image := range result.Content {
		if image.Kind == llm.Image {
			parts = append(parts, responses.ResponseFunctionCallOutputItemUnionParam{
				OfInputImage: &responses.ResponseInputImageContentParam{ImageURL: sdk.String(dataURL(image))},
			})
		}
	}
	if len(parts) > 1 {
		item.Output.OfResponseFunctionCallOutputItemArray = parts
	} else {
		item.Output.OfString = sdk.String(resultText(result))
	}
	return responses.ResponseInputItemUnionParam{OfFunctionCallOutput: item}
}
