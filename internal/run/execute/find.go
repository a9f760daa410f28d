package execute

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/toolyard/toolyard/internal/catalog"
	"github.com/toolyard/toolyard/internal/content/excerpt"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/tool"
)

const (
	// MaxInputBytes leaves room for an approval request to carry the input.
	MaxInputBytes = 3 << 20
	// maxWrapping is how often a call may be wrapped in ExecuteTool.
	maxWrapping    = 4
	maxNameChars   = 128
	maxSummary     = 200
	maxSchemaShown = 16 << 10
	// warmUp is how long a call waits for tools that are on their way.
	warmUp     = 10 * time.Second
	warmUpPoll = 25 * time.Millisecond
)

// Target is the tool that a call really means, and its input.
type Target struct {
	Name  string
	Input json.RawMessage
	// Session is the session in which it was found.
	Session *session.Session

	// view is where it was found, and given what was looked for.
	view       *catalog.View
	givenName  string
	givenInput json.RawMessage

	entry  *catalog.Entry
	hidden bool
	// failure is set when there is no tool to run.
	failure *tool.Result
}

// Find unwraps ExecuteTool, so that every later step and every card sees the real tool.
func Find(ctx context.Context, s *session.Session, name string, input json.RawMessage) Target {
	view := s.Tools()
	t := unwrap(ctx, s, view, name, input)
	t.Session, t.view, t.givenName, t.givenInput = s, view, name, input
	return t
}

// in returns the target in a newer copy of its session.
func (t Target) in(ctx context.Context, s *session.Session) Target {
	if s.Tools() != t.view {
		return Find(ctx, s, t.givenName, t.givenInput)
	}
	t.Session = s
	return t
}

// Await is [Find], except that it waits a while for a tool whose upstream is still connecting, as after a
// start or for a new caller. A retry can arrive that early, and "no such tool" would be its result for good.
func (e *Executor) Await(ctx context.Context, s *session.Session, name string, input json.RawMessage) Target {
	for began := time.Now(); ; time.Sleep(warmUpPoll) {
		t := Find(ctx, s, name, input)
		if t.entry != nil || time.Since(began) > warmUp || ctx.Err() != nil {
			return t
		}
		mayBringIt := func(a catalog.Absent) bool {
			return a.State == catalog.Connecting && (time.Since(e.started) < warmUp || strings.HasPrefix(t.Name, a.Prefix))
		}
		if !slices.ContainsFunc(s.Absent(), mayBringIt) {
			return t.in(ctx, s) // an upstream's tools arrive just before it stops counting as connecting
		}
	}
}

func unwrap(ctx context.Context, s *session.Session, view *catalog.View, name string, input json.RawMessage) Target {
	for range maxWrapping {
		if len(bytes.TrimSpace(input)) == 0 {
			input = json.RawMessage("{}")
		}
		entry, usable := view.Lookup(name)
		if entry == nil {
			name = excerpt.Line(name, maxNameChars)
			return failed(name, input, unknownTool(ctx, s, name))
		}
		if entry.Spec.Name != catalog.ExecuteTool || !usable {
			return Target{Name: entry.Spec.Name, Input: input, entry: entry, hidden: !usable}
		}
		wrapped, err := readWrapped(entry, input)
		if err != nil {
			return failed(catalog.ExecuteTool, input, badInput(entry, err))
		}
		name, input = wrapped.ToolName, wrapped.Params
	}
	return failed(catalog.ExecuteTool, input, tool.Failf("ExecuteTool was wrapped in itself. Give the real tool's name as tool_name."))
}

// wrappedCall is ExecuteTool's input.
type wrappedCall struct {
	ToolName string          `json:"tool_name"`
	Params   json.RawMessage `json:"params"`
}

// readWrapped needs the schema only to mend an input, or to say what is wrong with it.
// What is wrapped is checked later, against its own tool's schema.
func readWrapped(entry *catalog.Entry, input json.RawMessage) (call wrappedCall, err error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(input, &fields) == nil && len(fields) == 2 {
		call.Params = fields["params"]
		if json.Unmarshal(fields["tool_name"], &call.ToolName) == nil && call.ToolName != "" && bytes.HasPrefix(call.Params, []byte("{")) {
			return call, nil
		}
	}
	var mended wrappedCall
	if input, err = checkInput(entry, input); err == nil {
		err = json.Unmarshal(input, &mended)
	}
	return mended, err
}

func failed(name string, input json.RawMessage, result tool.Result) Target {
	return Target{Name: name, Input: input, failure: &result}
}

func unknownTool(ctx context.Context, s *session.Session, name string) tool.Result {
	for _, absent := range s.Absent() {
		if strings.HasPrefix(name, absent.Prefix) {
			return tool.Failf("%s, so %s was not run. %s", absent.Reason, name, absent.Advice)
		}
	}
	text := "There is no tool named " + name + "."
	if nearest := s.Tools().Nearest(ctx, name); len(nearest) > 0 {
		text += " The nearest names are: " + strings.Join(nearest, ", ") + "."
	}
	if s.Settings.Defers {
		text += " ToolSearch finds tools by what they do."
	}
	return tool.Text(text).With(tool.Failed)
}

// Visibility says what a person sees of the call. Unknown tools are shown.
func (t Target) Visibility() tool.Visibility {
	if t.entry == nil {
		return tool.VisibleAsTool
	}
	return t.entry.Spec.Visibility
}

// ReadOnly reports whether the call can change nothing.
func (t Target) ReadOnly() bool { return t.entry == nil || t.entry.Spec.ReadOnly }

// Origin says which upstream the call goes to, if any.
func (t Target) Origin() tool.Origin {
	if t.entry == nil {
		return tool.Origin{}
	}
	return t.entry.Spec.Origin
}

// Deferred reports whether the model had to find the tool, since its list lacks it.
func (t Target) Deferred() bool {
	return t.entry != nil && t.entry.Deferrable && t.Session.Settings.Defers
}

// Label is the tool's name for people.
func (t Target) Label() string {
	if t.entry == nil || t.hidden {
		return t.Name
	}
	return t.entry.Spec.DisplayLabel()
}

// Summary is one line on what the call does.
func (t Target) Summary() (summary string) {
	if t.entry == nil || t.hidden {
		return ""
	}
	// The input is unchecked here, and a card can do without its summary.
	defer func() { _ = recover() }()
	if summary = t.entry.Tool.Summary(t.Input); summary == "" {
		// A tool cannot read an input such as "limit": "5" until it is mended.
		if mended, err := checkInput(t.entry, t.Input); err == nil {
			summary = t.entry.Tool.Summary(mended)
		}
	}
	return excerpt.Line(summary, maxSummary)
}
