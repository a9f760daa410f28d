package search

import (
	"math"
	"strings"

	"github.com/toolyard/toolyard/internal/search/analysis"
)

// The fields of a document.
const (
	nameField = iota
	serverField
	hintField
	summaryField // the first sentence of the description
	detailField  // the rest of it
	schemaField
	fieldCount
)

// A posting says how strongly one term belongs to one document.
type posting struct {
	doc     int32
	bm25    float32 // the saturated BM25F frequency
	name    float32 // the term's share of the name
	summary float32 // its share of the name, hint and summary, as a unit vector
}

// A segment is the inverted index of documents that were added together.
type segment struct {
	first    int // the number of its first document
	names    []string
	byName   map[string][]int32 // by lower-case name or alias
	stems    map[string]string  // of every word seen, so that queries rarely run the stemmer
	postings map[string][]posting
	average  [fieldCount]float32 // field lengths
	acronyms map[string][]string
	vocabulary
	vectors *vectorSet
}

// occurrence counts one term in the fields of one document.
type occurrence struct {
	term  int32
	count [fieldCount]uint8
}

// A builder gathers the terms of a segment.
type builder struct {
	splitter analysis.Splitter
	phrases  phrasebook
	words    map[string]int32 // word to term
	ids      map[string]int32 // stem to term
	terms    []string
	docs     [][]occurrence
	lengths  [][fieldCount]float32
	df       []int32
	current  []occurrence
	slot     []int32 // by term: its place in current, plus one
}

// newSegment indexes docs. Statistics include base, so that the scores of the two are comparable.
func newSegment(docs []Document, base *Index) *segment {
	s := &segment{first: base.size, byName: make(map[string][]int32, len(docs))}
	b := &builder{words: map[string]int32{}, ids: map[string]int32{}, phrases: phrasebook{counts: map[phrase]int32{}}}
	b.learnWords(docs)
	for i, doc := range docs {
		s.names = append(s.names, doc.Name)
		s.addName(doc.Name, i)
		s.addName(bareName(doc), i)
		for _, alias := range doc.Aliases {
			s.addName(alias, i)
		}
		b.addDocument(doc)
	}
	s.average = b.averageLengths()
	if base.size > len(docs) {
		s.average = base.segments[0].average
	}
	s.postings = b.invert(s, base)
	s.stems = make(map[string]string, len(b.words))
	for word, term := range b.words {
		s.stems[word] = b.terms[term]
	}
	s.acronyms = b.phrases.acronyms(b.terms)
	s.vocabulary = newVocabulary(s.stems, s.postings)
	return s
}

func (s *segment) addName(name string, i int) {
	key, doc := strings.ToLower(name), int32(s.first+i)
	if docs := s.byName[key]; key != "" && (len(docs) == 0 || docs[len(docs)-1] != doc) {
		s.byName[key] = append(docs, doc)
	}
}

// learnWords reads the descriptions ahead, as the dictionary that splits run-together names.
func (b *builder) learnWords(docs []Document) {
	for _, doc := range docs {
		b.splitter.Split(analysis.Cut(doc.Description, MaxFieldBytes), func(word []byte, kind analysis.Kind) {
			if kind == analysis.Word && !analysis.IsStop(word) {
				b.term(word)
			}
		})
	}
}

func (b *builder) term(word []byte) int32 {
	if id, ok := b.words[string(word)]; ok {
		return id
	}
	text := string(word)
	stem := analysis.Stem(text)
	id, ok := b.ids[stem]
	if !ok {
		id = int32(len(b.terms))
		b.ids[stem] = id
		b.terms, b.df, b.slot = append(b.terms, stem), append(b.df, 0), append(b.slot, 0)
	}
	b.words[text] = id
	return id
}

