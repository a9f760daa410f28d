package config

import (
	"strconv"
	"strings"
	"testing"
)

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
