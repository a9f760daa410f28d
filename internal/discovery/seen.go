package discovery

import (
	"context"

	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/tool"
)

// What a session has seen is a value in its state for each tool and skill.
const (
	seenPrefix  = "seen/"
	toolPrefix  = seenPrefix + "tool/"
	skillPrefix = seenPrefix + "skill/"

	suggested = "suggested"
	known     = "known"
)

// firstSight marks a name as suggested, unless it was seen. In doubt it stays quiet.
func firstSight(ctx context.Context, state tool.State, key string) bool {
	if seen, err := state.Get(ctx, key); err != nil || seen != nil {
		return false
	}
	state.Set(key, []byte(suggested))
	return true
}

// SawTool keeps a tool that the model has been shown from being suggested.
func SawTool(ctx context.Context, state tool.State, name string) {
	if seen, err := state.Get(ctx, toolPrefix+name); err == nil && seen == nil {
		state.Set(toolPrefix+name, []byte(known))
	}
}

// SawSkill keeps a skill that the model has been shown from being suggested.
func SawSkill(state tool.State, name string) { state.Set(skillPrefix+name, []byte(known)) }

// Called notes that the model called a deferred tool, which it therefore knows.
func (p *Prefetcher) Called(ctx context.Context, state tool.State, name string) {
	seen, err := state.Get(ctx, toolPrefix+name)
	if err != nil || string(seen) == known {
		return
	}
	if string(seen) == suggested {
		p.useful.Add(ctx, 1)
	}
	state.Set(toolPrefix+name, []byte(known))
}

// Forget lets everything be suggested to the session again.
func Forget(ctx context.Context, records session.Records, ref session.Ref) error {
	return records.DeleteValues(ctx, ref, seenPrefix)
}
