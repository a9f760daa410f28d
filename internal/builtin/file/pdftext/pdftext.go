// Package pdftext extracts the text of PDF pages, in the order it was drawn.
package pdftext

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/ledongthuc/pdf"
)

// MaxPages is how many pages one request may name.
const MaxPages = 20

// Is reports whether head, the start of a file, is that of a PDF.
func Is(head []byte) bool { return bytes.HasPrefix(head, []byte("%PDF-")) }

// Extract returns the text of pages such as "3", "1-5" or "2,7-", by default
// the first [MaxPages]. It stops after the page that reaches maxBytes, and says
// how to go on.
func Extract(ctx context.Context, r io.ReaderAt, size int64, pages string, maxBytes int) (string, error) {
	var out strings.Builder
	err := open(ctx, r, size, func(doc *pdf.Reader) error {
		total := doc.NumPage()
		wanted, err := parsePages(pages, total)
		if err != nil {
			return err
		}
		for i, n := range wanted {
			fmt.Fprintf(&out, "[Page %d of %d]\n%s\n", n, total, pageText(ctx, doc.Page(n), maxBytes))
			last := i == len(wanted)-1
			if last && pages == "" && n < total {
				fmt.Fprintf(&out, "[Continue with pages=\"%d-\".]", n+1)
			} else if !last && out.Len() >= maxBytes {
				fmt.Fprintf(&out, "[Continue with pages=\"%d-\".]", wanted[i+1])
				break
			}
		}
		return nil
	})
	return strings.TrimSpace(out.String()), err
}

// All returns the text of every page, up to about maxBytes.
func All(ctx context.Context, data []byte, maxBytes int) (string, error) {
	var out strings.Builder
	err := open(ctx, bytes.NewReader(data), int64(len(data)), func(doc *pdf.Reader) error {
		for n, total := 1, doc.NumPage(); n <= total && ctx.Err() == nil; n++ {
			if out.Len() >= maxBytes {
				fmt.Fprintf(&out, "[Pages from %d on are left out.]", n)
				break
			}
			fmt.Fprintf(&out, "[Page %d of %d]\n%s\n\n", n, total, pageText(ctx, doc.Page(n), maxBytes))
		}
		return nil
	})
	return strings.TrimSpace(out.String()), err
}

// open runs use on a document. The parser reports damage by panicking.
func open(ctx context.Context, r io.ReaderAt, size int64, use func(*pdf.Reader) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the PDF is damaged or uses an unsupported feature: %.200s", fmt.Sprint(cause))
		}
		if ctx.Err() != nil {
			err = ctx.Err()
		}
	}()
	doc, err := pdf.NewReader(cancellable{ctx, r}, size)
	if errors.Is(err, pdf.ErrInvalidPassword) {
		return errors.New("the PDF needs a password")
	}
	if err != nil {
		return fmt.Errorf("the PDF is damaged or uses an unsupported feature: %w", err)
	}
	return use(doc)
}

// cancellable fails once its context ends, which stops the parser even in a
// document whose objects refer to each other in a circle.
type cancellable struct {
	ctx context.Context
	r   io.ReaderAt
}

func (c cancellable) ReadAt(p []byte, offset int64) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := c.r.ReadAt(p, offset)
	// The parser refuses the header of PDF 2.0, whose text it can read all the same.
	if offset == 0 && bytes.HasPrefix(p[:n], []byte("%PDF-2.0")) {
		copy(p, "%PDF-1.7")
	}
	return n, err
}

func parsePages(spec string, total int) ([]int, error) {
	if strings.TrimSpace(spec) == "" {
		spec = "1-"
	}
	var pages []int
	for part := range strings.SplitSeq(strings.ReplaceAll(spec, " ", ""), ",") {
		from, to, isRange := strings.Cut(part, "-")
		first, err := strconv.Atoi(from)
		last := first
		if isRange && to == "" {
			last = first + MaxPages - 1
		} else if isRange && err == nil {
			last, err = strconv.Atoi(to)
		}
		if err != nil || first < 1 || last < first {
			return nil, fmt.Errorf("pages %q is not a page or a range; write 3, 1-5 or 2,7-9", spec)
		}
		if first > total {
			return nil, fmt.Errorf("the PDF has %d pages, so there is no page %d", total, first)
		}
		for n := first; n <= min(last, total); n++ {
			if pages = append(pages, n); len(pages) > MaxPages {
				return nil, fmt.Errorf("pages %q names more than %d pages; ask for fewer at a time", spec, MaxPages)
			}
		}
	}
	return pages, nil
}
