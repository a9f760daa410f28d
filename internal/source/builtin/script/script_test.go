package script_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/source/builtin/script/worker"
	"github.com/toolyard/toolyard/internal/testkit"
	"github.com/toolyard/toolyard/internal/tool"
)

func code(text string) string { return `{"code":` + string(testkit.Must(json.Marshal(text))) + `}` }

func readOnly(name string, run func(json.RawMessage) tool.Result) tool.Tool {
	return tool.New(tool.Spec{Name: name, ReadOnly: true, Schema: json.RawMessage(`{"type":"object"}`)},
		func(_ context.Context, call tool.Call, _ struct{}) (tool.Result, error) { return run(call.Input), nil })
}

func TestScripts(t *testing.T) {
	t.Parallel()
	var three sync.WaitGroup
	three.Add(3)
	s := apptest.Start(t, apptest.Tools(
		readOnly("echo", func(input json.RawMessage) tool.Result { return tool.Result{Structured: input} }),
		readOnly("big", func(json.RawMessage) tool.Result { return tool.Text(strings.Repeat("x", 3_000_000)) }),
		readOnly("meet", func(json.RawMessage) tool.Result { three.Done(); three.Wait(); return tool.Text("met") }),
	))
	for text, want := range map[string]string{
		`return (await tools.big()).text.length`:                                                                                    "3000000",
		`return (await Promise.all([1, 2, 3].map(() => tools.meet({})))).map(r => r.text).join()`:                                   "met,met,met",
		`const {structured: s} = await tools.echo({id: 9007199254740993n, n: 1.5, s: "9007199254740993"}); return [s, typeof s.id]`: `[{"id":9007199254740993,"n":1.5,"s":"9007199254740993"},"bigint"]`,
		`try { await tools.Write({file_path: "a", content: ""}) } catch (e) { return e.status }`:                                    "denied",
		`console.log("a", {b: 1}); return new Set([1])`:                                                                             "[1]\nIts log:\na {\"b\":1}",
		`globalThis.left = 1; return [typeof require, typeof fetch, typeof process].join()`:                                         "undefined,undefined,undefined",
		`const was = typeof left; globalThis.left = 1; return was`:                                                                  "undefined",
		`return (await tools.RunScript({code: "return 7"})).structured + 1`:                                                         "8",
		"return 1\n//# sourceMappingURL=/no/such/file":                                                                              "1",
		`return [decodeURIComponent(escape(atob("w6k=\n"))), btoa("a\xff")].join()`:                                                 "é,Yf8=",
		`await tools.echo({})`: "The script made 1 calls, and returned nothing.",
	} {
		if result := s.Exec("", "RunScript", code(text)); apptest.Text(result) != want || result.GetStatus() != apptest.OK {
			t.Errorf("%s gave %v %.300q, want %q", text, result.GetStatus(), apptest.Text(result), want)
		}
	}
	for text, want := range map[string]string{
		"let a = 1;\nlet b = ;":                          "line 2",
		"await tools.echo({k: 1});\n\nnull.x":            "line 3: TypeError",
		"await tools.echo({k: 1});\nawait tools.nope()":  "line 2: Error: There is no tool named nope",
		"await tools.echo({k: 1}); throw 'up'":           "up\nIt had made these calls:\n1. echo {\"k\":1}: ok",
		"tools.nope(); return 1":                         "nothing awaited this",
		"await new Promise(() => {})":                    "nothing will settle",
		"for (;;) try { await tools.echo() } catch {}":   "more than 1000 calls",
		"for (;;) tools.echo({s: 'x'.repeat(3e6)})":      "over 32 MiB",
		"return 'x'.repeat(2 ** 20 + 1)":                 "Return less",
		"const f = () => f(); f()":                       "nested more than",
		"const a = []; for (;;) a.push('x'.repeat(1e6))": "256 MiB",
		"new Uint8Array(2 ** 33).fill(1)":                "256 MiB",
		"throw {toString() { throw 1 }}":                 "cannot be shown",
	} {
		if result := s.Exec("", "RunScript", code(text)); !strings.Contains(apptest.Text(result), want) || result.GetStatus() != apptest.Failed {
			t.Errorf("%s gave %v %.300q, want %q", text, result.GetStatus(), apptest.Text(result), want)
		}
	}
	logs := code(`console.log("x".repeat(2 ** 16) + "past"); return 1`)
	if text := apptest.Text(s.Exec("", "RunScript", code("return (await tools.RunScript("+logs+")).text.includes('past')"))); text != "false" {
		t.Errorf("a log that is too long was not cut: %.300s", text)
	}
}