func (b *builder) addDocument(doc Document) {
	var lengths [fieldCount]float32
	for field, text := range fieldTexts(doc) {
		b.phrases.interrupt()
		b.splitter.Split(analysis.Cut(text, MaxFieldBytes), func(word []byte, kind analysis.Kind) {
			if analysis.IsStop(word) {
				b.phrases.interrupt()
				return
			}
			if kind == analysis.Joined {
				b.count(b.term(word), max(field, serverField)) // its parts stand for it in a name
				return
			}
			lengths[field]++
			term := b.term(word)
			b.count(term, field)
			if kind == analysis.Word && field <= summaryField && isLatin(b.terms[term]) {
				b.phrases.add(term)
			} else {
				b.phrases.interrupt()
			}
			if field <= serverField && kind == analysis.Word {
				b.countCompound(word)
			}
		})
	}
	for _, o := range b.current {
		b.slot[o.term] = 0
		b.df[o.term]++
	}
	b.docs, b.lengths = append(b.docs, append([]occurrence(nil), b.current...)), append(b.lengths, lengths)
	b.current = b.current[:0]
}

// countCompound counts the known words at either end of a name such as "webscraper".
func (b *builder) countCompound(word []byte) {
	const shortest = 3
	for cut := len(word) - shortest; cut >= shortest; cut-- {
		head, headKnown := b.words[string(word[:cut])]
		tail, tailKnown := b.words[string(word[cut:])]
		if headKnown && tailKnown {
			b.count(head, summaryField)
			b.count(tail, summaryField)
			return
		}
	}
}

func (b *builder) count(term int32, field int) {
	if b.slot[term] == 0 {
		b.current = append(b.current, occurrence{term: term})
		b.slot[term] = int32(len(b.current))
	}
	if count := &b.current[b.slot[term]-1].count[field]; *count < math.MaxUint8 {
		*count++
	}
}

// averageLengths averages each field over the documents that have it.
func (b *builder) averageLengths() (average [fieldCount]float32) {
	for field := range average {
		sum, n := float32(1), float32(1)
		for _, lengths := range b.lengths {
			if lengths[field] > 0 {
				sum, n = sum+lengths[field], n+1
			}
		}
		average[field] = sum / n
	}
	return average
}

func (b *builder) invert(s *segment, base *Index) map[string][]posting {
	lists, rarities := make([][]posting, len(b.terms)), make([]float32, len(b.terms))
	for id, term := range b.terms {
		lists[id] = make([]posting, 0, b.df[id])
		rarities[id] = rarity(int(b.df[id])+base.frequency(term), len(b.docs)+base.size) * commonness(term)
	}
	for i, occurrences := range b.docs {
		var nameMass, summaryMass float32
		for _, o := range occurrences {
			name, summary := o.shares(rarities[o.term])
			nameMass, summaryMass = nameMass+name, summaryMass+summary*summary
		}
		var scale [fieldCount]float32
		for field, length := range b.lengths[i] {
			scale[field] = fieldWeights[field] / (1 - lengthNorm + lengthNorm*length/s.average[field])
		}
		for _, o := range occurrences {
			var tf float32
			for field, count := range o.count {
				tf += float32(count) * scale[field]
			}
			name, summary := o.shares(rarities[o.term])
			lists[o.term] = append(lists[o.term], posting{
				doc: int32(s.first + i), bm25: tf / (tf + saturation),
				name: name / (nameMass + nameSlack), summary: summary / sqrt(summaryMass+summarySlack),
			})
		}
	}
	postings := make(map[string][]posting, len(lists))
	for id, list := range lists {
		if len(list) > 0 {
			postings[b.terms[id]] = list
		}
	}
	return postings
}

// shares gives the term's weight in what the document calls itself.
func (o occurrence) shares(rarity float32) (name, summary float32) {
	if o.count[nameField] > 0 {
		name = rarity
	}
	count := float32(o.count[nameField]) + float32(o.count[serverField]) + float32(o.count[hintField]) + float32(o.count[summaryField])
	return name, rarity * sqrt(count)
}

// rarity is inverse document frequency scaled to at most 1, so that it compares between catalogs.
// A small catalog is padded, or its every word would look common.
func rarity(frequency, size int) float32 {
	n := float64(size) + catalogPadding
	return float32(math.Log((n+1)/(float64(frequency)+dfSlack)) / math.Log((n+1)/(1+dfSlack)))
}

func sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }
