package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
)

// Settings is the sum of the operator's settings.json files.
type Settings struct {
	Permissions Permissions `json:"permissions"`
	Hooks       Hooks       `json:"hooks"`
	Sandbox     Sandbox     `json:"sandbox"`
	// Env is for commands and hooks, and for the placeholders of sources.
	Env                map[string]scalar `json:"env"`
	DisabledMCPServers []string          `json:"disabledMcpjsonServers"`
	// AllowedMCPServers, unless nil, are the only MCP servers that run. DeniedMCPServers never do.
	AllowedMCPServers []ServerPattern `json:"allowedMcpServers"`
	DeniedMCPServers  []ServerPattern `json:"deniedMcpServers"`
	// SkillOverrides maps a skill's name to "on", "name-only", "user-invocable-only" or "off".
	SkillOverrides map[string]string `json:"skillOverrides"`
	// DisableSkillCommands keeps skills from running their inline commands.
	DisableSkillCommands *bool `json:"disableSkillShellExecution"`
	// DisableAllHooks leaves Hooks empty, and is also about those of skill and agent files.
	DisableAllHooks *bool `json:"disableAllHooks"`
	// EmptyFile names a file that held nothing, if one did.
	EmptyFile string `json:"-"`
}

// HooksDisabled reports whether no hook is to run.
func (s Settings) HooksDisabled() bool { return s.DisableAllHooks != nil && *s.DisableAllHooks }

// Environment returns Env as KEY=value pairs.
func (s Settings) Environment() (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		pairs = append(pairs, name+"="+string(s.Env[name]))
	}
	return pairs
}

// Lookup finds a variable in Env, or else in the process's environment.
func (s Settings) Lookup(name string) (string, bool) {
	if value, ok := s.Env[name]; ok {
		return string(value), true
	}
	return os.LookupEnv(name)
}

// Permissions holds rules as they were written. Package permission parses them.
type Permissions struct {
	Allow []string `json:"allow"`
	Ask   []string `json:"ask"`
	Deny  []string `json:"deny"`
	// DefaultMode is empty when no file sets it.
	DefaultMode           string   `json:"defaultMode"`
	AdditionalDirectories []string `json:"additionalDirectories"`
	// DisableBypassPermissionsMode is "disable" to forbid that mode.
	DisableBypassPermissionsMode string `json:"disableBypassPermissionsMode"`
}

// LoadSettings reads settings files in order. Lists add up; for a single value
// the last file that sets it wins. Whatever is not supported is named in a warning.
func LoadSettings(paths ...string) (sum Settings, warnings []string, err error) {
	for _, path := range paths {
		text, err := ReadText(path)
		if err != nil {
			return Settings{}, nil, fmt.Errorf("read settings: %w", err)
		}
		one, notes, err := parseSettings(path, text)
		if err != nil {
			return Settings{}, nil, err
		}
		for _, note := range notes {
			warnings = append(warnings, path+": "+note)
		}
		one.Hooks.SetPluginRoot(path)
		merge(reflect.ValueOf(&sum).Elem(), reflect.ValueOf(one))
	}
	if sum.HooksDisabled() {
		sum.Hooks = nil
	}
	return sum, warnings, nil
}

func parseSettings(path string, text []byte) (s Settings, notes []string, err error) {
	var raw json.RawMessage
	if err := DecodeJSONC(path, text, &s); err != nil {
		return s, nil, err
	}
	if err := DecodeJSONC(path, text, &raw); err != nil {
		return s, nil, err
	}
	if raw == nil {
		return Settings{EmptyFile: path}, []string{"the file is empty, so it sets no rules"}, nil
	}
	unknown, err := unknownKeys(raw, reflect.TypeFor[Settings](), "")
	if err != nil {
		return s, nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, key := range unknown {
		if restricting.MatchString(key) {
			return s, nil, fmt.Errorf("%s: %q is not supported, and the sandbox would be wider without it; correct or remove it", path, key)
		}
		notes = append(notes, fmt.Sprintf("%q is not supported and is ignored", key))
	}
	if err := checkServerPatterns(slices.Concat(s.AllowedMCPServers, s.DeniedMCPServers)); err != nil {
		return s, nil, fmt.Errorf("%s: %w", path, err)
	}
	for name, state := range s.SkillOverrides {
		if !slices.Contains([]string{"on", "name-only", "user-invocable-only", "off"}, state) {
			return s, nil, fmt.Errorf("%s: skillOverrides.%s is %q; use on, name-only, user-invocable-only or off", path, name, state)
		}
	}
	if s.Permissions.DefaultMode == "auto" {
		s.Permissions.DefaultMode = "default"
		notes = append(notes, `permissions.defaultMode "auto" needs a model and is not supported; "default" is used`)
	}
	return s, append(notes, s.Hooks.dropUnsupported()...), nil
}

// unknownKeys lists the keys in raw that t has no field for, as dotted paths.
// The structs' json tags are thus the only list of what is supported.
func unknownKeys(raw json.RawMessage, t reflect.Type, at string) (unknown []string, err error) {
	children := map[string]json.RawMessage{}
	switch t.Kind() {
	case reflect.Pointer:
		return unknownKeys(raw, t.Elem(), at)
	case reflect.Slice:
		var items []json.RawMessage
		_ = json.Unmarshal(raw, &items) // the shapes were checked when the file was decoded
		for i, item := range items {
			more, err := unknownKeys(item, t.Elem(), fmt.Sprintf("%s[%d]", at, i))
			if err != nil {
				return nil, err
			}
			unknown = append(unknown, more...)
		}
	case reflect.Struct, reflect.Map:
		_ = json.Unmarshal(raw, &children)
	}
	seen := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(children)) {
		path := strings.TrimPrefix(at+"."+key, ".")
		name, child := childType(t, key)
		if child == nil {
			if !isCommentKey(key) {
				unknown = append(unknown, path)
			}
			continue
		}
		if other, ok := seen[name]; ok {
			return nil, fmt.Errorf("%q and %q are the same setting; merge the two", other, path)
		}
		seen[name] = path
		more, err := unknownKeys(children[key], child, path)
		if err != nil {
			return nil, err
		}
		unknown = append(unknown, more...)
	}
	return unknown, nil
}

// childType finds what a key decodes into. Like encoding/json, it ignores the case of fields.
func childType(t reflect.Type, key string) (string, reflect.Type) {
	if t.Kind() == reflect.Map {
		return key, t.Elem()
	}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); strings.EqualFold(name, key) {
			return name, field.Type
		}
	}
	return "", nil
}

// merge adds src to dst: lists grow, and values that src sets replace those of dst.
func merge(dst, src reflect.Value) {
	switch {
	case src.IsZero() && src.Type() != reflect.TypeFor[scalar]():
	case src.Kind() == reflect.Struct:
		for i := range src.NumField() {
			merge(dst.Field(i), src.Field(i))
		}
	case src.Kind() == reflect.Slice && !dst.IsNil():
		dst.Set(reflect.AppendSlice(dst, src))
	case src.Kind() == reflect.Map && !dst.IsNil():
		for key, value := range src.Seq2() {
			sum := reflect.New(value.Type()).Elem()
			if old := dst.MapIndex(key); old.IsValid() {
				sum.Set(old)
			}
			merge(sum, value)
			dst.SetMapIndex(key, sum)
		}
	default:
		dst.Set(src)
	}
}
