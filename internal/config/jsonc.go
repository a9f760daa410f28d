package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ReadJSONC decodes the file at path into v. See [ReadText] and [DecodeJSONC].
func ReadJSONC(path string, v any) error {
	text, err := ReadText(path)
	if err != nil {
		return err
	}
	return DecodeJSONC(path, text, v)
}

// DecodeJSONC decodes JSON that may have comments and trailing commas. Errors
// start with name:line:column. Text that holds no value leaves v as it is. A
// key that an object has twice is an error, since one of the two would be lost.
func DecodeJSONC(name string, text []byte, v any) error {
	fail := func(offset int64, problem string) error {
		before := text[:min(max(int(offset), 0), len(text))]
		line := before[bytes.LastIndexByte(before, '\n')+1:]
		return fmt.Errorf("%s:%d:%d: %s", name, bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(line)+1, problem)
	}
	plain, unclosed := blankExtras(text)
	if unclosed >= 0 {
		return fail(int64(unclosed), "this comment is never closed")
	}
	if plain = bytes.TrimRight(plain, " \t\n"); len(plain) == 0 {
		return nil
	}

	err := json.Unmarshal(plain, v)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		at := max(syntax.Offset-1, 0)
		switch r, _ := utf8.DecodeRune(plain[at:]); {
		case strings.Contains(syntax.Error(), "unexpected end"):
			return fail(syntax.Offset, "the file ends too early: a closing brace, bracket or quote is missing")
		case strings.ContainsRune("'“”‘’", r):
			return fail(at, fmt.Sprintf(`found %c where JSON needs a straight double quote (")`, r))
		}
		return fail(at, syntax.Error())
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := wrong.Field
		if field == "" {
			field = "the file"
		}
		return fail(wrong.Offset-1, fmt.Sprintf("%s: expected %s, found %s", field, describeType(wrong.Type), wrong.Value))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if key, end := repeatedKey(plain); end >= 0 {
		return fail(end-1, fmt.Sprintf("the key %q appears twice in one object; merge the two", key))
	}
	return nil
}

// blankExtras overwrites comments, trailing commas and unusual spaces with plain
// spaces, so offsets stay true. unclosed is where an endless comment starts, or -1.
func blankExtras(text []byte) (plain []byte, unclosed int) {
	plain = bytes.Clone(text)
	blank := func(from, to int) int {
		for i := from; i < to; i++ {
			plain[i] = ' '
		}
		return to
	}
	comma, last := -1, byte(0)
	for i := 0; i < len(plain); {
		rest := plain[i:]
		r, size := utf8.DecodeRune(rest)
		switch {
		case unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff':
			i = blank(i, i+size)
			continue
		case bytes.HasPrefix(rest, []byte("//")):
			line, _, _ := bytes.Cut(rest, []byte("\n"))
			i = blank(i, i+len(line))
			continue
		case bytes.HasPrefix(rest, []byte("/*")):
			n := bytes.Index(rest[2:], []byte("*/"))
			if n < 0 {
				return nil, i
			}
			i = blank(i, i+n+4)
			continue
		case r == '"':
			for size < len(rest) && rest[size] != '"' {
				if rest[size] == '\\' {
					size++
				}
				size++
			}
			size++
		case (r == '}' || r == ']') && comma >= 0:
			plain[comma] = ' '
		}
		comma = -1
		if r == ',' && last != '[' && last != '{' {
			comma = i
		}
		last = rest[0]
		i += size
	}
	return plain, -1
}

// repeatedKey finds a repeated key in valid JSON, and where it ends; -1 if there is none.
func repeatedKey(plain []byte) (string, int64) {
	type scope struct {
		keys     map[string]bool // nil in an array
		hasValue bool            // the next token is a key's value
	}
	var open []scope
	dec := json.NewDecoder(bytes.NewReader(plain))
	dec.UseNumber()
	for {
		token, err := dec.Token()
		if err != nil {
			return "", -1
		}
		if n := len(open); n > 0 && open[n-1].keys != nil {
			top := &open[n-1]
			// People write comments as keys, such as "//", and repeat those freely.
			if key, ok := token.(string); ok && !top.hasValue {
				if top.keys[key] && !isCommentKey(key) {
					return key, dec.InputOffset()
				}
				top.keys[key] = true
			}
			top.hasValue = !top.hasValue
		}
		switch token {
		case json.Delim('{'):
			open = append(open, scope{keys: map[string]bool{}})
		case json.Delim('['):
			open = append(open, scope{})
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
		}
	}
}

func isCommentKey(key string) bool {
	return strings.HasPrefix(key, "//") || key == "_comment" || key == "$comment" || key == "$schema"
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Slice, reflect.Array:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	}
	return "a number"
}
