package markup

import (
	"html/template"
	"regexp"
	"strings"
	"time"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"
)

const (
	maxHighlighted = 32 << 10
	// highlightBudget ends the colouring of a block that makes its lexer backtrack.
	highlightBudget = 500 * time.Millisecond
)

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
	if lexer := r.lexers[strings.ToLower(language)]; lexer != nil && len(code) <= maxHighlighted {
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

var terminalCode = regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\))`)

// Output removes a terminal's colour and cursor codes.
func Output(text string) string {
	if !strings.Contains(text, "\x1b") {
		return text
	}
	return terminalCode.ReplaceAllString(text, "")
}
