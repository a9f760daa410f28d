//go:build unix

package checkpoint_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/session/checkpoint"
	"github.com/toolyard/toolyard/internal/testkit"
	"github.com/toolyard/toolyard/internal/tool"
)

type server struct {
	*apptest.Server
	t *testing.T
}

func start(t *testing.T, files ...string) server {
	s := server{apptest.Start(t, apptest.Mode(tool.ModeBypass)), t}
	for _, name := range files {
		apptest.WriteFile(t, s.Path(name), "first\n")
	}
	return s
}

func (s server) turn(id, name, input string) {
	s.t.Helper()
	s.Expect(s.Play(&pb.TurnRequest{SessionId: "s", TurnId: id, Calls: []*pb.ToolCall{apptest.Call(id, name, input)}}, nil).Result(id), apptest.OK)
}

func (s server) bash(id, line string) {
	s.t.Helper()
	s.turn(id, "Bash", fmt.Sprintf(`{"command":%s}`, testkit.Must(json.Marshal(line))))
}

// rewind expects these changes, unless want is "*".
func (s server) rewind(turn string, preview bool, want string) *pb.RewindFilesResponse {
	s.t.Helper()
	r, err := s.RewindFiles(s.t.Context(), &pb.RewindFilesRequest{SessionId: "s", TurnId: turn, Preview: preview})
	var got []string
	for _, c := range r.GetChanges() {
		got = append(got, strings.TrimPrefix(c.GetAction().String(), "FILE_ACTION_")+" "+c.GetPath())
	}
	if err != nil || want != "*" && strings.Join(got, ", ") != want {
		s.t.Fatalf("rewinding to %q gave %v, %v; want %s", turn, r, err, want)
	}
	return r
}

// files describes all that the workspace holds.
func (s server) files() map[string]string {
	all := map[string]string{}
	_ = filepath.Walk(s.Path(""), func(path string, info fs.FileInfo, _ error) error {
		content, err := os.Readlink(path)
		if err != nil {
			text, _ := os.ReadFile(path)
			content = string(text)
		}
		all[strings.TrimPrefix(path, s.Path(""))] = info.Mode().String() + " " + content
		return nil
	})
	return all
}

func (s server) holds(want map[string]string) {
	s.t.Helper()
	if diff := cmp.Diff(want, s.files()); diff != "" {
		s.t.Fatal(diff)
	}
}

func TestARewindCanBePreviewedMadeAndUndone(t *testing.T) {
	s := start(t, "a", "d/b", "odd\xff")
	first := s.files()
	s.bash("reads", "ls")
	s.turn("writes", "Write", `{"file_path":"new/deep/file","content":"x"}`)
	s.bash("runs", "echo more >>a; chmod +x a; rm -r d odd*; ln -s a link")
	last := s.files()
	const all = "RESTORE a, RESTORE d/b, DELETE link, DELETE new/deep/file, RESTORE odd\uFFFD"
	if r := s.rewind("reads", true, all); r.GetUndoTurnId() != "" {
		t.Errorf("a preview has nothing to undo: %v", r)
	}
	s.holds(last)
	s.Server = s.Restart()
	undo := s.rewind("reads", false, all).GetUndoTurnId()
	s.holds(first)
	s.rewind("reads", false, "")
	if told := fmt.Sprint(s.Play(&pb.TurnRequest{SessionId: "s"}, nil)); !strings.Contains(told, "earlier state") {
		t.Errorf("the model was not told: %s", told)
	}
	s.rewind(undo, false, "RESTORE a, DELETE d/b, RESTORE link, RESTORE new/deep/file, DELETE odd\uFFFD")
	s.holds(last)
	list := testkit.Must(s.ListCheckpoints(t.Context(), &pb.ListCheckpointsRequest{SessionId: "s"})).GetCheckpoints()
	if len(list) != 4 || list[1].GetTurnId() != "runs" || list[1].GetChangedFiles() != 4 {
		t.Errorf("the checkpoints are %v", list)
	}
	if _, err := s.RewindFiles(t.Context(), &pb.RewindFilesRequest{SessionId: "s", TurnId: "never"}); status.Code(err) != codes.NotFound {
		t.Errorf("an unknown turn gave %v", err)
	}
}

func TestThePersonsChangesAreKept(t *testing.T) {
	s := start(t, "after", "between", "untouched")
	s.bash("one", "mkdir d; echo agent | tee after between d/made")
	for _, name := range []string{"between", "untouched", "d/mine"} {
		apptest.WriteFile(t, s.Path(name), "person\n")
	}
	s.bash("two", "echo agent >>between")
	apptest.WriteFile(t, s.Path("after"), "person\n")
	r := s.rewind("one", false, "KEEP after, RESTORE between, DELETE d/made")
	for _, name := range []string{"after", "between", "untouched", "d/mine"} {
		if text, _ := os.ReadFile(s.Path(name)); string(text) != "person\n" {
			t.Errorf("%s holds %q", name, text)
		}
	}
	if !strings.Contains(r.GetChanges()[0].GetReason(), "changed it since") || !strings.Contains(r.GetChanges()[1].GetReason(), "only as far") {
		t.Errorf("it does not say so: %v", r)
	}
}

