package transcript

import (
	"fmt"
	"strings"
	"time"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
)

// The rules of the Tool Recommendation.
const (
	RecommendationTitle = "Tool Recommendation"
	RecommendationLife  = 30 * time.Second

	minTopScore       = 0.15
	maxRows           = 3
	descriptionLength = 60
)

// Recommendation offers tools for the next message's context.
type Recommendation struct {
	// Sequence is its entry's, and tells one recommendation from the next.
	Sequence int64
	Rows     []Row
	Expires  time.Time
}

// Row is one recommended tool.
type Row struct {
	// Name is for ChatRequest.chosen_tools.
	Name string
	// Text reads "name — description (score: 0.42)".
	Text string
}

// Recommendation returns what to show at a time, or nil. There is none while a
// request is open, nor once it has expired, was dismissed or a message was sent.
func (t *Transcript) Recommendation(now time.Time) *Recommendation {
	if t.recommendation == nil || len(t.requests) > 0 || !now.Before(t.recommendation.Expires) {
		return nil
	}
	return t.recommendation
}

// Dismiss ends the present recommendation. Call it after a choice too.
func (t *Transcript) Dismiss() { t.recommendation = nil }

func (t *Transcript) recommend(entry *pb.Entry, tools []*pb.ToolInfo) {
	if len(tools) == 0 || tools[0].Score < minTopScore {
		return
	}
	t.recommendation = &Recommendation{Sequence: entry.Sequence, Expires: entry.Time.AsTime().Add(RecommendationLife)}
	for _, tool := range tools[:min(len(tools), maxRows)] {
		description := []rune(strings.Join(strings.Fields(tool.Description), " "))
		if len(description) > descriptionLength {
			description = append(description[:descriptionLength], '…')
		}
		t.recommendation.Rows = append(t.recommendation.Rows, Row{tool.Name, fmt.Sprintf("%s — %s (score: %.2f)", tool.Name, string(description), tool.Score)})
	}
}
