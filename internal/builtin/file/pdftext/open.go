package pdftext

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"runtime"

	"github.com/ledongthuc/pdf"
)

// maxFrames is a depth of calls that no sound document needs.
const maxFrames = 1000

var errCircular = errors.New("its objects refer to each other in a circle")

// hugeCount finds the counts that the parser would allocate for unchecked.
var hugeCount = regexp.MustCompile(`/(Size|Columns)\s+[1-9]\d{7}`)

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
	doc, err := pdf.NewReader(guarded{ctx, r}, size)
	if errors.Is(err, pdf.ErrInvalidPassword) {
		return errors.New("the PDF needs a password")
	}
	if err == nil && nestsStreams(doc) {
		err = errCircular
	}
	if err != nil {
		return fmt.Errorf("the PDF is damaged or uses an unsupported feature: %w", err)
	}
	return use(doc)
}

// nestsStreams reports whether an object stream is said to lie in an object
// stream. The parser would follow a circle of those until its stack overflowed,
// which ends the process, and it keeps the table to itself.
func nestsStreams(doc *pdf.Reader) bool {
	table := reflect.ValueOf(doc).Elem().FieldByName("xref")
	inStream := func(i int) bool { return i < table.Len() && table.Index(i).FieldByName("inStream").Bool() }
	for i := range table.Len() {
		if inStream(i) && inStream(int(table.Index(i).FieldByName("stream").FieldByName("id").Uint())) {
			return true
		}
	}
	return false
}

// guarded stops the parser in every other circle of objects, since it reads on
// each round: a loop when the context ends, and a recursion once it is too deep.
type guarded struct {
	ctx context.Context
	r   io.ReaderAt
}

func (g guarded) ReadAt(p []byte, offset int64) (int, error) {
	if err := g.ctx.Err(); err != nil {
		return 0, err
	}
	if runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return 0, errCircular
	}
	n, err := g.r.ReadAt(p, offset)
	if (bytes.Contains(p[:n], []byte("/Size")) || bytes.Contains(p[:n], []byte("/Columns"))) && hugeCount.Match(p[:n]) {
		return 0, errors.New("it declares ten million objects or more")
	}
	// The parser refuses the header of PDF 2.0, whose text it can read all the same.
	if offset == 0 && bytes.HasPrefix(p[:n], []byte("%PDF-2.0")) {
		copy(p, "%PDF-1.7")
	}
	return n, err
}
