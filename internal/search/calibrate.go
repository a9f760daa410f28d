package search

import (
	"context"
	"math"
)

// DefaultStrictness is the score that Suggest requires unless told otherwise.
const DefaultStrictness = 0.3

func (e *Engine) strictness() float64 {
	if e.opts.Strictness > 0 {
		return e.opts.Strictness
	}
	return DefaultStrictness
}

func (r *ranking) calibrate() {
	for i, c := range r.best {
		r.best[i].chance = 1 / (1 + math.Exp(0.6*float64(8-c.score)))
	}
}

type vectorSet struct{}

func (r *ranking) matchMeaning(context.Context, string) {}
