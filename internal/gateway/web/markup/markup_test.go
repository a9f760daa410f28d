package markup_test

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/net/html"

	"github.com/toolyard/toolyard/internal/gateway/web/markup"
)

func TestMarkdown(t *testing.T) {
	r := markup.New()
	for source, want := range map[string]string{
		"**a** ~~b~~\nc":                    "<strong>a</strong> <del>b</del><br>",
		"<div onclick=x>a</div>":            "&lt;div onclick=x&gt;a&lt;/div&gt;",
		"[a](https://example.com/?b=1&c)":   `<a href="https://example.com/?b=1&amp;c"`,
		"[a](java&#115;cript:x)":            `<span class="unlinked" title="javascript:x">a</span>`,
		"[a](/c/1/delete)":                  `<span class="unlinked"`,
		"![a](https://example.com/a.png)":   `>Image: a</a>`,
		"ann@example.com":                   `href="mailto:ann@example.com"`,
		"|a|\n|-:|\n|1|":                    `<td align="right">1</td>`,
		"```Go\nreturn `<`\n```":            `<span class="k">return</span> <span class="s">` + "`&lt;`",
		"```\"><b>\nx":                      `<span>&#34;&gt;&lt;b&gt;</span>`,
		strings.Repeat("*a* ", 1<<15) + "<": "*a* &lt;</p>",
	} {
		if got := string(r.Markdown(source)); !strings.Contains(got, want) {
			t.Errorf("%.80q gave %.300q, want it to hold %q", source, got, want)
		}
	}
}

func TestOutputLosesTerminalCodes(t *testing.T) {
	if got := markup.Output("\x1b[1;31mred\x1b[0m \x1b]8;;http://a\x1b\\link\x1b]0;title\a"); got != "red link" {
		t.Errorf("got %q", got)
	}
}

// inspect returns the text of some HTML, and fails the test on anything that could act.
func inspect(t *testing.T, page string) string {
	tags := strings.Fields("p br hr h1 h2 h3 h4 h5 h6 ul ol li blockquote em strong del code pre span a table thead tbody tr th td figure figcaption button input")
	attributes := strings.Fields("class title href target rel align start type checked disabled data-action")
	var text strings.Builder
	for tokens := html.NewTokenizer(strings.NewReader(page)); tokens.Next() != html.ErrorToken; {
		raw := string(tokens.Raw()) // Token decodes it in place
		token := tokens.Token()
		if token.Type == html.TextToken {
			text.WriteString(html.UnescapeString(raw))
		} else if !slices.Contains(tags, token.Data) {
			t.Errorf("%s is in %s", raw, page)
		}
		for _, a := range token.Attr {
			scheme, _, _ := strings.Cut(strings.ToLower(a.Val), ":")
			if !slices.Contains(attributes, a.Key) || a.Key == "data-action" && a.Val != "copy" || a.Key == "href" && !slices.Contains([]string{"http", "https", "mailto"}, scheme) {
				t.Errorf("%s is in %s", raw, page)
			}
		}
	}
	return text.String()
}

func FuzzMarkdown(f *testing.F) {
	f.Add("<script>x</script> [a](javascript:x \"t\") ![b](//far/b) <vbscript:x> www.example.com\n\n- [x] a\n\n[r]: data:text/html,x\n[r]\n```html\n<b>")
	r := markup.New()
	f.Fuzz(func(t *testing.T, source string) { inspect(t, string(r.Markdown(source))) })
}

func FuzzCode(f *testing.F) {
	f.Add("go", "package a\r\n// <b>\nvar s = \"&amp;")
	f.Add("html", "<script>a<b</script>")
	r := markup.New()
	f.Fuzz(func(t *testing.T, language, code string) {
		if got := inspect(t, string(r.Code(language, code))); got != code && utf8.ValidString(code) && !strings.Contains(code, "\x00") {
			t.Errorf("%q shows as %q", code, got)
		}
	})
}
