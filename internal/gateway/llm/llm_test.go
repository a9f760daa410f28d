package llm

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestErrorsAreClassified(t *testing.T) {
	for _, c := range []struct {
		status        int
		body, message string
		class         Class
	}{
		{529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, "Overloaded", Transient},
		{429, `{"error":{"message":"Too many tokens; prompt is too long for this minute"}}`, "Too many", Transient},
		{400, `{"error":{"message":"the request exceeds the available context size","type":"exceed_context_size_error"}}`, "exceeds", Overflow},
		{400, `{"object":"error","message":"This model's maximum context length is 4096 tokens"}`, "maximum", Overflow},
		{413, ``, "Too Large", Overflow},
		{404, `{"error":"model 'x' not found"}`, "not found", Permanent},
		{502, "<html>\nBad gateway</html>", "Bad gateway", Transient},
		{0, `{"error":{"type":"invalid_request_error","message":"no"}}`, "no", Permanent},
	} {
		if got := ParseError(c.status, c.body); got.Class != c.class || !strings.Contains(got.Message, c.message) {
			t.Errorf("ParseError(%d, %s) = %s: %v", c.status, c.body, got.Class, got)
		}
	}
}

func FuzzParseError(f *testing.F) {
	f.Add(400, `{"error":{"message":"x"}}`)
	f.Add(0, "\xff{")
	f.Fuzz(func(t *testing.T, status int, body string) {
		if message := ParseError(status, body).Message; !utf8.ValidString(message) || utf8.RuneCountInString(message) > maxErrorChars {
			t.Errorf("message %q", message)
		}
	})
}

func FuzzObjectSchema(f *testing.F) {
	for _, seed := range []string{``, `true`, `null`, `{"type":"object"}`, `{"properties":null,"oneOf":[{"properties":{"a":{}}},true]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, schema string) {
		var root map[string]json.RawMessage
		fixed := ObjectSchema(schema)
		if json.Unmarshal([]byte(fixed), &root) != nil || string(root["type"]) != `"object"` || root["properties"] == nil || root["oneOf"] != nil {
			t.Errorf("ObjectSchema(%q) = %q", schema, fixed)
		}
	})
}
