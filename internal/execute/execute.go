// Package execute is the only way that a tool runs. A call takes eight steps:
//
//  1. [Find] the tool, unwrapping ExecuteTool.
//  2. Check the input against the schema.
//  3. Run PreToolUse hooks, and check again what they rewrite.
//  4. Decide by the rules, the tool's own opinion and the mode.
//  5. If that says ask: run PermissionRequest hooks, then ask the caller.
//  6. Execute under a deadline.
//  7. Run PostToolUse or PostToolUseFailure hooks.
//  8. Bound the result and return it.
//
// Whatever goes wrong becomes a result. Streams, storage and running a call
// only once belong to package turn.
package execute

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolyard/toolyard/internal/audit"
	"github.com/toolyard/toolyard/internal/hook"
	"github.com/toolyard/toolyard/internal/permission"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/tool"
)

// ErrShutdown, as the cause of a context's end, makes a running call
// interrupted rather than cancelled.
var ErrShutdown = errors.New("the server had to stop")

// Options are what an [Executor] works with.
type Options struct {
	Sessions *session.Manager
	Hooks    *hook.Runner
	Outputs  session.Outputs
	Audit    *audit.Log
	Tracer   trace.Tracer
	Meter    metric.Meter
	// TraceContent puts arguments and results on spans.
	TraceContent bool
	Logger       *slog.Logger
}

// Executor runs calls.
type Executor struct {
	Options
	instruments
}

// New returns an executor.
func New(opts Options) (*Executor, error) {
	instruments, err := newInstruments(opts.Meter)
	return &Executor{opts, instruments}, err
}

// Invocation is a call to run.
type Invocation struct {
	Target
	ID      string
	Caller  session.Caller
	Session *session.Session
	State   tool.State
	Client  tool.Client
	// Begin, when set, is called once the call is permitted. If it fails, the tool does not run.
	// onlyReads says that this call changes nothing, though others of its tool may.
	Begin func(onlyReads bool) error
}

// Outcome is how a call ended.
type Outcome struct {
	Result tool.Result
	// OutputID and StructuredOutputID name what was too long for the result.
	OutputID, StructuredOutputID string
	// Context is text from hooks, for the model.
	Context []string
	// StopReason is set when a hook told the agent to stop.
	StopReason string
	Duration   time.Duration
}

// call is an invocation on its way through the steps.
type call struct {
	Invocation
	Outcome
	*Executor
	decision permission.Decision
}

// Run takes a call through steps 2 to 8.
func (e *Executor) Run(ctx context.Context, inv Invocation) Outcome {
	start := time.Now()
	c := &call{Invocation: inv, Executor: e}
	ctx, span := c.startSpan(ctx)
	c.Result = c.steps(ctx)
	c.bound(ctx)
	c.Duration = time.Since(start)
	c.record(ctx, span)
	return c.Outcome
}

func (c *call) steps(ctx context.Context) (result tool.Result) {
	defer c.contain(ctx, &result)
	if refusal := c.admit(ctx); refusal != nil {
		return *refusal
	}
	if c.Begin != nil && ctx.Err() == nil {
		if err := c.Begin(c.decision.OnlyReads); err != nil {
			return tool.Failf("%s was not run, because its start could not be stored: %v", c.Name, err)
		}
	}
	if ctx.Err() != nil {
		return NotRun(context.Cause(ctx))
	}
	start := time.Now()
	result = c.execute(ctx)
	return c.afterwards(ctx, result, time.Since(start))
}

// contain turns a panic into a failed result. It must be deferred directly.
func (c *call) contain(ctx context.Context, result *tool.Result) {
	if p := recover(); p != nil {
		c.Logger.ErrorContext(ctx, "a tool panicked", "tool", c.Name, "panic", p, "stack", string(debug.Stack()))
		*result = tool.Failf("%s crashed, and may have done part of its work. The server's log has the details. Try another way.", c.Name)
	}
}

// NotRun is the result of a call that was stopped before it began.
func NotRun(cause error) tool.Result {
	return tool.Failf("This call was not run: %v.", cause).With(stoppedStatus(cause))
}

func stoppedStatus(cause error) tool.Status {
	if errors.Is(cause, ErrShutdown) {
		return tool.Interrupted
	}
	return tool.Cancelled
}
