package wire

import (
	"encoding/json"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/content/excerpt"
	"github.com/toolyard/toolyard/internal/tool"
)

// Request converts what a call asks. The caller fills in the ids.
func Request(request tool.Request) *pb.Request {
	switch r := request.(type) {
	case tool.Approval:
		approval := &pb.ApprovalRequest{
			Name: r.Tool, Label: r.Label, Summary: r.Summary, InputJson: jsonText(r.Input),
			Reason: shortText(r.Reason), Plan: excerpt.Valid(r.Plan), Diff: excerpt.Valid(r.Diff),
		}
		for _, rule := range r.Rules {
			approval.RememberRules = append(approval.RememberRules, excerpt.Valid(rule))
		}
		for _, choice := range r.Wider {
			approval.WiderChoices = append(approval.WiderChoices, &pb.ApprovalChoice{Id: choice.ID, Label: choice.Label})
		}
		return &pb.Request{Kind: &pb.Request_Approval{Approval: approval}}
	case tool.Questions:
		return &pb.Request{Kind: &pb.Request_Question{Question: questions(r)}}
	case tool.Elicitation:
		return &pb.Request{Kind: &pb.Request_Elicitation{Elicitation: &pb.ElicitationRequest{
			Server: r.Server, Message: shortText(r.Message), SchemaJson: jsonText(r.Schema), Url: excerpt.Valid(r.URL),
		}}}
	case tool.Subagent:
		return &pb.Request{Kind: &pb.Request_Subagent{Subagent: &pb.SubagentRequest{
			SessionId: r.SessionID, AgentType: r.AgentType, Description: shortText(r.Description),
			Prompt: excerpt.Valid(r.Prompt), Model: r.Model, MaxTurns: int32(r.MaxTurns),
		}}}
	case tool.ClientCall:
		return &pb.Request{Kind: &pb.Request_ClientTool{ClientTool: &pb.ClientToolRequest{Name: r.Name, InputJson: jsonText(r.Input)}}}
	}
	return nil
}

// FromApproval returns what a person was shown of a call.
func FromApproval(r *pb.ApprovalRequest) tool.Approval {
	approval := tool.Approval{
		Tool: r.Name, Label: r.Label, Summary: r.Summary, Input: json.RawMessage(r.InputJson), Reason: r.Reason, Rules: r.RememberRules, Plan: r.Plan, Diff: r.Diff,
	}
	for _, choice := range r.WiderChoices {
		approval.Wider = append(approval.Wider, tool.Choice{ID: choice.Id, Label: choice.Label})
	}
	return approval
}

func questions(asked tool.Questions) *pb.QuestionRequest {
	request := &pb.QuestionRequest{}
	for _, q := range asked {
		question := &pb.Question{Question: q.Question, Header: q.Header, MultiSelect: q.MultiSelect}
		for _, o := range q.Options {
			question.Options = append(question.Options, &pb.QuestionOption{Label: o.Label, Description: o.Description})
		}
		request.Questions = append(request.Questions, question)
	}
	return request
}

// RequestKind tells a request's kind.
func RequestKind(r *pb.Request) pb.RequestKind {
	switch r.GetKind().(type) {
	case *pb.Request_Approval:
		return pb.RequestKind_REQUEST_KIND_APPROVAL
	case *pb.Request_Question:
		return pb.RequestKind_REQUEST_KIND_QUESTION
	case *pb.Request_Subagent:
		return pb.RequestKind_REQUEST_KIND_SUBAGENT
	case *pb.Request_ClientTool:
		return pb.RequestKind_REQUEST_KIND_CLIENT_TOOL
	case *pb.Request_Elicitation:
		return pb.RequestKind_REQUEST_KIND_ELICITATION
	case *pb.Request_Schedule:
		return pb.RequestKind_REQUEST_KIND_SCHEDULE
	}
	return pb.RequestKind_REQUEST_KIND_UNSPECIFIED
}

// FromAnswer returns an answer, and the kind of request that it fits.
func FromAnswer(r *pb.RespondRequest) (tool.Answer, pb.RequestKind) {
	switch a := r.GetAnswer().(type) {
	case *pb.RespondRequest_Approval:
		return tool.Answer{Allow: a.Approval.GetAllow(), Remember: a.Approval.GetRemember(), Wider: a.Approval.GetWiderChoice(), Reason: a.Approval.GetReason()},
			pb.RequestKind_REQUEST_KIND_APPROVAL
	case *pb.RespondRequest_Question:
		return tool.Answer{Choices: a.Question.GetAnswers()}, pb.RequestKind_REQUEST_KIND_QUESTION
	case *pb.RespondRequest_Subagent:
		return tool.Answer{Result: subagentResult(a.Subagent)}, pb.RequestKind_REQUEST_KIND_SUBAGENT
	case *pb.RespondRequest_ClientTool:
		return tool.Answer{Result: clientResult(a.ClientTool)}, pb.RequestKind_REQUEST_KIND_CLIENT_TOOL
	case *pb.RespondRequest_Elicitation:
		return elicited(a.Elicitation), pb.RequestKind_REQUEST_KIND_ELICITATION
	case *pb.RespondRequest_Schedule:
		return tool.Answer{Reason: a.Schedule.GetError()}, pb.RequestKind_REQUEST_KIND_SCHEDULE
	}
	return tool.Answer{}, pb.RequestKind_REQUEST_KIND_UNSPECIFIED
}

func subagentResult(a *pb.SubagentAnswer) tool.Result {
	result := tool.Text(a.GetText())
	if a.GetError() != "" {
		result = tool.Failf("The agent did not finish: %s\n\n%s", a.GetError(), a.GetText())
	}
	for _, image := range a.GetImages() {
		result.Content = append(result.Content, tool.Content{Image: image.GetData(), MIMEType: image.GetMimeType()})
	}
	u := a.GetUsage()
	result.Usage = tool.Usage{Input: u.GetInputTokens(), Output: u.GetOutputTokens(), CacheRead: u.GetCacheReadTokens(), CacheWrite: u.GetCacheWriteTokens()}
	return result
}

func clientResult(a *pb.ClientToolAnswer) (result tool.Result) {
	if a.GetIsError() {
		result.Status = tool.Failed
	}
	for _, c := range a.GetContent() {
		result.Content = append(result.Content, tool.Content{Text: c.GetText(), Image: c.GetImage().GetData(), MIMEType: c.GetImage().GetMimeType()})
	}
	if a.GetStructuredJson() != "" {
		result.Structured = json.RawMessage(a.GetStructuredJson())
	}
	return result
}

func elicited(a *pb.ElicitationAnswer) tool.Answer {
	switch a.GetAction() {
	case pb.ElicitationAction_ELICITATION_ACTION_ACCEPT:
		answer := tool.Answer{Action: "accept"}
		if a.GetContentJson() != "" {
			answer.Form = json.RawMessage(a.GetContentJson())
		}
		return answer
	case pb.ElicitationAction_ELICITATION_ACTION_DECLINE:
		return tool.Answer{Action: "decline"}
	}
	return tool.Answer{Action: "cancel"}
}
