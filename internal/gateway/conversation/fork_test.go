package conversation_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	toolapp "github.com/toolyard/toolyard/internal/app"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/gateway/app"
	"github.com/toolyard/toolyard/internal/gateway/app/gatewaytest"
	"github.com/toolyard/toolyard/internal/gateway/llm/llmtest"
	"github.com/toolyard/toolyard/internal/testkit"
)

func (r *rig) fork(conversation, message string) string {
	return testkit.Must(r.Fork(r.t.Context(), &pb.ForkRequest{ConversationId: conversation, MessageId: message})).Conversation.ConversationId
}

func TestAForkHasWhatTheModelHadBeforeACompaction(t *testing.T) {
	onEach(t, func(t *testing.T, r *rig) {
		r.restart(func(c *app.Config) { c.Model.ContextWindow = window })
		r.work(llmtest.Reply{Thinking: []string{"hm"}, Calls: []llmtest.Call{stamp("early")}}, llmtest.Say("one"), llmtest.Say("two"),
			calls(bulk("a ", 25_000), bulk("b ", 25_000)), llmtest.Say("ok"))
		first := r.Say("", "first")
		id := first.Conversation
		second := r.Say(id, "second")
		contains(t, "the kinds", strings.Join(r.Say(id, "third").Entries.Kinds(), " "), "compaction")
		fourth, before := r.Say(id, "fourth"), fmt.Sprint(r.Log(id))

		r.Say(r.fork(id, fourth.Message), "late").Expect(gatewaytest.Completed)
		contains(t, "a late fork's history", r.model.Last().Prompt(), "We stamped things.")
		branch := r.fork(r.fork(id, fourth.Message), second.Message)
		equal(t, "the original", fmt.Sprint(r.Log(id)), before)
		testkit.Must(r.DeleteConversation(t.Context(), &pb.DeleteConversationRequest{ConversationId: id}))

		r.Say(branch, "instead").Expect(gatewaytest.Completed)
		sent := r.model.Last()
		equal(t, "the branch's log", r.Log(branch).Text(), "one\nok")
		equal(t, "its history", fmt.Sprint(len(sent.Messages), sent.Prompt(), len(sent.Messages[1].Thinking), sent.Messages[2].Results[0].Text), "5first1early")
		r.Say(r.fork(branch, first.Message), "anew")
		equal(t, "a fork at the start", r.model.Last().Prompt(), "anew")
		_, err := r.Fork(t.Context(), &pb.ForkRequest{ConversationId: branch, MessageId: second.Message})
		refused(t, err, codes.NotFound, "NOT_FOUND")
	})
}

func TestAForkAtAQueuedMessageKeepsTheRunThatItWaitedFor(t *testing.T) {
	t.Parallel()
	r := newRig(t, llmtest.Anthropic)
	r.work(calls(hold("a")), llmtest.Say("one"), llmtest.Say("later"))
	id := r.Send(&pb.ChatRequest{Text: "first"}).Conversation
	<-r.probe.held
	second, third := r.Send(&pb.ChatRequest{ConversationId: id, Text: "second"}), r.Send(&pb.ChatRequest{ConversationId: id, Text: "third"})
	close(r.probe.release)
	third.Finish()
	equal(t, "the log", strings.Join(r.Log(r.fork(id, second.Message)).Kinds(), " "), "user_message run_started usage tool_call tool_result text usage run_ended")
}

func TestRewindingReachesThroughABranchAndCanBeUndone(t *testing.T) {
	t.Parallel()
	r := newRig(t, llmtest.Anthropic)
	write := func(conversation, name string) *gatewaytest.Stream {
		r.model.Add(llmtest.Use("Write", `{"file_path":"`+name+`","content":"x"}`), llmtest.Say("ok"))
		return r.Say(conversation, "write "+name).Expect(gatewaytest.Completed)
	}
	files := func() (names string) {
		for _, name := range []string{"a", "b", "c", "d"} {
			if _, err := os.Stat(r.tools.Path(name)); err == nil {
				names += name
			}
		}
		return names
	}
	id := write("", "a").Conversation
	b, c := write(id, "b"), write(id, "c")
	branch := testkit.Must(r.Fork(t.Context(), &pb.ForkRequest{ConversationId: id, MessageId: c.Message, RewindFiles: true}))
	equal(t, "the fork", files()+" "+branch.Message.Text+" "+branch.Conversation.Title, "ab write c (2) write a")
	id = write(branch.Conversation.ConversationId, "d").Conversation

	req := &pb.RewindRequest{ConversationId: id, Target: &pb.RewindRequest_MessageId{MessageId: b.Message}, Preview: true}
	preview := testkit.Must(r.Rewind(t.Context(), req)).Changes
	equal(t, "the preview", fmt.Sprint(len(preview), preview[0].Path, preview[1].Path, files()), "2bdabd")
	req.Preview = false
	req.Target = &pb.RewindRequest_UndoToken{UndoToken: testkit.Must(r.Rewind(t.Context(), req)).UndoToken}
	equal(t, "the rewound files", files(), "a")
	testkit.Must(r.Rewind(t.Context(), req))
	equal(t, "the files after undoing", files(), "abd")

	r.model.Add(calls(hold("h")))
	r.Send(&pb.ChatRequest{ConversationId: id, Text: "wait"})
	_, err := r.Rewind(t.Context(), req)
	refused(t, err, codes.FailedPrecondition, "TURN_RUNNING")
	<-r.probe.held
}

