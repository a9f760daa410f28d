package app_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/testkit"
)

func TestAnApprovalShowsTheChangeAndIsNotAskedInVain(t *testing.T) {
	s := apptest.Start(t)
	apptest.WriteFile(t, s.Path("f"), "one\ntwo\none\n")
	s.Expect(s.Exec("s", "Read", `{"file_path":"f"}`), ok)
	try := func(name, input string, answer *pb.ApprovalAnswer) (asked *pb.ApprovalRequest, items apptest.Items) {
		req := turnOf("s", call("", name, input))
		req.CanAnswer = approvals
		items = s.Play(req, func(r *pb.Request) *pb.RespondRequest {
			asked = r.GetApproval()
			return apptest.Approval(answer)
		})
		return asked, items
	}
	for _, c := range [][3]string{
		{"Edit", `{"file_path":"f","old_string":"one","new_string":"1","replace_all":true}`, "-one\n+1\n two\n-one\n+1\n"},
		{"Write", `{"file_path":"f","content":"two\n"}`, "-one\n two\n-one\n"},
		{"Write", `{"file_path":"new/g","content":"x\n"}`, "+x\n"},
	} {
		if asked, _ := try(c[0], c[1], &pb.ApprovalAnswer{}); !strings.HasSuffix(asked.GetDiff(), c[2]) {
			t.Errorf("%s asked with the diff %q", c[1], asked.GetDiff())
		}
	}
	if _, err := os.Stat(s.Path("new")); err == nil || string(testkit.Must(os.ReadFile(s.Path("f")))) != "one\ntwo\none\n" {
		t.Error("a preview changed the workspace")
	}
	for _, input := range []string{`"f","old_string":"three"`, `"f","old_string":"one"`, `"missing","old_string":"one"`} {
		if asked, _ := try("Edit", `{"new_string":"x","file_path":`+input+`}`, &pb.ApprovalAnswer{}); asked != nil {
			t.Errorf("%s cannot apply, but asked", input)
		}
	}
	if asked, _ := try("Edit", `{"new_string":"x","old_string":"y","file_path":"`+filepath.Join(t.TempDir(), "f")+`"}`, &pb.ApprovalAnswer{}); asked == nil {
		t.Error("the model learnt unasked whether a file outside the workspace exists")
	}
	if _, items := try("Write", `{"file_path":"g","content":""}`, &pb.ApprovalAnswer{Allow: true, Reason: "then run the tests"}); !strings.Contains(items.Context(), "then run the tests") {
		t.Errorf("the note is not in %q", items.Context())
	}
}

func TestAnApprovalHoldsOnlyForTheChangeThatWasShown(t *testing.T) {
	// overwrite makes the call, and saves the file anew while its first request is open.
	overwrite := func(t *testing.T, s *apptest.Server, session string, c *pb.ToolCall) {
		save := func(content string) {
			apptest.WriteFile(t, s.Path("note.txt"), content)
			s.Expect(s.Exec(session, "Read", `{"file_path":"note.txt"}`), ok)
		}
		save("draft\n")
		var diffs []string
		items := s.Play(&pb.TurnRequest{SessionId: session, Calls: []*pb.ToolCall{c}, CanAnswer: approvals}, func(r *pb.Request) *pb.RespondRequest {
			if r.GetApproval().GetName() != "Write" {
				return apptest.Approval(&pb.ApprovalAnswer{Allow: true})
			}
			if diffs = append(diffs, r.GetApproval().GetDiff()); len(diffs) > 1 {
				return apptest.Approval(&pb.ApprovalAnswer{})
			}
			save("a day's work\n")
			return apptest.Approval(&pb.ApprovalAnswer{Allow: true, Reason: "be quick"})
		})
		equal(t, string(testkit.Must(os.ReadFile(s.Path("note.txt")))), "a day's work\n")
		if len(diffs) != 2 || !strings.Contains(diffs[1], "-a day's work") || !strings.Contains(items.Context(), "be quick") {
			t.Errorf("the person saw %q, and the model %q", diffs, items.Context())
		}
	}
	t.Run("in a turn", func(t *testing.T) { overwrite(t, apptest.Start(t), "s", call("w", "Write", writeNote)) })
	t.Run("in a script", func(t *testing.T) {
		overwrite(t, apptest.Start(t), "s", call("w", "RunScript", `{"code":"await tools.Write({file_path: 'note.txt', content: 'hi'})"}`))
	})
	t.Run("in a sub-agent", func(t *testing.T) {
		s := apptest.Start(t)
		s.Expect(lastResult(delegate(s, "s", "Agent", `{"description":"d","prompt":"p"}`, func(r *pb.SubagentRequest) string {
			overwrite(t, s, r.GetSessionId(), call("w", "Write", writeNote))
			return "done"
		})), ok, "done")
	})
}

func TestAnApprovalOutlastsAChangeToOtherLines(t *testing.T) {
	s, asked := apptest.Start(t), 0
	save := func(content string) {
		apptest.WriteFile(t, s.Path("f"), content)
		s.Expect(s.Exec("s", "Read", `{"file_path":"f"}`), ok)
	}
	save("one\n")
	s.Play(askingTurn("t", call("e", "Edit", `{"file_path":"f","old_string":"one","new_string":"1"}`)), func(*pb.Request) *pb.RespondRequest {
		asked++
		save("zero\none\n")
		return apptest.Approval(&pb.ApprovalAnswer{Allow: true})
	})
	equal(t, asked, 1)
	equal(t, string(testkit.Must(os.ReadFile(s.Path("f")))), "zero\n1\n")
}
