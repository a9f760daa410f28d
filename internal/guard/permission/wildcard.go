package permission

import "strings"

// wildcard is a pattern in which * is any run of characters, held as the
// literal pieces between the stars.
type wildcard []string

// parseWildcard reads \* as a plain star.
func parseWildcard(pattern string) wildcard {
	pieces := wildcard{""}
	for i, chunk := range strings.Split(pattern, "*") {
		last := &pieces[len(pieces)-1]
		if before, escaped := strings.CutSuffix(*last, `\`); escaped {
			*last = before + "*" + chunk
		} else if i == 0 {
			*last = chunk
		} else {
			pieces = append(pieces, chunk)
		}
	}
	return pieces
}

func (w wildcard) match(text string) bool {
	if len(w) == 1 {
		return text == w[0]
	}
	rest, ok := strings.CutPrefix(text, w[0])
	for i := 1; ok && i < len(w)-1; i++ {
		_, rest, ok = strings.Cut(rest, w[i])
	}
	return ok && strings.HasSuffix(rest, w[len(w)-1])
}

// MatchWildcard matches text against a pattern in which * is any text, as rules do.
func MatchWildcard(pattern, text string) bool { return parseWildcard(pattern).match(text) }

// phrase matches words, as of a command. A final " *" or ":*" also matches no
// further words at all.
type phrase struct {
	full, bare wildcard
	// runOn is a second reading of a final ":*", in which the last word goes on.
	runOn wildcard
	// gapped is a second reading of an earlier ":*", as any further words.
	gapped *phrase
}

func parsePhrase(pattern string) phrase {
	var gapped *phrase
	if strings.Contains(pattern, ":* ") {
		gapped = new(parsePhrase(strings.ReplaceAll(pattern, ":* ", "* ")))
	}
	var runOn wildcard
	if head, ok := strings.CutSuffix(pattern, ":*"); ok {
		if runOn = parseWildcard(pattern); strings.HasSuffix(head, "=") || strings.HasSuffix(head, "@") {
			runOn = parseWildcard(head + "*")
		}
		pattern = strings.TrimRight(head, " ") + " *"
	}
	p := phrase{full: parseWildcard(pattern), runOn: runOn, gapped: gapped}
	if head, ok := strings.CutSuffix(pattern, " *"); ok {
		p.bare = parseWildcard(head)
	}
	return p
}

func (p phrase) match(text string) bool {
	return p.full.match(text) || p.bare != nil && p.bare.match(text)
}

// matchWidely is for deny and ask rules: "npm run db:*" also stops db:drop, "dd if=:*" stops dd if=x,
// and "git push:* --force" stops git push origin --force.
func (p phrase) matchWidely(text string) bool {
	return p.match(text) || p.runOn != nil && p.runOn.match(text) || p.gapped != nil && p.gapped.matchWidely(text)
}

func (p phrase) exact() bool { return len(p.full) == 1 }

// matchHost compares label by label. A leading "*." stands for one or more labels.
func matchHost(pattern, host string) bool {
	if pattern == "*" {
		return true
	}
	want, got := strings.Split(pattern, "."), strings.Split(host, ".")
	if want[0] == "*" && len(got) > len(want) {
		got = got[len(got)-len(want):]
	}
	if len(want) != len(got) {
		return false
	}
	for i := range want {
		if !parseWildcard(want[i]).match(got[i]) {
			return false
		}
	}
	return true
}