func TestWhatIsNotCoveredIsNamedAndLeftAlone(t *testing.T) {
	s := start(t, ".env", "out/old", "lib/.git/HEAD", "lib/code")
	apptest.WriteFile(t, s.Path(".gitignore"), ".env\nout/\n*.log\n")
	apptest.WriteFile(t, s.Path("huge"), strings.Repeat("x", 17<<20))
	s.bash("one", "echo >a.log; echo >>huge; echo >lib/code; rm .gitignore")
	r := s.rewind("", false, "RESTORE .gitignore, DELETE a.log, KEEP huge, RESTORE lib/code")
	if files := s.files(); files["/.env"] == "" || files["/out/old"] == "" || !strings.Contains(fmt.Sprint(r.GetNotCovered()), ".env, which is ignored") {
		t.Errorf("files that were ignored are not the turn's: %v", r)
	}
	// A tool that names its file is covered even where git ignores that.
	s.turn("two", "Write", `{"file_path":"b.log","content":"x"}`)
	s.rewind("two", false, "DELETE b.log")
}

func TestASessionWithoutACheckpointSaysWhy(t *testing.T) {
	s := start(t)
	apptest.WriteFile(t, s.Path(".gitignore"), "*.log\n")
	apptest.WriteFile(t, s.Path("a.log"), "first\n")
	s.bash("one", "echo more >>a.log")
	if _, err := s.RewindFiles(t.Context(), &pb.RewindFilesRequest{SessionId: "s"}); !strings.Contains(fmt.Sprint(err), "none covers a.log") {
		t.Errorf("it gave %v", err)
	}
}

func TestCopiesGoWithTheirSession(t *testing.T) {
	s := start(t, "a")
	folders := func(kind string) int {
		return len(testkit.Must(filepath.Glob(s.Config.DataDir + "/checkpoints/*/" + kind + "/*")))
	}
	if s.bash("reads", "cat a"); folders("*") != 0 {
		t.Error("a turn that only reads took a checkpoint")
	}
	if s.bash("removes", "rm a"); folders("steps") != 1 {
		t.Error("there is no copy")
	}
	if testkit.Must(s.DeleteSession(t.Context(), &pb.DeleteSessionRequest{SessionId: "s"})); folders("steps") != 0 {
		t.Error("the copy has outlived its session")
	}
}

func TestAnyTurnOfASeededSequenceCanBeReturnedTo(t *testing.T) {
	s, random := start(t, "a", "b/a"), rand.New(rand.NewPCG(1, 2))
	name := func() string { return []string{"a", "b", "b/a", "b/b", "c/a/b", "c"}[random.IntN(6)] }
	var before []map[string]string
	for i := range 40 {
		before = append(before, s.files())
		line := []string{"echo N >X", "echo N >X; touch -d 2020-01-01 X", "rm -r X", "mkdir -p X", "mv X Y", "ln -s nowhere/Y X", "chmod 750 X", "cp -r X Y"}[random.IntN(8)]
		s.bash(fmt.Sprint("t", i), "{ "+strings.NewReplacer("X", name(), "Y", name(), "N", fmt.Sprint(i%10)).Replace(line)+"; } 2>/dev/null; true")
		if i%4 == 3 {
			back := random.IntN(i + 1)
			s.rewind(fmt.Sprint("t", back), false, "*")
			s.holds(before[back])
		}
	}
}

func TestASubAgentsWorkIsRewoundWithItsParent(t *testing.T) {
	s := start(t, "a")
	first := s.files()
	s.bash("before", "ls")
	child := testkit.Must(s.CreateSession(t.Context(), &pb.CreateSessionRequest{ParentSessionId: "s"})).GetSession().GetSessionId()
	s.Expect(s.Exec(child, "Bash", `{"command":"mv a b"}`), apptest.OK)
	s.bash("after", "ls")
	s.rewind("after", false, "")
	s.rewind("before", false, "RESTORE a, DELETE b")
	s.holds(first)
}

func TestAFileWhoseCopyHasExpiredIsKept(t *testing.T) {
	s := start(t, "a")
	s.bash("one", "echo second >a")
	checkpoint.New(s.Config.DataDir+"/checkpoints", nil, nil).DeleteOld(time.Now().Add(time.Minute))
	if r := s.rewind("one", false, "KEEP a"); !strings.Contains(r.GetChanges()[0].GetReason(), "expired") {
		t.Errorf("it does not say why: %v", r)
	}
}

func TestAMovedFileStaysIfItCannotGoBack(t *testing.T) {
	s := start(t, "a")
	apptest.WriteFile(t, s.Path("d/b"), "second\n")
	s.bash("one", "mv a a2; mv d/b b2; echo >new")
	apptest.WriteFile(t, s.Path("a"), "person\n")
	testkit.Check(os.Remove(s.Path("d")))
	for _, preview := range []bool{true, false} {
		s.rewind("one", preview, "KEEP a, KEEP a2, KEEP b2, KEEP d/b, DELETE new")
	}
}

func TestAFileWhoseNameOnlyChangedCaseIsNotDeleted(t *testing.T) {
	s := start(t, "readme")
	s.bash("one", "mv readme README")
	_ = os.Link(s.Path("README"), s.Path("readme")) // where case counts, this stands in for a file system that ignores it
	s.rewind("one", false, "KEEP README")
}
