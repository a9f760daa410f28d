package transcript

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestPassagesEndBetweenBlocks(t *testing.T) {
	want := []Passage{{Text: "# Title\n\n"}, {Text: "- one\n\n  more of one\n- two\n\n"}, {Text: "````md\n```\n\nnot the end\n```\n````\n\n"}, {Text: "The end"}}
	var text string
	for _, passage := range want {
		text += passage.Text
	}
	if got := new(splitter).grow(text); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestALongBlockGoesOnUnderItsHead(t *testing.T) {
	for head, row := range map[string]string{"```go\n": "x++\n\n", "| a | b |\n|---|--:|\n": "| 1 | 2 |\n", "": "- item\n"} {
		passages := new(splitter).grow(head + strings.Repeat(row, 500))
		for i, passage := range passages {
			rest, headed := strings.CutPrefix(passage.Text, head)
			if !headed || passage.Continues != (i > 0) || !strings.HasSuffix(rest, "\n") || len(rest) > lineCut+len(row) {
				t.Fatalf("passage %d is %+v", i, passage)
			}
		}
	}
}

// However a text arrives its passages are the same, short, and hold all of it.
func FuzzPassages(f *testing.F) {
	for _, seed := range []string{"word ", "字", "\n", "```\n", "1. ```sh\n   ls\n   ```\n\n", "a|b\n-|-\n", "~~~", " "} {
		f.Add("Start.\r\n\r\n", seed, uint8(7))
	}
	f.Fuzz(func(t *testing.T, start, repeated string, step uint8) {
		text := strings.ToValidUTF8(start+strings.Repeat(repeated, 6000/(len(repeated)+1)), "?")
		var piecemeal splitter
		for end := 0; end < len(text); end += int(step) + 1 {
			piecemeal.grow(text[:end])
		}
		passages := piecemeal.grow(text)
		if whole := new(splitter).grow(text); !slices.Equal(passages, whole) {
			t.Fatalf("piece by piece gave %+v, and at once %+v", passages, whole)
		}
		missing := text
		for _, passage := range passages {
			if len(passage.Text) > lineCut+hardCut+utf8.UTFMax || !utf8.ValidString(passage.Text) {
				t.Fatalf("a passage has %d bytes: %q", len(passage.Text), passage.Text)
			}
			for i := range len(passage.Text) {
				missing = strings.TrimPrefix(missing, passage.Text[i:i+1])
			}
		}
		if missing != "" {
			t.Errorf("%q is in no passage", missing)
		}
	})
}
