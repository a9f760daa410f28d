package search

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// selected answers select:A,B. A name that fits several documents equally is left out.
func (x *Index) selected(list string, q Query) []Hit {
	var hits []Hit
	for name := range strings.SplitSeq(list, ",") {
		name = strings.Trim(name, " \t\r\n\"'`")
		if name == "" || q.Limit > 0 && len(hits) == q.Limit {
			continue
		}
		docs := x.appendNamed(nil, name, q.Allow)
		if exact := slices.IndexFunc(docs, func(doc int32) bool { return x.name(int(doc)) == name }); exact >= 0 {
			docs = docs[exact : exact+1]
		}
		if len(docs) == 0 {
			docs = x.withSuffix(name, q.Allow)
		}
		if len(docs) != 1 {
			continue
		}
		if hit := (Hit{Doc: int(docs[0]), Score: 1}); !slices.Contains(hits, hit) {
			hits = append(hits, hit)
		}
	}
	return hits
}

// appendNamed adds the allowed documents that have name as a name or alias, in any case.
func (x *Index) appendNamed(docs []int32, name string, allow func(int) bool) []int32 {
	key := strings.ToLower(name)
	for _, s := range x.segments {
		for _, doc := range s.byName[key] {
			if (allow == nil || allow(int(doc))) && !slices.Contains(docs, doc) {
				docs = append(docs, doc)
			}
		}
	}
	return docs
}

// withSuffix returns up to two allowed documents whose names end in suffix.
func (x *Index) withSuffix(suffix string, allow func(int) bool) []int32 {
	var docs []int32
	for _, s := range x.segments {
		for i, name := range s.names {
			if len(name) > len(suffix) && strings.EqualFold(name[len(name)-len(suffix):], suffix) && (allow == nil || allow(s.first+i)) {
				if docs = append(docs, int32(s.first+i)); len(docs) == 2 {
					return docs
				}
			}
		}
	}
	return docs
}

// findNames notes the documents that the text names. Some tools are called
// "search" or "time", so a plain word names one only when it is quoted as code
// or, in a search, is the whole query. Otherwise it is a mention.
func (r *ranking) findNames(text string, syntax bool) {
	if whole := strings.Trim(text, " \t\r\n\"'"); syntax && len(whole) <= 256 {
		r.named = r.index.appendNamed(r.named, whole, r.allow)
	}
	separates := func(c rune) bool {
		return c >= utf8.RuneSelf || !unicode.IsLetter(c) && !unicode.IsDigit(c) && c != '_' && c != '-' && c != '.' && c != '`'
	}
	for field := range strings.FieldsSeq(text) {
		if literalMeaning(field) != "" {
			continue
		}
		for word := range strings.FieldsFuncSeq(field, separates) {
			name := strings.Trim(word, "`.-")
			switch {
			case name == "":
			case word[0] == '`' || strings.ContainsAny(name, "_-.") || isMixedCase(name):
				r.named = r.index.appendNamed(r.named, name, r.allow)
			case syntax:
				var buf [8]int32
				for _, doc := range r.index.appendNamed(buf[:0], name, r.allow) {
					if strings.EqualFold(r.index.name(int(doc)), name) && !slices.Contains(r.mentioned, doc) {
						r.mentioned = append(r.mentioned, doc)
					}
				}
			}
		}
	}
}

func isMixedCase(word string) bool {
	return strings.ContainsFunc(word[1:], unicode.IsUpper) && strings.ContainsFunc(word, unicode.IsLower)
}
