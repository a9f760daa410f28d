package config_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/toolyard/toolyard/internal/config"
)

func settingsFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "settings.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSettingsLoadHoweverTheyWereSaved(t *testing.T) {
	const text = "// ours\r\n{ /* a, ] */ \"permissions\": {\r\n\"deny\": [\"Read(//café/*.md)\", \"Bash(echo \\\",]\\\" /* *)\", // why\r\n],},\r\n}"
	want := []string{"Read(//café/*.md)", `Bash(echo ",]" /* *)`}
	for name, enc := range map[string]encoding.Encoding{
		"UTF-8": unicode.UTF8, "UTF-8 with a mark": unicode.UTF8BOM,
		"UTF-16LE": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		saved, _ := enc.NewEncoder().String(text)
		s, warnings, err := config.LoadSettings(settingsFile(t, saved))
		if err != nil || warnings != nil || !slices.Equal(s.Permissions.Deny, want) {
			t.Errorf("%s: %q, %q, %v", name, s.Permissions.Deny, warnings, err)
		}
	}
}

func TestBrokenSettingsSayWhere(t *testing.T) {
	for text, want := range map[string]string{
		"{\n \"permissions\": {\n  \"deny\": []\n}":          "settings.json:4:2: the file ends too early",
		"{\n \"permissions\": {\"deny\": [\"a\" \"b\"]}}":    "settings.json:2:31: ",
		"{\n \"permissions\": {\"deny\": \"Bash\"}}":         "permissions.deny: expected a list, found string",
		"{\"permissions\": {\"deny\": [],\n\"deny\": []}}":   `settings.json:2:6: the key "deny" appears twice`,
		"{\"permissions\": {\"deny\": [],\n\"Deny\": []}}":   "are the same setting",
		"{\n/* \"permissions\": {}}":                         "settings.json:2:1: the file ends too early",
		"{“permissions”: {}}":                                "straight double quote",
		`{"deniedMcpServers": [{"name": "a"}]}`:              "serverName",
		`{"skillOverrides": {"a": "hidden"}}`:                "skillOverrides.a",
		"[]":                                                 "expected an object",
		"{}" + strings.Repeat(" ", config.MaxTextBytes):      "larger than the limit",
		"{\"a\":" + strings.Repeat("[", 100_000) + "1]\n\n}": "opening brackets",
	} {
		if _, _, err := config.LoadSettings(settingsFile(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: %v, want %q", text, err, want)
		}
	}
}

func TestSettingsAddUpAndWarn(t *testing.T) {
	first := settingsFile(t, `{"$schema": "x", "model": "m", "sandbox": {"enabled": true, "network": {"mystery": 1}},
		"permissions": {"deny": ["A"], "defaultMode": "auto"},
		"hooks": {"Stop": [], "PreToolUse": [{"hooks": [{"type": "prompt"}, {"type": "command", "command": "a", "mystery": "x"}]}]}}`)
	second := settingsFile(t, `{"sandbox": {"enabled": false}, "permissions": {"deny": ["B"]},
		"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "b"}]}]}}`)
	s, warnings, err := config.LoadSettings(first, second)
	if err != nil {
		t.Fatal(err)
	}
	if groups := s.Hooks["PreToolUse"]; len(s.Hooks) != 1 || len(groups) != 2 || groups[0].Hooks[0].Command != "a" ||
		!slices.Equal(s.Permissions.Deny, []string{"A", "B"}) || s.Permissions.DefaultMode != "default" || *s.Sandbox.Enabled {
		t.Errorf("settings = %+v", s)
	}
	names := []string{`"model"`, `"sandbox.network.mystery"`, `"auto"`, `"hooks.Stop"`, `"prompt"`, `"hooks.PreToolUse[0].hooks[1].mystery"`}
	for _, name := range names {
		if len(warnings) != len(names) || !strings.Contains(strings.Join(warnings, "\n"), name) {
			t.Errorf("warnings %q should name %s", warnings, name)
		}
	}
	if s, _, _ := config.LoadSettings(second, settingsFile(t, `{"disableAllHooks": true}`)); len(s.Hooks) != 0 {
		t.Error("disableAllHooks left hooks on")
	}
}

func FuzzDecodeJSONC(f *testing.F) {
	for _, seed := range []string{`{"a": [1, "//", {"b": "\\"}]}`, "/* */ [1,] //", `"\`, "[,]", "\xff\xfe{\x00}\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var got, want any
		err := config.DecodeJSONC("f", text, &got)
		if json.Unmarshal(text, &want) != nil || err != nil && strings.Contains(err.Error(), "appears twice") {
			return
		}
		a, _ := json.Marshal(got)
		if b, _ := json.Marshal(want); err != nil || string(a) != string(b) {
			t.Errorf("plain JSON %q was read as %s, %v", text, a, err)
		}
	})
}

func TestSettingsChooseMCPServers(t *testing.T) {
	for text, want := range map[string]string{
		`{}`:                        "a b c api ",
		`{"allowedMcpServers": []}`: "api ",
		`{"deniedMcpServers": [{"serverName": "a"}, {"serverUrl": "https://*.example.com/*"}]}`:              "b api ",
		`{"allowedMcpServers": [{"serverName": "a"}, {"serverName": "c"}, {"serverCommand": ["run", "b"]}]}`: "b c api ",
		`{"allowedMcpServers": [{"serverUrl": "https://*.example.org/*"}]}`:                                  "api ",
	} {
		sources := []config.Source{
			{Name: "a", Endpoint: config.Endpoint{Transport: config.MCPStdio, Command: "run"}},
			{Name: "b", Endpoint: config.Endpoint{Transport: config.MCPStdio, Command: "run", Args: []string{"b"}}},
			{Name: "c", Endpoint: config.Endpoint{Transport: config.MCPHTTP, URL: "https://MCP.example.com/x.example.org/"}},
			{Name: "api", Endpoint: config.Endpoint{Transport: config.OpenAPI}},
		}
		s, warnings, err := config.LoadSettings(settingsFile(t, text))
		s.DisableServers(sources)
		running := ""
		for _, source := range sources {
			if !source.Disabled {
				running += source.Name + " "
			}
		}
		if running != want || warnings != nil || err != nil {
			t.Errorf("%s: %q run (%q, %v), want %q", text, running, warnings, err, want)
		}
	}
}

func TestAMatcherThatTestsInputIsNamed(t *testing.T) {
	for matcher, want := range map[string]int{
		"Bash(git commit*)": 1, "Write(*.py)": 1, "Bash:rm": 1, `tool == 'Bash'`: 1, "Edit|Write": 0, "Bash(Output)?": 0, "(Edit|Write)": 0, "mcp__.*": 0,
	} {
		_, warnings, err := config.ParseHooks([]byte(`{"PreToolUse": [{"matcher": "` + matcher + `", "hooks": []}]}`))
		if len(warnings) != want || err != nil {
			t.Errorf("%s: %q, %v", matcher, warnings, err)
		}
	}
}
