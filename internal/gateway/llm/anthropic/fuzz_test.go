package anthropic

import (
	"encoding/json"
	"strings"
	"testing"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/toolyard/toolyard/internal/gateway/llm"
)

// Whatever an endpoint streams, what was shown is what the reply holds.
func FuzzReader(f *testing.F) {
	f.Add(`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"a"}}
{"type":"content_block_delta","index":0,"delta":{"signature":"s"}}
{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"t","name":"x"}}
{"type":"content_block_delta","index":0,"delta":{"partial_json":"{"}}
{"type":"content_block_start","index":-1,"content_block":{"type":"text"}}
{"type":"content_block_delta","index":-1,"delta":{"text":"b"}}
{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":null}`)
	f.Fuzz(func(t *testing.T, lines string) {
		shown := map[int]string{}
		r := reader{Builder: llm.Builder{Emit: func(d llm.Delta) { shown[d.Block] += d.Text }}, parts: map[int64]*llm.Part{}}
		for line := range strings.Lines(lines) {
			if event := new(sdk.MessageStreamEventUnion); json.Unmarshal([]byte(line), event) == nil {
				r.read(event)
			}
		}
		for i, block := range r.finish().Blocks {
			if block.Text != shown[i] {
				t.Errorf("block %d holds %q, but %q was shown", i, block.Text, shown[i])
			}
		}
	})
}
