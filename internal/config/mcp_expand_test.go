package config

import (
	"strconv"
	"strings"
	"testing"
)

func FuzzExpand(f *testing.F) {
	f.Add("Bearer ${A:-${env:B}} $C ${input:a-b}", "${B}")
	f.Add("${:-} ${${}} $$A ${/}", "$A")
	f.Fuzz(func(t *testing.T, text, value string) {
		x := &expander{MCPVariables: MCPVariables{Lookup: func(name string) (string, bool) { return value, name == "A" }}}
		if got := x.text(text); !strings.Contains(text, "$") && (got != text || x.err() != nil) {
			t.Errorf("%q has no placeholder, and gave %q, %v", text, got, x.err())
		}
		// A value is data, whatever it looks like.
		if got := x.text("<${A}|${env:A}|$A>"); got != "<"+value+"|"+value+"|"+value+">" {
			t.Errorf("the value %q gave %q", value, got)
		}
	})
}

func FuzzEnvValue(f *testing.F) {
	f.Add(`a "b" #c\n`)
	f.Add(`'`)
	f.Fuzz(func(t *testing.T, value string) {
		envValue(value)
		if got := envValue(strconv.Quote(value) + " # why"); got != value {
			t.Errorf("in double quotes, %q gave %q", value, got)
		}
		if got := envValue("'" + value + "'"); got != value && !strings.Contains(value, "'") {
			t.Errorf("in single quotes, %q gave %q", value, got)
		}
	})
}
