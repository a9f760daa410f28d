package frontdoor

import (
	"context"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolyard/toolyard/internal/agent/skill"
	"github.com/toolyard/toolyard/internal/run/runlog"
	"github.com/toolyard/toolyard/internal/source/mcp/resources"
)

const (
	// An upstream's prompt is offered as SERVER__NAME.
	promptSeparator = "__"
	skillArgument   = "args"
)

// listPrompts offers the caller's skills, and then the upstreams' prompts.
func (d *Door) listPrompts(ctx context.Context, req *mcp.ListPromptsRequest) (mcp.Result, error) {
	list := &mcp.ListPromptsResult{Prompts: []*mcp.Prompt{}, Cacheable: private()}
	key := d.requester(ctx, req).key()
	s, err := d.opts.Sessions.Peek(ctx, key)
	if err != nil {
		return nil, d.protocolError(ctx, err)
	} else if d.opts.Mark.IsIn(req.ClientCapabilities()) {
		return list, nil
	}
	for _, k := range d.opts.Skills.ForPeople(s) {
		if !k.Fork { // that would need a sub-agent
			list.Prompts = append(list.Prompts, &mcp.Prompt{
				Name: k.Name, Description: k.Description, Arguments: []*mcp.PromptArgument{{Name: skillArgument, Description: k.ArgumentHint}},
			})
		}
	}
	prompts, err := d.opts.Upstreams().Prompts(ctx, key)
	if err != nil {
		d.opts.Log.WarnContext(ctx, "an MCP client's list of prompts is not complete", "error", err)
	}
	for _, p := range prompts {
		list.Prompts = append(list.Prompts, &mcp.Prompt{Name: p.Server + promptSeparator + p.Name, Title: p.Title, Description: p.Description, Arguments: p.Arguments})
	}
	return list, nil
}

func (d *Door) getPrompt(ctx context.Context, req *mcp.GetPromptRequest) (mcp.Result, error) {
	from, questions, err := d.identify(ctx, req, attempt{state: req.Params.RequestState, answers: req.Params.InputResponses, call: runlog.Call{Name: skill.ToolName}})
	if err != nil {
		return nil, err
	} else if questions != nil {
		return &mcp.GetPromptResult{InputRequests: questions, RequestState: askingRoots}, nil
	}
	name, input, err := d.promptCall(ctx, from, req.Params)
	if err != nil {
		return nil, err
	}
	response, err := d.fetch(skill.ChosenByPerson(ctx), req, from, name, input)
	if err != nil {
		return nil, err
	}
	var prompt struct {
		Description string
		Messages    []*mcp.PromptMessage
	}
	if name == skill.ToolName || !d.decode(ctx, from, response.Result, &prompt) {
		prompt.Messages = []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: textOf(response.Result)}}}
	}
	notes := response.Context
	if name == skill.ToolName && from.handleNote != "" {
		notes = append(notes, from.handleNote) // the skill's rules and hooks are in that session
	}
	for _, note := range notes {
		prompt.Messages = append(prompt.Messages, &mcp.PromptMessage{Role: "user", Content: &mcp.TextContent{Text: note}})
	}
	return &mcp.GetPromptResult{Description: prompt.Description, Messages: prompt.Messages}, nil
}

// promptCall returns the call that gives a prompt.
func (d *Door) promptCall(ctx context.Context, from requester, wanted *mcp.GetPromptParams) (name string, input map[string]any, err error) {
	s, err := d.opts.Sessions.Peek(ctx, from.key())
	if err != nil {
		return "", nil, d.protocolError(ctx, err)
	}
	if slices.ContainsFunc(d.opts.Skills.ForPeople(s), func(k *skill.Skill) bool { return k.Name == wanted.Name }) {
		return skill.ToolName, map[string]any{"skill": wanted.Name, "args": wanted.Arguments[skillArgument]}, nil
	}
	// Names are sorted, so of two servers such as a and a__b, the longer is tried first.
	for _, server := range slices.Backward(d.opts.Upstreams().WithPrompts(ctx, from.key())) {
		if own, ok := strings.CutPrefix(wanted.Name, server+promptSeparator); ok && own != "" {
			return resources.PromptTool, map[string]any{"server": server, "name": own, "arguments": wanted.Arguments}, nil
		}
	}
	return "", nil, invalid("there is no prompt named %.128q", wanted.Name)
}
