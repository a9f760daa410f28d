package search

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/toolyard/toolyard/internal/search/analysis"
	"github.com/toolyard/toolyard/internal/search/matrix"
)

// shortlist is the number of candidates that compete for the probability of being right.
const shortlist = 20

// A candidate is a document near the top.
type candidate struct {
	doc    int32
	score  float32 // log-odds against the other documents
	chance float64
	named  bool
}

// A ranking is the working memory of one query. It is pooled, so that a search allocates little but its result.
type ranking struct {
	index *Index
	allow func(int) bool
	limit int

	splitter         analysis.Splitter
	terms            []queryTerm
	termAt           map[string]int
	previous         []byte // the last word
	required         []string
	named, mentioned []int32

	mass, known float32   // the weight of the query's own terms: of all, and of those in the catalog
	scale       float32   // falls with the query's length, since a long query matches much by accident
	lexical     []float32 // by document
	similarity  []float32 // by document; empty when ranking is lexical only
	mean        float32   // of similarity
	chatter     float32   // the similarity to small talk
	resemblance []float32 // to the best, by document
	model       *model    // nil when ranking is lexical only
	vector      matrix.Input
	best        []candidate
}

func (x *Index) rank(ctx context.Context, q Query, syntax bool) *ranking {
	r, _ := x.engine.rankings.Get().(*ranking)
	if r == nil {
		r = &ranking{termAt: map[string]int{}}
	}
	r.index, r.allow, r.limit = x, q.Allow, min(q.Limit, MaxLimit)
	if r.limit <= 0 {
		r.limit = DefaultLimit
	}
	text := clip(q.Text, MaxQueryBytes)
	r.parse(text, syntax)
	r.findNames(text, syntax)
	r.matchTerms()
	if len(r.terms) > 0 {
		r.matchMeaning(ctx, text)
	}
	r.pickBest()
	if r.model != nil && len(r.best) > 0 {
		r.feedBack()
		r.pickBest()
	}
	r.calibrate()
	r.placeNamed()
	return r
}

func (r *ranking) release() {
	pool := &r.index.engine.rankings
	clear(r.termAt)
	*r = ranking{
		splitter: r.splitter, vector: r.vector, resemblance: r.resemblance[:0], termAt: r.termAt, terms: r.terms[:0], previous: r.previous[:0], required: r.required[:0],
		named: r.named[:0], mentioned: r.mentioned[:0], lexical: r.lexical[:0], similarity: r.similarity[:0], best: r.best[:0],
	}
	pool.Put(r)
}

// matchTerms fills r.lexical.
func (r *ranking) matchTerms() {
	r.lexical = slices.Grow(r.lexical, r.index.size)[:r.index.size]
	clear(r.lexical)
	for _, t := range r.terms {
		if t.source == "" {
			weight := t.weight * t.common
			r.mass += weight
			r.known += weight * t.rarity
		}
	}
	r.scale = float32(math.Pow(float64(r.known+lengthSlack), -lengthPower))
	for _, t := range r.terms {
		w, scores := r.weigh(t), r.lexical
		for _, s := range r.index.segments {
			for _, p := range s.postings[t.text] {
				scores[p.doc] += w.of(p)
			}
		}
	}
}

// termWeights turn a term's postings into scores.
type termWeights struct{ bm25, name, summary float32 }

func (w termWeights) of(p posting) float32 {
	return w.bm25*p.bm25 + w.name*p.name + w.summary*p.summary
}

func (r *ranking) weigh(t queryTerm) termWeights {
	weight := t.weight * r.scale
	rare := weight * t.rarity * t.common
	return termWeights{bm25: bm25Weight * rare, name: nameWeight * weight, summary: summaryWeight * rare}
}

func (r *ranking) score(doc int32) float32 {
	if len(r.similarity) == 0 {
		return r.lexical[doc]
	}
	return r.lexical[doc]*r.lexicalFactor(doc) + r.meaningPoints(doc)
}

