package command

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"
)

const day = 24 * time.Hour

func decodeDuration(ctx *kong.DecodeContext, target reflect.Value) error {
	var text string
	if err := ctx.Scan.PopValueInto("duration", &text); err != nil {
		return err
	}
	d, err := parseDuration(text)
	target.SetInt(int64(d))
	return err
}

// parseDuration adds whole days to Go's form. No flag has a use for a negative duration.
func parseDuration(text string) (time.Duration, error) {
	if number, ok := strings.CutSuffix(text, "d"); ok {
		if days, err := strconv.ParseUint(number, 10, 64); err == nil && days <= uint64(math.MaxInt64/day) {
			return time.Duration(days) * day, nil
		}
	} else if d, err := time.ParseDuration(text); err == nil && d >= 0 {
		return d, nil
	}
	return 0, fmt.Errorf("expected a duration such as 90s, 1h30m or 30d, but got %q", text)
}

// decodePath starts ~/ at $HOME, as a shell does, and leaves the rest to kong.
// Kong would ask the system's list of users, and would skip the items of a list in a file.
func decodePath(ctx *kong.DecodeContext, target reflect.Value) error {
	token := ctx.Scan.Pop()
	switch value := token.Value.(type) {
	case string:
		paths := strings.Split(value, ",")
		for i, path := range paths {
			paths[i] = inHome(path)
		}
		token.Value = strings.Join(paths, ",")
	case []any:
		for i, path := range value {
			value[i] = inHome(fmt.Sprint(path))
		}
	}
	ctx.Scan.PushToken(token)
	return kong.NewRegistry().RegisterDefaults().ForNamedType("path", target.Type()).Decode(ctx, target)
}

func inHome(path string) string {
	home, err := os.UserHomeDir()
	if rest, ok := strings.CutPrefix(path, "~/"); ok && err == nil {
		return filepath.Join(home, rest)
	}
	return path
}

// unsetEmptyVariables lets a flag keep its default where a template has set its variable to nothing.
func unsetEmptyVariables(node *kong.Node) {
	for _, flag := range node.Flags {
		for _, name := range flag.Envs {
			if os.Getenv(name) == "" {
				_ = os.Unsetenv(name) // fails only for a name that cannot be set
			}
		}
	}
	for _, child := range node.Children {
		unsetEmptyVariables(child)
	}
}
