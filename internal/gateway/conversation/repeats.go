package conversation

import (
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/toolyard/toolyard/internal/gateway/llm"
)

const (
	// repeatMemory is the longest cycle of steps that is noticed.
	repeatMemory = 4
	warnAtRepeat = 4
	stopAtRepeat = 9

	repeatWarning = "You keep making the same calls and getting the same results. Try another approach, or say what is in the way. If this goes on you will be stopped."
	repeatNotice  = "Stopped: the model repeated itself %d times in a row, with the same calls and the same results."
)

// repeats notices a model that goes round in circles. Polling is not that, so long as its results change.
type repeats struct {
	Recent []uint64 `json:"recent,omitempty"`
	Count  int      `json:"count,omitempty"`
}

// note returns how many steps in a row, up to this one, have brought nothing new.
func (r *repeats) note(calls, results []llm.Block) int {
	hash := fnv.New64a()
	for i, call := range calls {
		fmt.Fprintf(hash, "%q %q", call.Name, call.Input)
		for _, part := range results[i].Content {
			fmt.Fprintf(hash, "%d %s%s", len(part.Text), part.Text, part.Data)
		}
	}
	if r.Count++; !slices.Contains(r.Recent, hash.Sum64()) {
		r.Count = 0
	}
	r.Recent = append(r.Recent[max(len(r.Recent)-repeatMemory+1, 0):], hash.Sum64())
	return r.Count
}
