package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Hooks maps an event's name to its groups of handlers.
type Hooks map[string][]HookGroup

// HookGroup is the handlers that share a matcher.
type HookGroup struct {
	Matcher string        `json:"matcher"`
	Hooks   []HookHandler `json:"hooks"`
}

// HookHandler is one program or service to consult.
type HookHandler struct {
	// Type is "command", "http" or "grpc".
	Type string `json:"type"`
	// If is a permission rule that a call must match.
	If string `json:"if"`
	// Timeout is in seconds. Zero means the event's default.
	Timeout json.Number `json:"timeout"`
	// Once has a skill's hook run only until it has succeeded in a session.
	Once bool `json:"once"`
	// StatusMessage is for Claude Code's own spinner.
	StatusMessage string `json:"statusMessage"`
	// OnFailure is "block" or "continue". Empty means block on PreToolUse only.
	OnFailure string `json:"onFailure"`

	// Command runs in a shell, or directly when Args is not nil.
	Command string   `json:"command"`
	Args    []string `json:"args"`
	Async   bool     `json:"async"`
	// PluginRoot is set for a command that names its plugin's folder.
	PluginRoot string `json:"-"`

	// URL is for http handlers. Headers are sent by http and grpc handlers.
	URL            string            `json:"url"`
	Headers        map[string]string `json:"headers"`
	AllowedEnvVars []string          `json:"allowedEnvVars"`

	// Address is the target of a grpc handler. Naming a CA or a certificate implies TLS.
	Address  string `json:"address"`
	TLS      bool   `json:"tls"`
	CAFile   string `json:"caFile"`
	CertFile string `json:"certFile"`
	KeyFile  string `json:"keyFile"`
}

var hookEvents = []string{
	"PreToolUse", "PermissionRequest", "PostToolUse", "PostToolUseFailure",
	"UserPromptSubmit", "SessionStart", "SessionEnd",
}

// testsInput finds a matcher that was written as a rule or a condition, such as Bash(git push *).
var testsInput = regexp.MustCompile(`\b(Bash|PowerShell|Read|Edit|Write|WebFetch)(:|\\?\([^A-Z?])|==|tool_input`)

// SetPluginRoot tells the commands that ask for it which plugin their file belongs to.
func (h Hooks) SetPluginRoot(file string) {
	for _, groups := range h {
		for _, group := range groups {
			for i, handler := range group.Hooks {
				if strings.Contains(handler.Command+strings.Join(handler.Args, " "), PluginRootVariable) {
					group.Hooks[i].PluginRoot = PluginRoot(file)
				}
			}
		}
	}
}

// dropUnsupported removes the events and handler types that Toolyard lacks, and
// says which. An unknown type stays, to be refused when the hooks are built.
func (h Hooks) dropUnsupported() (notes []string) {
	for _, event := range slices.Sorted(maps.Keys(h)) {
		if !slices.Contains(hookEvents, event) {
			notes = append(notes, fmt.Sprintf("%q is not a supported event; its hooks never run", "hooks."+event))
			delete(h, event)
			continue
		}
		for i := range h[event] {
			group := &h[event][i]
			if testsInput.MatchString(group.Matcher) {
				notes = append(notes, fmt.Sprintf(`hooks.%s[%d]: a matcher sees only the tool's name, so %q never matches; name the tool there, and give the hook a rule such as "if": "Bash(git push *)"`, event, i, group.Matcher))
			}
			group.Hooks = slices.DeleteFunc(group.Hooks, func(handler HookHandler) bool {
				drop := handler.Type == "prompt" || handler.Type == "agent" || handler.Type == "mcp_tool"
				if drop {
					notes = append(notes, fmt.Sprintf("hooks.%s[%d]: a hook of type %q is not supported and never runs", event, i, handler.Type))
				}
				return drop
			})
		}
	}
	return notes
}

// ParseHooks reads the hooks of a skill or agent file, as JSON. Whatever is not supported is named in a warning.
func ParseHooks(text []byte) (hooks Hooks, warnings []string, err error) {
	s, warnings, err := parseSettings("as JSON", slices.Concat([]byte(`{"hooks":`), text, []byte("}")))
	return s.Hooks, warnings, err
}
