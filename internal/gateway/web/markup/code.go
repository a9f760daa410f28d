package markup

import (
	"fmt"
	"html/template"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"
)

// highlightBudget ends the colouring of a block that makes its lexer backtrack.
const highlightBudget = 500 * time.Millisecond

// lexersByName spares lexers.Get, which tries every file pattern on a name that it does not know.
func lexersByName() map[string]chroma.Lexer {
	byName := map[string]chroma.Lexer{}
	for _, lexer := range lexers.GlobalLexerRegistry.Lexers {
		for _, pattern := range lexer.Config().Filenames {
			byName[strings.TrimPrefix(pattern, "*.")] = lexer
		}
	}
	for _, lexer := range lexers.GlobalLexerRegistry.Lexers {
		for _, name := range append([]string{lexer.Config().Name}, lexer.Config().Aliases...) {
			byName[strings.ToLower(name)] = lexer
		}
	}
	return byName
}

// Code renders a block of code, with chroma's CSS classes if the language is known.
func (r *Renderer) Code(language, code string) template.HTML {
	var out strings.Builder
	out.WriteString(`<pre class="chroma"><code>`)
	if lexer := r.lexers[strings.ToLower(language)]; lexer != nil && len(code) <= MaxHighlighted {
		code = highlight(&out, lexer, code)
	}
	out.WriteString(template.HTMLEscapeString(code) + `</code></pre>`)
	return template.HTML(out.String())
}

// highlight returns what it left unwritten. Only tokens that match the code are written, so no lexer can alter it.
func highlight(out *strings.Builder, lexer chroma.Lexer, code string) (rest string) {
	next, err := chroma.Coalesce(lexer).Tokenise(&chroma.TokeniseOptions{State: "root"}, code)
	for start := time.Now(); err == nil && time.Since(start) < highlightBudget; {
		token := next()
		if token == chroma.EOF || !strings.HasPrefix(code, token.Value) {
			break
		}
		code = code[len(token.Value):]
		text := template.HTMLEscapeString(token.Value)
		if class := chroma.StandardTypes[token.Type]; class != "" && class != "w" && class != "p" {
			text = `<span class="` + class + `">` + text + `</span>`
		}
		out.WriteString(text)
	}
	return code
}

// DiffLine is a line of a unified diff. Its Kind is file, hunk, added, removed or same.
type DiffLine struct{ Kind, Text string }

// Diff classifies the lines of a unified diff.
func Diff(diff string) (lines []DiffLine) {
	// The lines that the hunk has left tell a removed "-- comment" from the next file's header.
	before, after := 0, 0
	for line := range strings.Lines(diff) {
		kind := "file"
		switch counts := hunkHeader.FindStringSubmatch(line); {
		case counts != nil:
			kind, before, after = "hunk", lineCount(counts[1]), lineCount(counts[2])
		case before <= 0 && after <= 0:
		case line[0] == '+':
			kind, after = "added", after-1
		case line[0] == '-':
			kind, before = "removed", before-1
		case line[0] != '\\':
			kind, before, after = "same", before-1, after-1
		}
		lines = append(lines, DiffLine{kind, Visible(strings.TrimRight(line, "\r\n"))})
	}
	return lines
}

func lineCount(text string) int {
	n := 1
	_, _ = fmt.Sscan(text, &n) // a header leaves out a count of 1
	return n
}

var (
	hunkHeader   = regexp.MustCompile(`^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@`)
	terminalCode = regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\))`)
)

// Output removes a terminal's colour and cursor codes.
func Output(text string) string {
	if !strings.Contains(text, "\x1b") {
		return text
	}
	return terminalCode.ReplaceAllString(text, "")
}

// Visible spells out the characters that could hide or reorder what a person is asked to approve.
func Visible(text string) string {
	var out strings.Builder
	for _, c := range text {
		if c != '\n' && c != '\t' && unicode.In(c, unicode.Cc, unicode.Cf) {
			fmt.Fprintf(&out, "‹%U›", c)
		} else {
			out.WriteRune(c)
		}
	}
	return out.String()
}
