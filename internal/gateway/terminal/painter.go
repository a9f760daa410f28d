package terminal

import (
	"html"
	"slices"
	"strings"

	"charm.land/glamour/v2"
	"charm.land/glamour/v2/styles"
	"github.com/charmbracelet/x/ansi"

	"github.com/toolyard/toolyard/internal/gateway/transcript"
)

// painter draws cards, and keeps each drawing until its card changes.
type painter struct {
	width          int
	dark, unfolded bool
	drawn          map[*transcript.Card]*drawing
	renderers      map[int]*glamour.TermRenderer
	// filled holds the forms that were answered from here, by request. No log has them.
	filled map[string]string
	// asked is the open request that was drawn last.
	asked      *transcript.Card
	askedLines []string
}

type drawing struct {
	revision int
	lines    []string
	// settled holds the lines of a draft's first passages, which will not change.
	settled  []string
	passages int
}

func (p *painter) reset(width int, dark, unfolded bool) {
	*p = painter{width: width, dark: dark, unfolded: unfolded, filled: p.filled, drawn: map[*transcript.Card]*drawing{}, renderers: map[int]*glamour.TermRenderer{}}
}

// lines draws a top-level card.
func (p *painter) lines(card *transcript.Card) []string { return p.card(card, p.width) }

func (p *painter) card(card *transcript.Card, width int) []string {
	d := p.drawn[card]
	if d == nil {
		d = &drawing{}
		p.drawn[card] = d
	}
	if d.revision != card.Revision {
		d.revision, d.lines = card.Revision, p.draw(card, width)
	}
	return slices.Clip(d.lines)
}

// text draws a card's text, and of a draft only what has changed.
func (p *painter) text(card *transcript.Card, paint func(string) []string) (lines []string) {
	d := p.drawn[card]
	if card.Passages == nil {
		d.settled = nil
		return paint(card.Text)
	}
	for i := d.passages; i < len(card.Passages); i++ {
		if i > d.passages {
			d.settled, d.passages = lines, i
		}
		if lines = d.settled; i > 0 && !card.Passages[i].Continues {
			lines = append(lines, "")
		}
		lines = append(lines, paint(card.Passages[i].Text)...)
	}
	return lines
}

func (p *painter) markdown(text string, width int) []string {
	text = strings.ReplaceAll(Printable(text), "\t", "    ")
	// The renderer decodes entities, so &#27; would come out as a live escape.
	if decoded := html.UnescapeString(html.UnescapeString(text)); decoded != Printable(decoded) || strings.Contains(decoded, "&#") || !transcript.Drawable(text) {
		return wrap(text, width, plain)
	}
	if p.renderers[width] == nil {
		config := styles.LightStyleConfig
		if p.dark {
			config = styles.DarkStyleConfig
		}
		config.Document.Margin, config.Document.Color = new(uint(0)), nil
		renderer, err := glamour.NewTermRenderer(glamour.WithStyles(config), glamour.WithWordWrap(width), glamour.WithPreservedNewLines())
		if err != nil {
			return wrap(text, width, plain)
		}
		p.renderers[width] = renderer
	}
	rendered, err := p.renderers[width].Render(text)
	if err != nil {
		return wrap(text, width, plain)
	}
	lines := strings.Split(ansi.Hardwrap(rendered, max(width, 8), true), "\n")
	blank := func(line string) bool { return strings.TrimSpace(ansi.Strip(line)) == "" }
	for len(lines) > 1 && blank(lines[0]) {
		lines = lines[1:]
	}
	for len(lines) > 1 && blank(lines[len(lines)-1]) {
		lines = lines[:len(lines)-1]
	}
	return lines
}
