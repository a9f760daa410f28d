package preamble_test

import (
	"fmt"
	"strings"
	"testing"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/testkit"
)

func TestUnreadableInstructionsAreNotDroppedSilently(t *testing.T) {
	s := apptest.Start(t)
	apptest.WriteFile(t, s.Path("AGENTS.md"), "Use tabs.\x00")
	created, err := s.CreateSession(t.Context(), &pb.CreateSessionRequest{})
	if prompt := created.GetSession().GetSystemPrompt(); err != nil || !strings.Contains(prompt, "AGENTS.md\n[It was left out") {
		t.Errorf("the prompt is %q (%v)", prompt, err)
	}
}

func TestInstructionFilesAndImportsAreLimited(t *testing.T) {
	s := apptest.Start(t)
	apptest.WriteFile(t, s.Path("AGENTS.md"), "@1.md")
	for i := 1; i <= 6; i++ {
		apptest.WriteFile(t, s.Path(fmt.Sprint(i, ".md")), fmt.Sprintf("Import %d. @%d.md", i, i+1))
	}
	// The four usual names and five imports come first.
	for i := 10; i <= 202; i++ {
		apptest.WriteFile(t, s.Path(fmt.Sprintf(".claude/rules/%03d.md", i)), fmt.Sprintf("Rule %d.", i))
	}
	prompt := testkit.Must(s.CreateSession(t.Context(), &pb.CreateSessionRequest{})).GetSession().GetSystemPrompt()
	for text, want := range map[string]bool{"Import 5.": true, "Import 6.": false, "Rule 200.": true, "Rule 201.": false, "201.md and any later ones are left out": true} {
		if strings.Contains(prompt, text) != want {
			t.Errorf("that the prompt has %q should be %v", text, want)
		}
	}
}
