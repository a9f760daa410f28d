// Package markup turns untrusted text into HTML that can only be looked at: no
// raw HTML, no images, no styles, and links only to the web and to mail.
package markup

import (
	"bytes"
	"html/template"
	"net/url"
	"strings"

	"github.com/alecthomas/chroma/v2"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"

	"github.com/toolyard/toolyard/internal/gateway/transcript"
)

// Renderer renders Markdown and code. It is safe for concurrent use.
type Renderer struct {
	markdown goldmark.Markdown
	lexers   map[string]chroma.Lexer
}

// New returns a renderer.
func New() *Renderer {
	r := &Renderer{lexers: lexersByName()}
	// These are CommonMark's parsers less those for HTML, so that tags stay text.
	blocks := parser.WithBlockParsers(
		util.Prioritized(parser.NewSetextHeadingParser(), 100), util.Prioritized(parser.NewThematicBreakParser(), 200),
		util.Prioritized(parser.NewListParser(), 300), util.Prioritized(parser.NewListItemParser(), 400),
		util.Prioritized(parser.NewCodeBlockParser(), 500), util.Prioritized(parser.NewATXHeadingParser(), 600),
		util.Prioritized(parser.NewFencedCodeBlockParser(), 700), util.Prioritized(parser.NewBlockquoteParser(), 800),
		util.Prioritized(parser.NewParagraphParser(), 1000))
	inlines := parser.WithInlineParsers(
		util.Prioritized(parser.NewCodeSpanParser(), 100), util.Prioritized(parser.NewLinkParser(), 200),
		util.Prioritized(parser.NewAutoLinkParser(), 300), util.Prioritized(parser.NewEmphasisParser(), 500))
	r.markdown = goldmark.New(
		goldmark.WithParser(parser.NewParser(blocks, inlines, parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...))),
		goldmark.WithExtensions(extension.Linkify, extension.Strikethrough, extension.TaskList,
			extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))),
		goldmark.WithRendererOptions(html.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(nodes{r}, 1))))
	return r
}

// Markdown renders GitHub-flavoured Markdown. An image becomes a link.
func (r *Renderer) Markdown(text string) template.HTML {
	var out bytes.Buffer
	if !transcript.Drawable(text) || r.markdown.Convert([]byte(text), &out) != nil {
		return template.HTML(`<p class="plain">` + template.HTMLEscapeString(text) + `</p>`)
	}
	return template.HTML(out.String())
}

// SafeURL returns the address if a link may point to it, or else "".
func SafeURL(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "mailto" && (u.Scheme != "http" && u.Scheme != "https" || u.Host == "") {
		return ""
	}
	return address
}

// nodes overrides goldmark's rendering of links, images and code.
type nodes struct{ *Renderer }

func (n nodes) RegisterFuncs(to renderer.NodeRendererFuncRegisterer) {
	to.Register(ast.KindLink, renderLink)
	to.Register(ast.KindImage, renderLink)
	to.Register(ast.KindAutoLink, renderLink)
	to.Register(ast.KindFencedCodeBlock, n.renderCode)
}

func renderLink(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
	var address, label string
	switch node := node.(type) {
	case *ast.Link:
		address = string(util.URLEscape(node.Destination, true))
	case *ast.Image:
		address, label = string(util.URLEscape(node.Destination, true)), "Image: "
	case *ast.AutoLink:
		address, label = string(util.URLEscape(node.URL(source), false)), string(node.Label(source))
		if node.AutoLinkType == ast.AutoLinkEmail && !strings.HasPrefix(strings.ToLower(address), "mailto:") {
			address = "mailto:" + address
		}
	}
	escaped := template.HTMLEscapeString(address)
	start, end := `<span class="unlinked" title="`+escaped+`">`, `</span>`
	if SafeURL(address) != "" {
		start, end = `<a href="`+escaped+`" title="`+escaped+`" target="_blank" rel="noopener noreferrer">`, `</a>`
	}
	if entering {
		end = start + template.HTMLEscapeString(label)
	}
	_, err := w.WriteString(end)
	return ast.WalkContinue, err
}

func (n nodes) renderCode(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
	if !entering {
		return ast.WalkContinue, nil
	}
	language := string(node.(*ast.FencedCodeBlock).Language(source))
	_, err := w.WriteString(`<figure class="code"><figcaption><span>` + template.HTMLEscapeString(language) +
		`</span><button type="button" class="quiet" data-action="copy">Copy</button></figcaption>` +
		string(n.Code(language, string(node.Lines().Value(source)))) + `</figure>`)
	return ast.WalkContinue, err
}
