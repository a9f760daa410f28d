package transcript

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// The sizes, in bytes, at which a passage ends inside a block: before a line of
// code, which is costly to highlight; before another line; before a word; and anywhere.
const (
	codeCut = 128
	lineCut = 512
	wordCut = 2048
	hardCut = wordCut + 128
)

// Passage is a short stretch of a draft, as Markdown that can be drawn alone.
// Only a draft's last passage changes, so a token costs the same however long the draft is.
type Passage struct {
	Text string
	// Continues says that it goes on with the block before it. Text then begins
	// with a copy of the code's fence or the table's head, if the block has one.
	Continues bool
}

// splitter cuts a growing text into passages. It knows only enough Markdown to
// choose good places; the finished text is always drawn whole.
type splitter struct {
	passages []Passage
	// The last passage is its head and then the text from start.
	head           string
	start, scanned int
	// line is where the line being written starts, and previous is the line before.
	line     int
	previous string
	// fence is the open code block's, and opening is the head of a passage that would start now.
	fence, opening string
}

// grow takes the whole text, of which only the end is new.
func (s *splitter) grow(text string) []Passage {
	if s.passages == nil {
		s.passages = []Passage{{}}
	}
	for ; s.scanned < len(text); s.scanned++ {
		i, c := s.scanned, text[s.scanned]
		size, atMargin := i-s.start, i == s.line && !strings.ContainsRune(" \t\r\n", rune(c))
		switch {
		case atMargin && size > 0 && s.fence == "" && strings.TrimSpace(s.previous) == "":
			s.cut(text, false)
		case size >= codeCut && i == s.line && s.fence != "",
			size >= lineCut && atMargin,
			size >= wordCut && (text[i-1] == ' ' || i == s.line),
			size >= hardCut && utf8.RuneStart(c):
			s.cut(text, true)
		}
		if c == '\n' {
			s.endLine(text[s.line : i+1])
			s.line = i + 1
		}
	}
	s.passages[len(s.passages)-1].Text = s.head + text[s.start:]
	return s.passages
}

func (s *splitter) cut(text string, continues bool) {
	s.passages[len(s.passages)-1].Text = s.head + text[s.start:s.scanned]
	s.passages = append(s.passages, Passage{Continues: continues})
	if s.head, s.start = s.opening, s.scanned; len(s.head) > lineCut {
		s.head = ""
	}
}

var (
	// A fence may follow the mark of a list or a quotation.
	fenceOpening = regexp.MustCompile("^[-+*>\\d.)\\s]*((```+)[^`]*|(~~~+).*\n)$")
	tableRule    = regexp.MustCompile(`^[-:\s]*\|[-:|\s]*$`)
)

func (s *splitter) endLine(line string) {
	if s.fence != "" {
		if bare := strings.Trim(line, "> \t\r\n"); strings.HasPrefix(bare, s.fence) && strings.Trim(bare, s.fence[:1]) == "" {
			s.fence, s.opening = "", ""
		}
	} else if match := fenceOpening.FindStringSubmatch(line); match != nil {
		s.fence, s.opening = match[2]+match[3], match[1]
	} else if strings.TrimSpace(line) == "" {
		s.opening = ""
	} else if s.opening == "" && tableRule.MatchString(line) {
		s.opening = s.previous + line
	}
	s.previous = line
}
