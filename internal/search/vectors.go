package search

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/toolyard/toolyard/internal/search/analysis"
	"github.com/toolyard/toolyard/internal/search/embedding"
	"github.com/toolyard/toolyard/internal/search/matrix"
)

const (
	maxEmbeddedBytes = 600
	// MaxExamples is how many of a document's examples get a vector of their own.
	MaxExamples = 16
)

// A vectorSet is the vectors of a segment: a row for each document, then one
// for each example. One goroutine at a time fills it, and searches see nothing
// until it is whole.
type vectorSet struct {
	size     int
	owners   []int32 // the document of each example
	ready    atomic.Pointer[matrix.Weights]
	embedded atomic.Int64

	texts   []string
	missing []int // rows
	partial *matrix.Weights
}

func newVectorSet(docs []Document) *vectorSet {
	set := &vectorSet{size: len(docs), texts: make([]string, len(docs))}
	var splitter analysis.Splitter
	for i, doc := range docs {
		set.texts[i] = embeddedText(&splitter, doc)
		for _, example := range doc.Examples[:min(len(doc.Examples), MaxExamples)] {
			if strings.TrimSpace(example) != "" {
				set.texts, set.owners = append(set.texts, analysis.Cut(example, maxEmbeddedBytes)), append(set.owners, int32(i))
			}
		}
	}
	return set
}

// embeddedText is what the model reads of a document: its name as words, then its hint and description.
func embeddedText(splitter *analysis.Splitter, doc Document) string {
	var text []byte
	splitter.Split(analysis.Cut(doc.Server+" "+bareName(doc), maxEmbeddedBytes), func(word []byte, kind analysis.Kind) {
		if kind != analysis.Joined && kind != analysis.Bigram && string(word) != "mcp" && string(word) != "server" {
			text = append(append(text, word...), ' ')
		}
	})
	about := strings.Fields(analysis.Cut(doc.Hint+" "+doc.Description, maxEmbeddedBytes))
	return strings.TrimSpace(string(text)) + ": " + strings.Join(about, " ")
}

func (s *vectorSet) fillFromCache(m *model) {
	s.partial = new(matrix.Weights)
	s.partial.Reset(len(s.texts), m.dimensions)
	vector := make([]float32, m.dimensions)
	for row, text := range s.texts {
		if m.cache != nil && m.cache.Get(text, vector) {
			s.partial.SetRow(row, vector)
		} else {
			s.missing = append(s.missing, row)
		}
	}
	s.publish()
}

func (s *vectorSet) embedBatch(ctx context.Context, m *model) error {
	if s.partial == nil {
		s.fillFromCache(m)
		return nil
	}
	rows := s.missing[:min(len(s.missing), m.info.Batch)]
	texts := make([]string, len(rows))
	for i, row := range rows {
		texts[i] = s.texts[row]
	}
	vectors, err := m.embed(ctx, embedding.Document, texts)
	if err != nil {
		return err
	}
	for i, row := range rows {
		s.partial.SetRow(row, vectors[i])
		m.remember(texts[i], vectors[i])
	}
	s.missing = s.missing[len(rows):]
	s.publish()
	return nil
}

func (s *vectorSet) publish() {
	s.embedded.Store(int64(max(s.size-len(s.missing), 0)))
	if len(s.missing) == 0 {
		s.texts = nil
		s.ready.Store(s.partial)
	}
}
