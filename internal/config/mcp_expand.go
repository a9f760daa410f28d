package config

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A bare $NAME counts only in capitals and at the start of a word, which leaves
// passwords, prices and regular expressions alone.
var placeholder = regexp.MustCompile(`\$\{([^{}]|\$\{[^{}]*\})+\}|\B\$[A-Z_][A-Z0-9_]*\b`)

var secretName = regexp.MustCompile(`(?i)key|token|secret|passw|pwd|auth|credential`)

// expander fills in the placeholders of one entry.
type expander struct {
	MCPVariables
	inputs []mcpInput
	// unset are the variables that were missing, and used the values of the others.
	unset, used []string
}

func (x *expander) text(s string) string { return x.expand(s, true) }

// expand leaves $NAME as it is unless bare is set, since a shell's script has variables of its own.
func (x *expander) expand(s string, bare bool) string {
	return placeholder.ReplaceAllStringFunc(s, func(match string) string {
		if inner, ok := strings.CutPrefix(match, "${"); ok {
			return x.value(inner[:len(inner)-1])
		}
		if bare {
			return x.value(match[1:])
		}
		return match
	})
}

func (x *expander) path(s string) string {
	if rest, ok := strings.CutPrefix(s, "~/"); ok {
		s = "${userHome}/" + rest
	}
	return x.text(s)
}

func (x *expander) value(inner string) string {
	name, fallback, hasFallback := strings.Cut(inner, ":-")
	switch name {
	case "workspaceFolder", "workspaceRoot":
		return x.Workspace
	case "workspaceFolderBasename":
		return filepath.Base(x.Workspace)
	case "pathSeparator", "/":
		return string(filepath.Separator)
	case "userHome":
		if home, err := os.UserHomeDir(); err == nil {
			return home
		}
		name = "HOME"
	}
	if id, ok := strings.CutPrefix(name, "input:"); ok {
		name = inputVariable(id)
		if i := slices.IndexFunc(x.inputs, func(in mcpInput) bool { return in.ID == id && in.Default != "" }); i >= 0 {
			if value, _ := x.Lookup(name); value == "" {
				return string(x.inputs[i].Default)
			}
		}
	}
	name = strings.TrimPrefix(name, "env:")
	value, set := x.Lookup(name)
	switch {
	case value == "" && hasFallback:
		return x.expand(fallback, false)
	case !set && name == "CLAUDE_PROJECT_DIR":
		return x.Workspace
	case !set:
		x.unset = append(x.unset, name)
	case secretName.MatchString(name) || looksSecret(value):
		x.used = append(x.used, value)
	}
	return value
}

// inputVariable names the variable that stands in for one of VS Code's prompts.
func inputVariable(id string) string {
	return "TOOLYARD_INPUT_" + strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToUpper(id))
}

func (x *expander) err() error {
	slices.Sort(x.unset)
	switch names := slices.Compact(x.unset); len(names) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("the variable %s is not set", names[0])
	default:
		return fmt.Errorf("the variables %s are not set", strings.Join(names, ", "))
	}
}

// looksSecret is true of any value that is long enough to be a key, and is not a path.
func looksSecret(value string) bool { return len(value) >= 8 && !filepath.IsAbs(value) }

// secrets lists what may be a credential in an endpoint, longest first.
func (x *expander) secrets(e MCPEndpoint) []string {
	found := append(x.used, e.OAuth.ClientSecret)
	named := func(name, value string) {
		if secretName.MatchString(name) || looksSecret(value) {
			found = append(found, value, value[strings.LastIndexByte(value, ' ')+1:])
		}
	}
	inURL := func(text string) {
		if u, err := url.Parse(text); err == nil && u.Host != "" {
			password, _ := u.User.Password()
			found = append(found, password, u.RawQuery)
			for name, values := range u.Query() {
				named(name, values[0])
			}
		}
	}
	inURL(e.URL)
	for name, value := range e.Headers {
		named(name, value)
	}
	for name, value := range e.Env {
		named(name, value)
		inURL(value)
	}
	for i, arg := range e.Args {
		inURL(arg)
		if name, value, ok := strings.Cut(strings.Replace(arg, ": ", "=", 1), "="); ok && secretName.MatchString(name) {
			named(name, value)
		} else if i > 0 && strings.HasPrefix(e.Args[i-1], "-") && secretName.MatchString(e.Args[i-1]) {
			found = append(found, arg)
		}
	}
	const shortest = 5
	found = slices.DeleteFunc(found, func(s string) bool { return len(s) < shortest || s == "false" })
	slices.SortFunc(found, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.Compact(found)
}

func isShell(command string) bool {
	name := strings.TrimSuffix(filepath.Base(command), ".exe")
	return slices.Contains([]string{"sh", "bash", "dash", "zsh", "ksh", "fish", "pwsh", "powershell"}, name)
}

// readEnvFile reads lines of KEY=value. Its errors never quote a line.
func readEnvFile(path string) (map[string]string, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	env := map[string]string{}
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		key, value, ok := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		if !ok {
			return nil, fmt.Errorf("%s:%d: expected KEY=value", path, i+1)
		}
		env[strings.TrimSpace(key)] = envValue(strings.TrimSpace(value))
	}
	return env, nil
}

func envValue(value string) string {
	if quoted, err := strconv.QuotedPrefix(value); err == nil && value[0] == '"' {
		plain, _ := strconv.Unquote(quoted)
		return plain
	}
	if strings.HasPrefix(value, "'") || strings.HasPrefix(value, `"`) {
		if plain, _, closed := strings.Cut(value[1:], value[:1]); closed {
			return plain
		}
	}
	plain, _, _ := strings.Cut(value, " #")
	return strings.TrimSpace(plain)
}
