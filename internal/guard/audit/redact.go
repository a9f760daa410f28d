package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"regexp"
	"strings"
)

const (
	// MaxStringBytes is how much of one string is kept, and MaxInputBytes how much of one input.
	MaxStringBytes = 2 << 10
	MaxInputBytes  = 8 << 10

	redacted = "[redacted]"
	// overlap is read past the cut, so that a secret across it is still recognised.
	overlap = 256
	// secretWords end the names of things that are secret.
	secretWords = `password|passwd|passphrase|secret|token|api[_-]?key|(?:access|private|secret)[_-]?key|credentials?|signature`
)

var (
	secretEndings = []string{
		"password", "passwd", "passphrase", "secret", "secrets", "token", "apikey", "accesskey", "privatekey", "secretkey",
		"credential", "credentials", "authorization", "cookie",
	}
	// Each pattern runs only on text that holds one of its hints, in lower case.
	// Its first group is kept, and the rest of the match removed.
	secretShapes = []struct {
		hints   []string
		pattern *regexp.Regexp
	}{
		{[]string{"private key"}, regexp.MustCompile(`(?s)()-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|$)`)},
		{[]string{"authorization", "cookie"}, regexp.MustCompile(`(?i)((?:authorization|cookie)["']?\s*[:=]\s*["']?)[^"'\n]+`)},
		{[]string{"bearer "}, regexp.MustCompile(`(?i)(bearer )[\w.~+/=-]{8,}`)},
		{[]string{"@"}, regexp.MustCompile(`(://[^/\s:@]*:)[^/\s]+@`)},
		{[]string{"curl"}, regexp.MustCompile(`(\s(?:-u|--user)[ =]?["']?[^\s:]+:)[^\s"']+`)},
		{
			[]string{"passw", "passphrase", "secret", "token", "key", "credential", "signature"},
			regexp.MustCompile(`(?i)((?:` + secretWords + `)["']?\s*[:=]\s*|--[\w-]*(?:` + secretWords + `)\s+)(?:"[^"]*"?|'[^']*'?|[^\s"'&;,]+)`),
		},
		{
			[]string{"sk-", "sk_", "ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xox", "akia", "asia", "aiza", "eyj", "hf_", "npm_"},
			regexp.MustCompile(`()\b(?:(?:sk[-_]|gh[posu]_|github_pat_|glpat-|xox[a-z]-|AIza)[\w-]{16,}|(?:hf|npm)_[A-Za-z0-9]{30,}|A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{8,}\.[\w.-]{8,})`),
		},
	}
)

// Redact removes the secrets that it recognises from text, and shortens it.
func Redact(text string) string {
	head := text[:min(len(text), MaxStringBytes+overlap)]
	cut := len(head) < len(text)
	lower := strings.ToLower(head)
	for _, shape := range secretShapes {
		for _, hint := range shape.hints {
			if strings.Contains(lower, hint) {
				head = shape.pattern.ReplaceAllString(head, "${1}"+redacted)
				break
			}
		}
	}
	if cut {
		return fmt.Sprintf("%s... (%d bytes)", strings.ToValidUTF8(head[:max(min(len(head)-overlap, MaxStringBytes), 0)], ""), len(text))
	}
	return head
}

func shorten(text string) string { return text[:min(len(text), MaxStringBytes)] }

// Secrets yields each secret that [Redact] would remove from text, with the words that lead up to it.
func Secrets(text string) iter.Seq2[string, string] {
	return func(yield func(lead, secret string) bool) {
		for _, shape := range secretShapes {
			for _, match := range shape.pattern.FindAllStringSubmatch(text, -1) {
				if !yield(match[1], strings.Trim(strings.TrimSuffix(match[0][len(match[1]):], "@"), `"'`)) {
					return
				}
			}
		}
	}
}

// RedactJSON is [Redact] for every string in a JSON value, and also removes the
// values of keys that are named like secrets. What is not JSON, or is still too
// long, becomes one string.
func RedactJSON(input json.RawMessage) json.RawMessage {
	if len(input) == 0 {
		return nil
	}
	if !json.Valid(input) {
		return quote(Redact(string(input)))
	}
	out := make([]byte, 0, min(len(input), MaxInputBytes))
	for rest := []byte(input); len(out) <= MaxInputBytes; {
		start := bytes.IndexByte(rest, '"')
		if start < 0 {
			if out = append(out, rest[:min(len(rest), MaxInputBytes+1)]...); len(out) > MaxInputBytes {
				break
			}
			return out
		}
		end := start + stringLength(rest[start:])
		out = append(out, rest[:min(start, MaxInputBytes+1)]...)
		literal, text := rest[start:end], unquote(rest[start:end])
		if clean := Redact(text); clean != text {
			literal = quote(clean)
		}
		out, rest = append(out, literal...), bytes.TrimLeft(rest[end:], " \t\r\n")
		if value, isKey := bytes.CutPrefix(rest, []byte(":")); isKey && namesSecret(text) {
			dec := json.NewDecoder(bytes.NewReader(value))
			_ = dec.Decode(new(json.RawMessage)) // the input is valid
			out, rest = append(out, `:"`+redacted+`"`...), value[dec.InputOffset():]
		}
	}
	return quote(fmt.Sprintf("%s... (%d bytes)", out[:MaxInputBytes], len(input)))
}

// stringLength measures the literal at the start of valid JSON.
func stringLength(text []byte) int {
	for i := 1; ; i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
}

func unquote(literal []byte) (text string) {
	if bytes.IndexByte(literal, '\\') < 0 {
		return string(literal[1 : len(literal)-1])
	}
	_ = json.Unmarshal(literal, &text) // the input is valid
	return text
}

func quote(text string) []byte {
	literal, _ := json.Marshal(text) // a string always has a JSON form
	return literal
}

func namesSecret(key string) bool {
	key = strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return r
	}, strings.ToLower(key))
	for _, ending := range secretEndings {
		if strings.HasSuffix(key, ending) {
			return true
		}
	}
	return false
}
