package search

import (
	"math"
)

// DefaultStrictness is the score that Suggest requires unless told otherwise.
const DefaultStrictness = 0.3

func (r *ranking) calibrate() {
	for i, c := range r.best {
		r.best[i].chance = 1 / (1 + math.Exp(0.6*float64(8-c.score)))
	}
}
