package command

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
)

func TestCompletion(t *testing.T) {
	var grammar struct {
		Serve struct {
			Format string `default:"text" enum:"text,json"`
			File   string
			Quiet  bool
			Secret bool `hidden:""`
		} `cmd:"" default:"withargs"`
		Search struct{} `cmd:""`
		Common
	}
	root := kong.Must(&grammar).Model.Node
	for line, want := range map[string]string{
		"se":                  "serve search",
		"--f":                 "--format --file",
		"serve --s":           "",
		"serve --quiet --q":   "--quiet",
		"serve --format ":     "text json",
		"serve --file ":       "",
		"--file s":            "",
		"completion z":        "zsh",
		"completion zsh ":     "",
		"search anything --v": "--version",
	} {
		var out strings.Builder
		complete(&out, root, strings.Split(line, " "))
		if got := strings.Join(strings.Fields(out.String()), " "); got != want {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "1h30m": 90 * time.Minute, "30d": 720 * time.Hour} {
		if got, err := parseDuration(text); got != want || err != nil {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "5", "-1h", "-1d", "d", "200000d"} {
		if got, err := parseDuration(text); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}

func FuzzDuration(f *testing.F) {
	f.Add("106751d")
	f.Add("1.5h")
	f.Fuzz(func(t *testing.T, text string) {
		if d, _ := parseDuration(text); d < 0 {
			t.Errorf("%q gave %v", text, d)
		}
	})
}

func TestATildeIsTheHomeFolder(t *testing.T) {
	t.Setenv("HOME", "/elsewhere")
	var grammar struct {
		One          string   `type:"path"`
		Some, InFile []string `type:"path"`
	}
	file := kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		return map[string]any{"in-file": []any{"~/e", "/f"}}[flag.Name], nil
	})
	_, err := kong.Must(&grammar, kong.NamedMapper("path", kong.MapperFunc(decodePath)), kong.Resolvers(file)).Parse([]string{"--one=~/a", "--some", "~/b,~/c", "--some", "/~/d"})
	if got := fmt.Sprint(grammar); err != nil || got != "{/elsewhere/a [/elsewhere/b /elsewhere/c /~/d] [/elsewhere/e /f]}" {
		t.Errorf("it gave %s, %v", got, err)
	}
}
