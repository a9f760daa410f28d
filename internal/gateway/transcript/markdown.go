package transcript

import (
	"bytes"
	"slices"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// Limits on Markdown. Drawing it can take time in the square of its size or
// worse, and a model that is stuck in a loop writes just such text.
const (
	maxMarkdownBytes = 128 << 10
	// maxDepth counts a level of a list twice.
	maxDepth = 24
	maxCells = 10_000
	// maxInlineWork bounds the sum, over the paragraphs, of their marks times their bytes.
	maxInlineWork = 200_000_000
)

// Drawable reports whether Markdown is within the limits. If not, show it as plain text.
func Drawable(markdown string) bool {
	if len(markdown) > maxMarkdownBytes {
		return false
	}
	// This finds the blocks only, so that code is not counted.
	blocks := parser.DefaultBlockParsers()
	blocks = slices.DeleteFunc(blocks, func(p util.PrioritizedValue) bool { return p.Value == parser.NewHTMLBlockParser() })
	w := weight{source: []byte(markdown)}
	return w.add(parser.NewParser(parser.WithBlockParsers(blocks...)).Parse(text.NewReader(w.source)), 0)
}

type weight struct {
	source        []byte
	cells, inline int64
}

func (w *weight) add(node ast.Node, depth int) bool {
	if node.Type() == ast.TypeInline || node.IsRaw() {
		return true
	}
	var size, marks, columns int
	for _, segment := range node.Lines().Sliced(0, node.Lines().Len()) {
		line := segment.Value(w.source)
		size, columns = size+len(line), max(columns, bytes.Count(line, []byte("|")))
		for _, mark := range []byte("[*_~`<") {
			marks += bytes.Count(line, []byte{mark})
		}
	}
	w.cells += int64(columns) * int64(node.Lines().Len())
	w.inline += int64(marks) * int64(size)
	ok := depth <= maxDepth && w.cells <= maxCells && w.inline <= maxInlineWork
	for child := node.FirstChild(); ok && child != nil; child = child.NextSibling() {
		ok = w.add(child, depth+1)
	}
	return ok
}
