// Package execute is the only way that a tool runs. A call takes eight steps:
//
//  1. Load the session as it is now, and [Find] the tool, unwrapping ExecuteTool.
//  2. Check the input against the schema.
//  3. Run PreToolUse hooks, and check again what they rewrite.
//  4. Decide by the rules, the tool's own opinion and the mode.
//  5. If that says ask: run PermissionRequest hooks, then ask the caller.
//  6. Record the start, then execute under a deadline.
//  7. Run PostToolUse or PostToolUseFailure hooks.
//  8. Bound the result, write the audit line, and return.
//
// Every door comes here, and so does a call that another call makes. Whatever goes
// wrong becomes a result. Streams and running a call only once belong to package runlog.
package execute

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolyard/toolyard/internal/guard/audit"
	"github.com/toolyard/toolyard/internal/guard/permission"
	"github.com/toolyard/toolyard/internal/guard/quota"
	"github.com/toolyard/toolyard/internal/guard/team"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/session/checkpoint"
	"github.com/toolyard/toolyard/internal/tool"
)

// Options are what an [Executor] works with.
type Options struct {
	Sessions    *session.Manager
	Quotas      *quota.Meter
	Approvers   *team.Approvers
	Outputs     session.Outputs
	Checkpoints *checkpoint.Keeper
	Audit       *audit.Log
	Tracer      trace.Tracer
	Meter       metric.Meter
	// TraceContent puts arguments and results on spans.
	TraceContent bool
	Logger       *slog.Logger
}

// Executor runs calls.
type Executor struct {
	Options
	instruments
	started time.Time
}

// New returns an executor.
func New(opts Options) (*Executor, error) {
	instruments, err := newInstruments(opts.Meter)
	return &Executor{opts, instruments, time.Now()}, err
}

// Invocation is a call to run.
type Invocation struct {
	// Target is what [Find] found. The call looks again if the session's tools have changed since.
	Target
	ID     string
	Caller session.Caller
	State  tool.State
	Client tool.Client
	// Journal is nil for a call that has no stored run.
	Journal Journal
	Resumed Resumed
}

// Resumed is what still holds of a call that was parked while a person decided. It takes every step again.
type Resumed struct {
	// Dir is the working directory that the call had when the person was asked.
	Dir string
	// Asked and Answer are set if the request was for approval. A refusal stands even if the rules now allow the call.
	Asked  tool.Approval
	Answer tool.Answer
}

// Journal stores the start of a call that has side effects, where every replica can find it.
type Journal interface {
	// Start returns once the line is stored. If it fails, the call does not run.
	Start(line audit.Line, waitForDisk bool) error
	// Audited says that the call's final line is in the audit log.
	Audited(line audit.Line)
	// Nest opens the card of a call that this one makes.
	Nest(id string, target Target) Card
}

// Card is where an inner call shows, asks and is recorded.
type Card interface {
	tool.Client
	Journal
	Close(Outcome)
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
	// SideEffects says that the call, or one that it made, may have changed something.
	SideEffects bool
	Duration    time.Duration
}

// call is an invocation on its way through the steps.
type call struct {
	Invocation
	Outcome
	*Executor
	// parentID and depth are set for a call that another call made.
	parentID string
	depth    int
	// refusal is set for a call that may not run whatever the guards say.
	refusal  *tool.Result
	access   tool.Access
	decision permission.Decision
	slot     *slot
	// need is set when a running command is asked about, and says what it would do, as in "connect to example.com:443".
	need string
	// line and audited are set once the call has started.
	line    audit.Line
	audited func()
}

// Run takes a call through the eight steps.
func (e *Executor) Run(ctx context.Context, inv Invocation) Outcome {
	return (&call{Invocation: inv, Executor: e}).run(ctx)
}

func (c *call) run(ctx context.Context) Outcome {
	start := time.Now()
	ctx, span := c.startSpan(ctx)
	if c.Result = c.steps(ctx); parked(ctx) {
		span.End()
		return Outcome{} // the call has not ended, and will start again
	}
	c.bound(ctx)
	c.Duration = time.Since(start)
	c.measure(ctx, span)
	c.recordEnd(ctx)
	return c.Outcome
}

func (c *call) steps(ctx context.Context) (result tool.Result) {
	defer c.contain(ctx, &result)
	if refusal := c.admit(ctx); refusal != nil {
		return *refusal
	}
	if refusal := c.count(ctx); refusal != nil {
		return *refusal
	}
	defer c.slot.hold()()
	if ctx.Err() == nil {
		if err := c.recordStart(ctx); err != nil {
			return tool.Failf("%s was not run, because its start could not be stored.", c.Name)
		}
	}
	if ctx.Err() != nil {
		return notRun(context.Cause(ctx))
	}
	if c.SideEffects && c.Journal != nil {
		end := c.Checkpoints.Begin(ctx, checkpoint.Call{Session: c.Session, ID: c.ID, Spec: c.entry.Spec, Access: c.access, Bounds: c.decision.Bounds})
		defer func() { end(result.Written) }()
	}
	start := time.Now()
	if result = c.execute(ctx); parked(ctx) {
		return result
	}
	return c.afterwards(ctx, result, time.Since(start))
}

func parked(ctx context.Context) bool { return errors.Is(context.Cause(ctx), tool.ErrParked) }

// contain turns a panic into a failed result. It must be deferred directly.
func (c *call) contain(ctx context.Context, result *tool.Result) {
	if p := recover(); p != nil {
		c.Logger.ErrorContext(ctx, "a tool panicked", "tool", c.Name, "panic", p, "stack", string(debug.Stack()))
		*result = tool.Failf("%s crashed, and may have done part of its work. The server's log has the details. Try another way.", c.Name)
	}
}

// notRun is the result of a call that was stopped before it began.
func notRun(cause error) tool.Result {
	return tool.Failf("This call was not run: %v.", cause).With(stoppedStatus(cause))
}

func stoppedStatus(cause error) tool.Status {
	if errors.Is(cause, tool.ErrShutdown) {
		return tool.Interrupted
	}
	return tool.Cancelled
}