func TestALogThatIsCutSaysSo(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	const full = `console.log("x".repeat(2 ** 16 - 1));`
	for text, notes := range map[string]int{full: 0, full + `console.log("a"); console.log("b")`: 1, `for (let i = 0; i < 9000; i++) console.log("1234567")`: 1} {
		if got := strings.Count(apptest.Text(s.Exec("", "RunScript", code(text))), "The log has reached its limit"); got != notes {
			t.Errorf("%s says %d times that its log was cut", text, got)
		}
	}
}

type noCalls struct{ worker.Caller }

func (noCalls) Wait() {}

func TestComputingIsLimited(t *testing.T) {
	t.Parallel()
	pool := worker.NewPool(50 * time.Millisecond)
	defer pool.Close()
	for _, text := range []string{"for (;;) {}", `/^(?=a)(a+)+$/.test("a".repeat(60) + "!")`, "for (;;) await 1"} {
		if ending := testkit.Must(pool.Run(t.Context(), "", text, noCalls{})); !strings.Contains(ending.Failure, "computed for more than 50ms") {
			t.Errorf("%s gave %+v", text, ending)
		}
	}
}

func TestEachInnerCallHasItsOwnApprovalCardAndAuditLine(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	session := testkit.Must(s.CreateSession(t.Context(), &pb.CreateSessionRequest{})).GetSession().GetSessionId()
	items := s.Play(&pb.TurnRequest{SessionId: session, CanAnswer: []pb.RequestKind{pb.RequestKind_REQUEST_KIND_APPROVAL}, Calls: []*pb.ToolCall{
		apptest.Call("outer", "RunScript", code(`const all = await Promise.allSettled([
			tools.Write({file_path: "yes", content: "first"}), tools.Write({file_path: "no", content: ""}), tools.Read({file_path: "yes"})]);
			return all.map(r => r.status + (r.value?.text.includes("first") ? "!" : "")).join()`)),
	}}, func(r *pb.Request) *pb.RespondRequest {
		if r.GetName() != "Write" || r.GetCallId() == "outer" {
			t.Errorf("the request: %v", r)
		}
		return apptest.Approval(&pb.ApprovalAnswer{Allow: strings.Contains(r.GetApproval().GetInputJson(), "yes")})
	})
	s.Expect(items.Result("outer"), apptest.OK, ",rejected,fulfilled!")
	if cards := apptest.Events(items, (*pb.Event).GetToolCall); len(cards) != 4 || cards[3].GetName() != "Read" || cards[3].GetParentCallId() != "outer" {
		t.Errorf("cards: %v", cards)
	}
	s.Stop()
	if log := string(testkit.Must(os.ReadFile(filepath.Join(s.Config.DataDir, "audit.log")))); strings.Count(log, `"parent_call_id":"outer"`) != 3 {
		t.Errorf("the audit log: %s", log)
	}
}

func TestACallerGetsHalfOfTheScripts(t *testing.T) {
	t.Parallel()
	var waiting, running sync.WaitGroup
	release := make(chan struct{})
	s := apptest.Start(t, apptest.Team(t, "ann", "bo"),
		apptest.Tools(readOnly("wait", func(json.RawMessage) tool.Result { waiting.Done(); <-release; return tool.Text("done") })))
	ann, bo := s.Caller("ann"), s.Caller("bo")
	waiting.Add(worker.MaxScripts / 2)
	for range worker.MaxScripts / 2 {
		running.Go(func() {
			s.Expect(ann.Exec("", "RunScript", code("return (await tools.wait()).text")), apptest.OK, "done")
		})
	}
	waiting.Wait()
	s.Expect(ann.Exec("", "RunScript", code("return 1")), apptest.Failed, "your share of the 32")
	s.Expect(bo.Exec("", "RunScript", code("return 1")), apptest.OK)
	close(release)
	running.Wait()
	s.Expect(ann.Exec("", "RunScript", code("return 1")), apptest.OK)
}
