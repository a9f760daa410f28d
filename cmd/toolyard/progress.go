package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/mattn/go-isatty"
)

// A progressBar redraws one line on a terminal, and prints a line per quarter elsewhere.
type progressBar struct {
	label   string
	percent int
	open    bool // its line has no end yet
}

func (b *progressBar) show(label string, done, total int64) {
	if total <= 0 {
		return
	}
	const width = 25
	percent, terminal := int(100*min(done, total)/total), isatty.IsTerminal(os.Stderr.Fd())
	if label != b.label {
		b.finish()
	} else if percent == b.percent || !terminal && percent/25 == b.percent/25 {
		return
	}
	b.label, b.percent, b.open = label, percent, terminal
	line := fmt.Sprintf("%-24s [%-*s] %3d%%", label, width, strings.Repeat("#", percent*width/100), percent)
	if terminal {
		fmt.Fprint(os.Stderr, "\r"+line)
	} else {
		fmt.Fprintln(os.Stderr, line)
	}
}

func (b *progressBar) finish() {
	if b.open {
		fmt.Fprintln(os.Stderr)
		b.open = false
	}
}
