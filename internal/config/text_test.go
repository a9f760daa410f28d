package config

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

func TestStrayBytesLeaveTheRestOfATextAlone(t *testing.T) {
	for raw, want := range map[string]string{
		"// d\xe9j\xe0 vu\nRead(./données/**)": "// déjà vu\nRead(./données/**)",
		"连接失败"[:11]:                            "连接失\ufffd",
		"连接失败"[1:]:                             "\ufffd接失败",
		"\x93caf\xe9":                          "“café",
		"\ufffd \xe9.":                         "\ufffd é.",
	} {
		if got, err := CleanText([]byte(raw)); string(got) != want || err != nil {
			t.Errorf("%q became %q (%v), want %q", raw, got, err, want)
		}
	}
}

func FuzzCleanText(f *testing.F) {
	for _, seed := range []string{"a\r\nb\r", "\xff\xfe{\x00", "caf\xe9", "\xef\xbb\xbf\xff", "\x00\x00\xfe\xff\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		text, err := CleanText(raw)
		if err != nil {
			return
		}
		if !utf8.Valid(text) || bytes.ContainsAny(text, "\r\x00") {
			t.Fatalf("%q became %q", raw, text)
		}
		// As Windows would save it.
		var wide []byte
		for _, unit := range utf16.Encode([]rune("\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n"))) {
			wide = append(wide, byte(unit), byte(unit>>8))
		}
		if again, err := CleanText(wide); err != nil || !bytes.Equal(again, text) {
			t.Errorf("%q in UTF-16 became %q (%v)", text, again, err)
		}
	})
}

// A file that loads must not lose a deny rule, and one that does not must be named.
func FuzzSettings(f *testing.F) {
	f.Add(`"permissions": {"deny": ["a"],}, // x`)
	f.Add(`"hooks": {"Stop": [{}], "PreToolUse": [{"hooks": [{"type": "prompt", "x": 1}]}]}, "sandbox": {"limits": {"processes": 1}}`)
	f.Add(`"Permissions": null`)
	f.Fuzz(func(t *testing.T, more string) {
		s, _, err := parseSettings("f.json", []byte(`{"permissions": {"deny": ["Bash"]}, `+more+"\n}"))
		if err == nil && !slices.Contains(s.Permissions.Deny, "Bash") || err != nil && !strings.HasPrefix(err.Error(), "f.json") {
			t.Errorf("%q gave %+v, %v", more, s.Permissions, err)
		}
	})
}
