package openai

import (
	"strings"
	"testing"

	"github.com/toolyard/toolyard/internal/gateway/llm"
)

// Whatever an endpoint streams, what was shown is what the reply holds.
func FuzzReaders(f *testing.F) {
	f.Add(`{"choices":[{"delta":{"reasoning":"a","content":"b"}}]}
{"choices":[{"delta":{"tool_calls":[{"index":-1,"function":{"arguments":{}}},{"function":{"name":"x"}}]},"finish_reason":"stop"}],"usage":null}`)
	f.Add(`{"type":"response.output_item.added","item":{"type":"message","id":"m"}}
{"type":"response.output_text.delta","item_id":"m","delta":"a"}
{"type":"response.output_item.done","output_index":7,"item":{"type":"reasoning","content":[{"text":"b"}]}}
{"type":"response.completed"}`)
	f.Fuzz(func(t *testing.T, lines string) {
		shown := [2]map[int]string{{}, {}}
		chat := newChatReader(func(d llm.Delta) { shown[0][d.Block] += d.Text })
		events := newEventReader(func(d llm.Delta) { shown[1][d.Block] += d.Text })
		for line := range strings.Lines(lines) {
			_ = chat.read(line)
			_, _ = events.read(line)
		}
		for reader, blocks := range [][]llm.Block{chat.finish().Blocks, events.Blocks()} {
			for i, block := range blocks {
				if block.Text != shown[reader][i] {
					t.Errorf("block %d holds %q, but %q was shown", i, block.Text, shown[reader][i])
				}
			}
		}
	})
}
