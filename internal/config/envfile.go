package config

import (
	"fmt"
	"strconv"
	"strings"
)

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