func TestConversationsCanBeToldApartFoundAndRenamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, llmtest.OpenAI)
	r.work(llmtest.Say("ok"))
	opening := strings.Repeat("Please look at the failing build. ", 4)
	for _, text := range []string{opening + "Start with billing", opening + "Start with search", "hi", "hi"} {
		r.Say("", text)
	}
	find := func(query string) (titles []string) {
		for _, c := range testkit.Must(r.ListConversations(t.Context(), &pb.ListConversationsRequest{Query: query, PageSize: 4})).Conversations {
			titles = append(titles, c.Title)
		}
		return titles
	}
	equal(t, "titles", strings.Join(find("")[:3], "|"), "(2) hi|hi|Please… search")
	oldest := r.list()[3].ConversationId
	testkit.Must(r.RenameConversation(t.Context(), &pb.RenameConversationRequest{ConversationId: oldest, Title: " Été\n100% "}))
	for query, want := range map[string][]string{"ÉTÉ billing": {"Été 100%"}, "%": {"Été 100%"}, "build search": {"Please… search"}, "_": nil} {
		if got := find(query); !slices.Equal(got, want) {
			t.Errorf("%q found %q", query, got)
		}
	}
}

func TestABranchHasTheHooksOfTheSkillsLoadedBeforeIt(t *testing.T) {
	t.Parallel()
	skills := t.TempDir()
	for name, guarded := range map[string]string{"early": "Write", "late": "Glob"} {
		apptest.WriteFile(t, skills+"/"+name+"/SKILL.md", "---\ndisallowed-tools: Grep\nhooks:\n  PreToolUse:\n    - matcher: "+guarded+
			"\n      hooks: [{type: command, command: 'exit 2'}]\n---\nTake care.")
	}
	r := newRig(t, llmtest.Anthropic, func(c *toolapp.Config) { c.Skills = []string{skills} })
	load := func(conversation, skill string) *gatewaytest.Stream {
		r.model.Add(llmtest.Use("Skill", `{"skill":"/`+skill+`","args":"now"}`), llmtest.Say("ok"))
		return r.Say(conversation, "load "+skill).Expect(gatewaytest.Completed)
	}
	refusals := func(conversation string) (names string) {
		r.model.Add(calls(llmtest.Call{Name: "Write", Input: `{"file_path":"` + conversation + `","content":""}`},
			llmtest.Call{Name: "Glob", Input: `{"pattern":"*"}`}, llmtest.Call{Name: "Grep", Input: `{"pattern":"x"}`}), llmtest.Say("ok"))
		for _, entry := range r.Say(conversation, "try").Expect(gatewaytest.Completed).Entries {
			if result := entry.GetEvent().GetToolResult(); result.GetStatus() == apptest.Denied {
				names += result.Name + " "
			}
		}
		return names
	}
	first := load("", "early")
	id := first.Conversation
	second, third := load(id, "late"), load(id, "early")
	// A skill's disallowed-tools end at the next message, in a branch as in the original.
	equal(t, "the original", refusals(id), "Write Glob ")
	both := r.fork(id, third.Message)
	equal(t, "a branch after both", refusals(both), "Write Glob ")
	equal(t, "a branch between them", refusals(r.fork(id, second.Message)), "Write ")
	testkit.Must(r.DeleteConversation(t.Context(), &pb.DeleteConversationRequest{ConversationId: id}))
	equal(t, "a branch of a branch", refusals(r.fork(both, second.Message)), "Write ")
	equal(t, "a branch before both", refusals(r.fork(both, first.Message)), "")
}

func TestABranchIsNoWiderThanItsOriginalWasOrIs(t *testing.T) {
	t.Parallel()
	r := newRig(t, llmtest.Anthropic)
	const plan, usual, edits = pb.PermissionMode_PERMISSION_MODE_PLAN, pb.PermissionMode_PERMISSION_MODE_DEFAULT, pb.PermissionMode_PERMISSION_MODE_ACCEPT_EDITS
	var id string
	say := func(mode pb.PermissionMode, only ...string) string {
		r.model.Add(llmtest.Say("ok"))
		sent := r.Send(&pb.ChatRequest{ConversationId: id, Text: "go", PermissionMode: mode, Limits: &pb.ToolLimits{AllowedTools: only}})
		sent.Finish()
		id = sent.Conversation
		return sent.Message
	}
	branchAt := func(message string) *pb.Session {
		branch := testkit.Must(r.Fork(t.Context(), &pb.ForkRequest{ConversationId: id, MessageId: message})).Conversation
		return testkit.Must(r.tools.GetSession(t.Context(), &pb.GetSessionRequest{SessionId: branch.SessionId})).Session
	}
	planned, edited, last := say(plan, "Read", "ExitPlanMode"), say(edits, "Read", "Glob", "ExitPlanMode"), say(usual)
	equal(t, "the mode where it was narrower", branchAt(planned).PermissionMode, plan)
	equal(t, "the mode where it was wider", branchAt(edited).PermissionMode, usual)
	r.tools.Expect(r.tools.Exec(branchAt(last).SessionId, "Glob", `{"pattern":"*"}`), apptest.Denied)

	planning := branchAt(say(plan)).SessionId
	r.tools.Play(&pb.TurnRequest{
		SessionId: planning, Calls: []*pb.ToolCall{apptest.Call("c", "ExitPlanMode", `{"plan":"p"}`)}, CanAnswer: []pb.RequestKind{pb.RequestKind_REQUEST_KIND_APPROVAL},
	}, func(*pb.Request) *pb.RespondRequest { return apptest.Approval(&pb.ApprovalAnswer{Allow: true}) })
	equal(t, "the mode after the plan", testkit.Must(r.tools.GetSession(t.Context(), &pb.GetSessionRequest{SessionId: planning})).Session.PermissionMode, usual)
}
