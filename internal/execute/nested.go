package execute

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"

	"github.com/toolyard/toolyard/internal/tool"
)

// nested runs the calls that a tool makes. They have no card of their own but
// take every step, and what hooks say of them counts for the outer call.
type nested struct {
	outer *call

	// A tool that ignores its context outlives its call.
	mu         sync.Mutex
	context    []string
	stopReason string
}

func (n *nested) run(ctx context.Context, name string, input json.RawMessage) tool.Result {
	n.mu.Lock()
	stopReason := n.stopReason
	n.mu.Unlock()
	if stopReason != "" {
		return tool.Failf("%s was not run: a hook stopped the agent: %s", name, stopReason).With(tool.Denied)
	}
	c := n.outer
	s, err := c.Sessions.Get(ctx, c.Session.Key)
	if err != nil {
		return tool.Failf("%s was not run: %v", name, err)
	}
	outcome := c.Run(ctx, Invocation{Target: Find(ctx, s, name, input), ID: c.ID, Caller: c.Caller, Session: s, State: c.State, Client: c.Client})
	n.mu.Lock()
	defer n.mu.Unlock()
	n.context, n.stopReason = append(n.context, outcome.Context...), cmp.Or(n.stopReason, outcome.StopReason)
	return outcome.Result
}

func (n *nested) handOver() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.outer.Context, n.outer.StopReason = append(n.outer.Context, n.context...), cmp.Or(n.outer.StopReason, n.stopReason)
}
