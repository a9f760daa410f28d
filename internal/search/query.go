package search

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/toolyard/toolyard/internal/search/analysis"
)

// A queryTerm is a term to look up, with how far the query means it.
type queryTerm struct {
	text   string
	source string // the query's own term, when this one only resembles it
	weight float32
	rarity float32 // in the catalog; 0 if it is not there
	common float32 // see commonness
}

// clip keeps the head and the tail of a long text, where the request in a pasted document usually is.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	tail := len(text) - limit/4
	for tail < len(text) && !utf8.RuneStart(text[tail]) {
		tail++
	}
	return analysis.Cut(text, limit-limit/4-1) + "\n" + text[tail:]
}

// parse reads text into terms. With syntax, +word is required.
func (r *ranking) parse(text string, syntax bool) {
	for field := range strings.FieldsSeq(text) {
		if syntax && len(field) > 1 && field[0] == '+' {
			r.require(field[1:])
		}
		weight := float32(1)
		if meaning := literalMeaning(field); meaning != "" {
			r.addText(meaning, meaningWeight)
			weight = literalWeight
		}
		r.addText(field, weight)
		r.addAcronym(field)
	}
	for i := range r.terms { // the terms appended meanwhile are not visited
		r.addRelatives(r.terms[i])
	}
}

// literalMeaning says in words what an address or a path is. Its own words are mostly data.
func literalMeaning(field string) string {
	if !strings.ContainsAny(field, `./\`) || strings.ContainsFunc(field, analysis.IsUnspaced) { // then field may be a whole sentence
		return ""
	}
	field = strings.TrimRight(strings.TrimLeft(field, "\"'`(<["), "\"'`)>].,;:!?")
	dot := strings.LastIndexByte(field, '.')
	switch {
	case strings.Contains(field, "://") || strings.HasPrefix(field, "www."):
		return "url"
	case strings.IndexByte(field, '@') > 0 && dot > strings.IndexByte(field, '@'):
		return "email"
	case dot > 0 && fileMeaning(field[dot+1:]) != "":
		return fileMeaning(field[dot+1:])
	case strings.HasPrefix(field, "/") && len(field) > 1 || strings.HasPrefix(field, "~/") || strings.HasPrefix(field, "./") || strings.Contains(field, `:\`):
		return "file path directory"
	}
	return ""
}

func fileMeaning(extension string) string {
	switch extension {
	case "doc", "docx":
		return "word document"
	case "xls", "xlsx":
		return "excel sheet"
	case "ppt", "pptx":
		return "powerpoint presentation"
	case "png", "jpg", "jpeg", "gif", "svg", "webp":
		return "image"
	case "mp3", "wav", "flac", "ogg":
		return "audio"
	case "mp4", "mov", "mkv", "webm":
		return "video"
	case "ipynb":
		return "jupyter notebook"
	case "pdf":
		return "pdf file"
	case "csv":
		return "csv file"
	case "md":
		return "markdown file"
	case "txt", "log", "json", "yaml", "yml", "toml", "xml", "html", "zip", "go", "py", "ts", "rs", "sh":
		return "file"
	}
	return ""
}

func (r *ranking) addText(text string, weight float32) {
	r.splitter.Split(text, func(word []byte, kind analysis.Kind) {
		if analysis.IsStop(word) {
			r.previous = r.previous[:0]
			return
		}
		term := r.index.stem(word)
		for _, synonym := range analysis.Synonyms(term) {
			r.addTerm(synonym, term, weight*synonymWeight)
		}
		frequency := r.index.frequency(term)
		if kind == analysis.Joined && frequency == 0 {
			return
		}
		r.addTerm(term, "", weight*kindWeights[kind])
		if kind != analysis.Word {
			return
		}
		if frequency == 0 && len(word) >= shortestTypo {
			r.addCorrection(string(word), term, weight)
		}
		r.addJoined(word, term, weight)
	})
}

// addJoined adds "website" for "web site", if the catalog writes it so.
func (r *ranking) addJoined(word []byte, term string, weight float32) {
	if len(r.previous) > 0 {
		r.previous = append(r.previous, word...)
		if joined, ok := r.index.knownStem(r.previous); ok {
			r.addTerm(joined, term, weight*joinedWeight)
		}
	}
	r.previous = append(r.previous[:0], word...)
}

// addCorrection adds the commonest known word that is one slip from an unknown one.
func (r *ranking) addCorrection(word, term string, weight float32) {
	best, bestFrequency := "", 0
	for _, s := range r.index.segments {
		s.corrections(word, func(known string) {
			if frequency := r.index.frequency(s.stems[known]); frequency > bestFrequency {
				best, bestFrequency = s.stems[known], frequency
			}
		})
	}
	if best != "" {
		r.addTerm(best, term, weight*typoWeight)
	}
}

func (r *ranking) addRelatives(term queryTerm) {
	if term.source != "" || !isLatin(term.text) {
		return
	}
	for _, s := range r.index.segments {
		relatives := s.relatives[term.text]
		if relatives == nil && s.postings[term.text] == nil {
			relatives = s.appendRelatives(make([]string, 0, maxRelatives), term.text)
		}
		for _, relative := range relatives {
			r.addTerm(relative, term.text, min(term.weight, 1)*relativeWeight)
		}
	}
}

func (r *ranking) addTerm(text, source string, weight float32) {
	if at, ok := r.termAt[text]; ok {
		switch t := &r.terms[at]; {
		case source == "" && t.source == "":
			t.weight = min(max(t.weight, weight)+repeatWeight*min(t.weight, weight), maxTermWeight)
		case source == "":
			t.weight, t.source = max(t.weight, weight), ""
		}
		return
	}
	frequency := r.index.frequency(text)
	if frequency == 0 && source != "" {
		return
	}
	term := queryTerm{text: text, source: source, weight: weight, common: commonness(text)}
	if frequency > 0 {
		term.rarity = rarity(frequency, r.index.size)
	}
	r.termAt[text] = len(r.terms)
	r.terms = append(r.terms, term)
}

// require records the terms of a +word.
func (r *ranking) require(text string) {
	r.splitter.Split(text, func(word []byte, kind analysis.Kind) {
		if kind == analysis.Joined || analysis.IsStop(word) {
			return
		}
		if term := r.index.stem(word); !slices.Contains(r.required, term) {
			r.required = append(r.required, term)
		}
	})
}
