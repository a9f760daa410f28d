package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A bare $NAME counts only in capitals and at the start of a word, which leaves
// passwords, prices and regular expressions alone.
var placeholder = regexp.MustCompile(`\$\{([^{}]|\$\{[^{}]*\})+\}|\B\$[A-Z_][A-Z0-9_]*\b`)

// SecretName is the form of the NAME in ${secret:NAME}.
var SecretName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

// expander fills in the placeholders of one entry.
type expander struct {
	Variables
	inputs []mcpInput
	// dir is where the relative paths of a service's files start.
	dir        string
	pluginRoot string
	person     Person

	// unset and empty name the variables that had no value, and used holds values that may be secret.
	unset, empty, used []string
	// personal counts the uses of ${caller} and ${secret:NAME}.
	personal    int
	secretNames []string
	fault       error
}

// quoting makes a caller's name or secret fit for the place where it is put.
type quoting func(placeholder, value string) string

func verbatim(_, value string) string { return value }

func (x *expander) text(s string) string { return x.expand(s, true, verbatim) }

func (x *expander) address(s string) string {
	return strings.TrimSpace(x.expand(s, true, func(_, value string) string {
		return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
	}))
}

// path expands the name of a file that the server itself opens, which no caller may choose.
func (x *expander) path(s string) string {
	person := x.person
	x.person = Person{}
	defer func() { x.person = person }()
	return x.expand(withHome(s), true, func(placeholder, value string) string {
		x.fault = fmt.Errorf("${%s} cannot be part of the name of a program or a file", placeholder)
		return value
	})
}

func withHome(s string) string {
	if rest, ok := strings.CutPrefix(s, "~/"); ok {
		return "${userHome}/" + rest
	}
	return s
}

// argument leaves a secret that the entry's own env sets to the program, as mcp-remote
// expects, which keeps it out of the process list. A shell gets a caller's values through
// env too, so that they cannot become part of its script.
func (x *expander) argument(s string, env map[string]string, forShell bool) string {
	outer := x.Lookup
	defer func() { x.Lookup = outer }()
	x.Lookup = func(name string) (string, bool) {
		if value, set := outer(name); set || env[name] == "" {
			return value, set
		}
		if forShell || secretName.MatchString(name) || strings.Contains(s, ":") && !strings.Contains(s, "://") {
			return "${" + name + "}", true
		}
		return env[name], true
	}
	if !forShell {
		return x.text(s)
	}
	return x.expand(s, false, func(placeholder, value string) string {
		name := variableFor("TOOLYARD_", placeholder)
		env[name] = value
		return "${" + name + "}"
	})
}

// credentials expands headers. For nobody in particular, those that need somebody are left out.
func (x *expander) credentials(written map[string]scalar) map[string]string {
	filled := map[string]string{}
	for key, value := range written {
		before := x.personal
		if text := strings.TrimSpace(x.text(string(value))); x.personal == before || x.person.Name != "" {
			filled[key] = text
		}
	}
	return filled
}

// expand leaves $NAME as it is unless bare is set, since a shell's script has variables of its own.
func (x *expander) expand(s string, bare bool, quote quoting) string {
	return placeholder.ReplaceAllStringFunc(s, func(match string) string {
		if inner, ok := strings.CutPrefix(match, "${"); ok {
			return x.value(inner[:len(inner)-1], quote)
		}
		if bare {
			return x.value(match[1:], quote)
		}
		return match
	})
}

// personalValue is a stand-in when there is no person, since most programs list their tools with any key.
func (x *expander) personalValue(placeholder string) string {
	x.personal++
	name, isSecret := strings.CutPrefix(placeholder, "secret:")
	if !isSecret {
		return cmp.Or(x.person.Name, "nobody")
	}
	if x.secretNames = append(x.secretNames, name); !SecretName.MatchString(name) {
		x.fault = fmt.Errorf("${%s}: a secret's name has at most 64 letters, digits, dots, hyphens and underscores", placeholder)
	}
	x.used = append(x.used, x.person.Secrets[name])
	return cmp.Or(x.person.Secrets[name], "none")
}

func (x *expander) value(inner string, quote quoting) string {
	if inner == "caller" || strings.HasPrefix(inner, "secret:") {
		return quote(inner, x.personalValue(inner))
	}
	workspace := cmp.Or(x.person.Workspace, x.Workspace)
	name, fallback, hasFallback := strings.Cut(inner, ":-")
	switch name {
	case "workspaceFolder", "workspaceRoot":
		return workspace
	case "workspaceFolderBasename":
		return filepath.Base(workspace)
	case "pathSeparator", "/":
		return string(filepath.Separator)
	case "userHome":
		if home, err := os.UserHomeDir(); err == nil {
			return home
		}
		name = "HOME"
	}
	if id, ok := strings.CutPrefix(name, "input:"); ok {
		// A variable stands in for one of VS Code's prompts.
		name = variableFor("TOOLYARD_INPUT_", id)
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
		return x.expand(fallback, false, quote)
	case name == "CLAUDE_PROJECT_DIR" && (value == "" || x.person.Workspace != ""):
		return workspace
	case name == PluginRootVariable && !set:
		return x.pluginRoot
	case !set:
		x.unset = append(x.unset, name)
	case value == "":
		x.empty = append(x.empty, name)
	case secretName.MatchString(name) || looksSecret(value):
		x.used = append(x.used, value)
	}
	return value
}

// variableFor makes the name of an environment variable of any text.
func variableFor(prefix, id string) string {
	return prefix + strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToUpper(id))
}

func (x *expander) err() error {
	var faults []string
	note := func(names []string, fault string) {
		if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) == 1 {
			faults = append(faults, fmt.Sprintf("the variable %s is %s", names[0], fault))
		} else if len(names) > 1 {
			faults = append(faults, fmt.Sprintf("the variables %s are %s", strings.Join(names, ", "), fault))
		}
	}
	note(x.unset, "not set")
	note(x.empty, "empty")
	if len(faults) == 0 {
		return x.fault
	}
	return errors.New(strings.Join(faults, "; "))
}

func isShell(command string) bool {
	name := strings.TrimSuffix(filepath.Base(command), ".exe")
	return slices.Contains([]string{"sh", "bash", "dash", "zsh", "ksh", "fish", "pwsh", "powershell"}, name)
}
