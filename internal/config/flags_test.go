package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"github.com/toolyard/toolyard/internal/config"
)

type sampleCommand struct {
	Config      string `type:"path"`
	Mode        string `default:"unset"`
	Shared      bool
	Grace       time.Duration
	Settings    []string `type:"path"`
	SearchModel string
	tools       []config.ToolOverride
}

func (c *sampleCommand) BeforeResolve(ctx *kong.Context) error {
	return config.ResolveFromFile(ctx, map[string]config.Section{"tools": config.ToolOverrides(&c.tools)}, nil)
}

func parseWithFile(t testing.TB, yaml string, args ...string) (*sampleCommand, error) {
	path := filepath.Join(t.TempDir(), "c.yaml")
	if err := os.WriteFile(path, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SAMPLE_CONFIG", path)
	var cli struct {
		Serve sampleCommand `cmd:""`
	}
	_, err := kong.Must(&cli, kong.DefaultEnvars("SAMPLE")).Parse(append([]string{"serve"}, args...))
	return &cli.Serve, err
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	const file = "\ufeff# ours\r\nmode: file\r\nshared: yes\r\ngrace: 2m\r\nsettings: [a.json, /b.json]\r\nsearch:\r\n  model: m\r\ntools:\r\n  mcp__*: {always_load: true}\r\n"
	c, err := parseWithFile(t, file)
	want := fmt.Sprint("file", true, 2*time.Minute, []string{filepath.Join(filepath.Dir(c.Config), "a.json"), "/b.json"}, "m")
	if got := fmt.Sprint(c.Mode, c.Shared, c.Grace, c.Settings, c.SearchModel); err != nil || got != want || !*c.tools[0].AlwaysLoad {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
	t.Setenv("SAMPLE_MODE", "variable")
	if c, _ = parseWithFile(t, file); c.Mode != "variable" {
		t.Errorf("the mode is from the %s", c.Mode)
	}
	if c, _ = parseWithFile(t, file, "--mode=flag"); c.Mode != "flag" {
		t.Errorf("the mode is from the %s", c.Mode)
	}
}

func TestBrokenFileNamesLineAndCause(t *testing.T) {
	for yaml, want := range map[string]string{
		"mode: a\nsetings: b":              `c.yaml:2: unknown key "setings"; did you mean "settings"?`,
		"search:\n  modl: b":               `c.yaml:2: unknown key "modl"; did you mean "search_model"?`,
		"\ngrace: soon":                    `c.yaml:2: grace: expected duration`,
		"mode: a\nmode: b":                 `c.yaml:2: mode is set twice`,
		"mode: [a]":                        `c.yaml:1: mode takes one value`,
		"mode: a\n\tshared: true":          `c.yaml:2: found a tab`,
		"tools:\n  X:\n    hidden: true":   `c.yaml:3: unknown key "hidden"`,
		"tools:\n  X: {visibility: quiet}": `c.yaml:2: the visibility of X is "quiet"`,
		"mode: a\n---\nshared: true":       `c.yaml:2: a second YAML document`,
	} {
		if _, err := parseWithFile(t, yaml); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", yaml, err, want)
		}
	}
}

func FuzzFlagFile(f *testing.F) {
	f.Add("a: &x [*x]\nsearch: *x")
	f.Add("search: &s {model: *s}\n---\n")
	f.Fuzz(func(t *testing.T, yaml string) {
		if _, err := parseWithFile(t, yaml); err != nil && !strings.Contains(err.Error(), "c.yaml") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}

func TestInvisibleFaultsAreNamed(t *testing.T) {
	for text, want := range map[string]string{"a:\n\tb: 1\n": "line 2 is indented with a tab", "a:\u00a01\nb: 2\n": "line 1 has a no-break space"} {
		if _, err := parseWithFile(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}
