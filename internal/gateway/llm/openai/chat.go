package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"sync/atomic"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/shared"

	"github.com/toolyard/toolyard/internal/gateway/llm"
)

// The formats of Chat Completions are the names of the fields to replay.
const (
	reasoning        = "reasoning"
	reasoningContent = "reasoning_content"
	extraContent     = "extra_content"
)

// Chat implements [llm.Provider] over Chat Completions.
type Chat struct {
	completions sdk.ChatCompletionService
	effort      shared.ReasoningEffort
	// newLimit says to send max_completion_tokens, which OpenAI needs and Ollama ignores.
	newLimit atomic.Bool
}

// NewChat returns a provider.
func NewChat(e llm.Endpoint) (*Chat, error) {
	effort, err := effortOf(e.Thinking)
	c := &Chat{completions: sdk.NewChatCompletionService(clientOptions(e)...), effort: effort}
	c.newLimit.Store(e.BaseURL == "")
	return c, err
}

// Stream implements [llm.Provider].
func (c *Chat) Stream(ctx context.Context, req llm.Request, emit func(llm.Delta)) (llm.Reply, error) {
	params := sdk.ChatCompletionNewParams{
		Model: req.Model, Messages: chatMessages(req), ReasoningEffort: c.effort,
		StreamOptions: sdk.ChatCompletionStreamOptionsParam{IncludeUsage: sdk.Bool(true)},
	}
	for _, t := range req.Tools {
		function := shared.FunctionDefinitionParam{Name: t.Name, Description: sdk.String(t.Description)}
		function.SetExtraFields(map[string]any{"parameters": json.RawMessage(t.Schema)})
		params.Tools = append(params.Tools, sdk.ChatCompletionFunctionTool(function))
	}
	if !c.newLimit.Load() {
		params.MaxTokens = sdk.Int(int64(req.MaxTokens))
		reply, err := c.stream(ctx, params, emit)
		if !refusedFor(err, "use 'max_completion_tokens'") {
			return reply, err
		}
		c.newLimit.Store(true)
	}
	params.MaxTokens, params.MaxCompletionTokens = param.Opt[int64]{}, sdk.Int(int64(req.MaxTokens))
	return c.stream(ctx, params, emit)
}

func (c *Chat) stream(ctx context.Context, params sdk.ChatCompletionNewParams, emit func(llm.Delta)) (llm.Reply, error) {
	stream := c.completions.NewStreaming(ctx, params)
	defer stream.Close()
	r := newChatReader(emit)
	for r.Err() == nil && stream.Next() {
		if err := r.read(stream.Current().RawJSON()); err != nil {
			return llm.Reply{}, err
		}
	}
	if err := cmp.Or(r.Err(), stream.Err()); err != nil || r.reply.Reason == "" {
		return llm.Reply{}, streamError(err)
	}
	return r.finish(), nil
}

func chatMessages(req llm.Request) (out []sdk.ChatCompletionMessageParamUnion) {
	if req.System != "" {
		out = append(out, sdk.SystemMessage(req.System))
	}
	for _, message := range req.Messages {
		if message.Role == llm.Assistant {
			out = append(out, assistantMessage(message))
		} else {
			out = append(out, userMessages(message)...)
		}
	}
	return out
}

func assistantMessage(message llm.Message) sdk.ChatCompletionMessageParamUnion {
	var out sdk.ChatCompletionAssistantMessageParam
	if text := llm.JoinText(message.Blocks); text != "" {
		out.Content.OfString = sdk.String(text)
	}
	for _, b := range message.Blocks {
		switch {
		case b.Kind == llm.Thinking && (b.Format == reasoning || b.Format == reasoningContent):
			out.SetExtraFields(map[string]any{b.Format: b.Text})
		case b.Kind == llm.Call:
			call := &sdk.ChatCompletionMessageFunctionToolCallParam{
				ID: b.ID, Function: sdk.ChatCompletionMessageFunctionToolCallFunctionParam{Name: b.Name, Arguments: b.Input},
			}
			if b.Format == extraContent {
				call.SetExtraFields(map[string]any{extraContent: json.RawMessage(b.Opaque)})
			}
			out.ToolCalls = append(out.ToolCalls, sdk.ChatCompletionMessageToolCallUnionParam{OfFunction: call})
		}
	}
	return sdk.ChatCompletionMessageParamUnion{OfAssistant: &out}
}

// userMessages answers each call first. A tool message is text only, so images follow with the rest.
func userMessages(message llm.Message) (out []sdk.ChatCompletionMessageParamUnion) {
	var parts []sdk.ChatCompletionContentPartUnionParam
	for _, b := range message.Blocks {
		if b.Kind != llm.Result {
			continue
		}
		out = append(out, sdk.ToolMessage(resultText(b), b.ID))
		for _, image := range b.Content {
			if image.Kind == llm.Image {
				parts = append(parts, sdk.TextContentPart("An image from the result of "+b.ID+":"),
					sdk.ImageContentPart(sdk.ChatCompletionContentPartImageImageURLParam{URL: dataURL(image)}))
			}
		}
	}
	switch text := llm.JoinText(message.Blocks); {
	case len(parts) > 0 && text != "":
		out = append(out, sdk.UserMessage(append(parts, sdk.TextContentPart(text))))
	case len(parts) > 0:
		out = append(out, sdk.UserMessage(parts))
	case text != "":
		out = append(out, sdk.UserMessage(text))
	}
	return out
}