// lexicalFactor is how much of its lexical points a document keeps. Beside a model, a weak match is mostly noise.
func (r *ranking) lexicalFactor(doc int32) float32 {
	if len(r.similarity) == 0 {
		return 1
	}
	return lexicalShare * sqrt(sqrt(r.lexical[doc]/strongMatch))
}

func (r *ranking) meaningPoints(doc int32) float32 {
	return similarityWeight * (r.similarity[doc] - r.mean)
}

// pickBest fills r.best with the highest scores that the caller allows.
func (r *ranking) pickBest() {
	r.best = r.best[:0]
	size, floor, fused := max(shortlist, r.limit), float32(0), len(r.similarity) > 0
	if !fused && size == shortlist && r.allow == nil && len(r.required) == 0 {
		floor = shortlistFloor(r.lexical)
	}
	for i, score := range r.lexical {
		doc := int32(i)
		if fused {
			score = r.score(doc)
		}
		if score <= floor || !r.eligible(doc) {
			continue
		}
		if len(r.best) < size {
			r.best = append(r.best, candidate{})
		}
		at := len(r.best) - 1
		for ; at > 0 && r.best[at-1].score < score; at-- {
			r.best[at] = r.best[at-1]
		}
		r.best[at] = candidate{doc: doc, score: score}
		if len(r.best) == size {
			floor = r.best[size-1].score
		}
	}
}

// shortlistFloor returns a score that a full shortlist is sure to beat, which spares
// most insertions. It deals the scores into lanes and ranks the lanes' best.
func shortlistFloor(scores []float32) float32 {
	var lanes [2 * shortlist]int32
	for ; len(scores) >= len(lanes); scores = scores[len(lanes):] {
		for i, score := range scores[:len(lanes)] {
			// The bits of positive floats sort as integers do, and need no branch.
			lanes[i] = max(lanes[i], int32(math.Float32bits(score)))
		}
	}
	slices.Sort(lanes[:])
	return math.Float32frombits(uint32(max(lanes[len(lanes)-shortlist]-1, 0)))
}

func (r *ranking) eligible(doc int32) bool {
	if r.allow != nil && !r.allow(int(doc)) {
		return false
	}
	for _, term := range r.required {
		if r.index.posting(term, doc).bm25 == 0 {
			return false
		}
	}
	return true
}

// placeNamed puts named documents first, and keeps a place within the limit for mentioned ones.
func (r *ranking) placeNamed() {
	find := func(doc int32) int {
		if at := slices.IndexFunc(r.best, func(c candidate) bool { return c.doc == doc }); at >= 0 {
			return at
		}
		r.best = append(r.best, candidate{doc: doc, score: r.score(doc)})
		return len(r.best) - 1
	}
	for _, doc := range r.named {
		c := &r.best[find(doc)]
		c.named, c.chance = true, max(c.chance, namedChance)
	}
	if len(r.named) > 0 {
		slices.SortStableFunc(r.best, func(a, b candidate) int {
			if a.named != b.named {
				if a.named {
					return -1
				}
				return 1
			}
			return cmp.Compare(b.score, a.score)
		})
	}
	last := r.limit - 1
	for _, doc := range r.mentioned {
		if !r.eligible(doc) {
			continue
		}
		at := find(doc)
		for at > last && last > 0 && slices.Contains(r.mentioned, r.best[last].doc) {
			last--
		}
		if at >= r.limit && last > 0 && !r.best[last].named {
			r.best[at], r.best[last] = r.best[last], r.best[at]
		}
	}
	for i := 1; i < len(r.best); i++ {
		r.best[i].chance = min(r.best[i].chance, r.best[i-1].chance)
	}
}

func (r *ranking) hits() []Hit {
	if len(r.best) == 0 {
		return nil
	}
	hits := make([]Hit, min(r.limit, len(r.best)))
	for i := range hits {
		hits[i] = Hit{Doc: int(r.best[i].doc), Score: r.best[i].chance}
	}
	return hits
}
