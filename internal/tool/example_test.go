package tool_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolyard/toolyard/internal/tool"
	"github.com/toolyard/toolyard/internal/tool/tooltest"
)

type sizeInput struct {
	Path string `json:"file_path" jsonschema:"The file to measure."`
}

// Summary is the line on its card.
func (in sizeInput) Summary() string { return in.Path }

// Access says what the call touches, which is what rules are judged against.
func (in sizeInput) Access(s tool.Session) tool.Access {
	return tool.Access{Reads: []string{s.Abs(in.Path)}}
}

func newSize() tool.Tool {
	spec := tool.Spec{Name: "FileSize", Description: "Tell a file's size.", SearchHint: "how big bytes", ReadOnly: true}
	return tool.New(spec, func(_ context.Context, call tool.Call, in sizeInput) (tool.Result, error) {
		root, name, err := call.Bounds.Open(call.Session.Abs(in.Path))
		if err != nil {
			return tool.Result{}, err
		}
		defer root.Close()
		info, err := root.Stat(name)
		if err != nil {
			return tool.Failf("%s cannot be measured: %v. Glob finds files by name.", in.Path, err), nil
		}
		return tool.Textf("%d bytes", info.Size()), nil
	})
}

func TestTheContributingGuidesTool(t *testing.T) {
	s, size := tooltest.NewSession(t), newSize()
	path := filepath.Join(s.Workspace, "a")
	if err := os.WriteFile(path, []byte("four"), 0o600); err != nil {
		t.Fatal(err)
	}
	call := s.Call(`{"file_path":"a"}`)
	if got := s.Run(size, string(call.Input)).Text(); got != "4 bytes" || size.Summary(call.Input) != "a" || size.CheckPermissions(call).Reads[0] != path {
		t.Errorf("got %q, summary %q and access %v", got, size.Summary(call.Input), size.CheckPermissions(call))
	}
	if schema := string(size.Spec().Schema); !strings.Contains(schema, `"required":["file_path"]`) {
		t.Errorf("the schema is %s", schema)
	}
	guide, _ := os.ReadFile("../../docs/CONTRIBUTING.md")
	source, _ := os.ReadFile("example_test.go")
	if shown := strings.Split(string(guide), "```")[1]; !strings.Contains(string(source), strings.TrimPrefix(shown, "go\n")) {
		t.Error("the guide shows other code than this")
	}
}
