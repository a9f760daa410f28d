package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func mcpTestVariables() Variables {
	env := map[string]string{"KEY": "s3cret", "EMPTY": "", "TOOLYARD_INPUT_API_KEY": "typed", "BILLING": "billing.test:8443"}
	return Variables{Workspace: "/ws", Lookup: func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	}}
}

func loadMCPText(t *testing.T, texts ...string) ([]Source, error) {
	var paths []string
	for _, text := range texts {
		path := filepath.Join(t.TempDir(), "mcp.json")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, path)
	}
	return LoadMCP(mcpTestVariables(), paths...)
}

func TestMCPFilesOfEachClient(t *testing.T) {
	envFile := filepath.ToSlash(filepath.Join(t.TempDir(), ".env"))
	if err := os.WriteFile(envFile, []byte("\ufeff# keys\r\nexport A=\"x y\" # why\r\nB='#1'\r\nC=old\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	stdio := func(command string, env map[string]string, args ...string) Endpoint {
		return Endpoint{Transport: MCPStdio, Command: command, Args: args, Env: env}
	}
	web := func(address string, headers map[string]string) Endpoint {
		return Endpoint{Transport: MCPHTTP, URL: address, Headers: headers, TrySSE: true}
	}
	type pairs = map[string]string
	for name, c := range map[string]struct {
		text string
		want Source
	}{
		"Claude Code": {
			"\ufeff{\r\n// mine\r\n" + `"mcpServers": {"s": {"type": "http", "url": "http://h:${PORT:-9000}//${KEY}", "headers": {"A": "Bearer ${env:KEY}",}, "timeout": 1500, "alwaysLoad": true},},}`,
			Source{Endpoint: web("http://h:9000//s3cret", pairs{"A": "Bearer s3cret"}), Timeout: 1500 * time.Millisecond, AlwaysLoad: []string{"*"}},
		},
		"Claude Code's project": {
			`{"numStartups": 3, "projects": {"/ws": {"mcpServers": {"s": {"command": "a"}}}, "/other": {"mcpServers": {"t": {"command": "b"}}}}}`,
			Source{Endpoint: stdio("a", nil)},
		},
		"Claude Desktop": {
			`{"mcpServers": {"s": {"command": "npx", "args": ["--port", 80, "${EMPTY:-${KEY}}"], "env": {"N": 1, "B": true, "P": "pa$SWORD$1", "X": null}}}}`,
			Source{Endpoint: stdio("npx", pairs{"N": "1", "B": "true", "P": "pa$SWORD$1"}, "--port", "80", "s3cret")},
		},
		"VS Code": {
			`{"inputs": [{"id": "api-key"}, {"id": "port", "default": 1}], "servers": {"s": {"type": "stdio", "command": "a", "args": ["${workspaceFolder}", "${input:port}"], "envFile": "` + envFile + `", "env": {"C": "${input:api-key}"}}}}`,
			Source{Endpoint: stdio("a", pairs{"A": "x y", "B": "#1", "C": "typed"}, "/ws", "1")},
		},
		"VS Code's settings": {`{"mcp": {"servers": {"s": {"type": "sse", "url": "https://h"}}}}`, Source{Endpoint: Endpoint{Transport: MCPSSE, URL: "https://h"}}},
		"Cursor":             {`{"mcpServers": {"s": {"url": "https://h/${env:KEY}"}}}`, Source{Endpoint: web("https://h/s3cret", nil)}},
		"Windsurf":           {`{"mcpServers": {"s": {"serverUrl": "https://h", "disabledTools": ["x"]}}}`, Source{Endpoint: web("https://h", nil), Exclude: []string{"x"}}},
		"Gemini": {
			`{"theme": "x", "mcpServers": {"s": {"httpUrl": "https://h", "headers": {"A": "Bearer $KEY"}, "trust": true, "includeTools": ["a"], "excludeTools": ["b"]}}}`,
			Source{Endpoint: Endpoint{Transport: MCPHTTP, URL: "https://h", Headers: pairs{"A": "Bearer s3cret"}}, Trusted: true, Include: []string{"a"}, Exclude: []string{"b"}},
		},
		"Cline":            {`{"mcpServers": {"s": {"type": "streamableHttp", "url": "https://h", "timeout": 600, "autoApprove": []}}}`, Source{Endpoint: web("https://h", nil), Timeout: 10 * time.Minute}},
		"a plugin":         {`{"s": {"command": "a"}}`, Source{Endpoint: stdio("a", nil)}},
		"a shell's script": {`{"mcpServers": {"s": {"command": "sh", "args": ["-c", "echo $KEY ${KEY}"]}}}`, Source{Endpoint: stdio("sh", nil, "-c", "echo $KEY s3cret")}},
	} {
		servers, err := loadMCPText(t, c.text)
		c.want.Name = "s"
		if diff := cmp.Diff([]Source{c.want}, servers, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(Source{}, "Secrets", "reread")); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestMCPEntryThatCannotBeUsedDisablesOnlyItself(t *testing.T) {
	for entry, want := range map[string]string{
		`{"url": "https://h", "headers": {"A": "${NOPE}"}}`: "the variable NOPE is not set",
		`{"url": "${env:NOPE}"}`:                            "the variable NOPE is not set",
		`{"command": "a", "args": ["${input:my-key}"]}`:     "TOOLYARD_INPUT_MY_KEY",
		`{"command": "a", "args": "-y b"}`:                  "args: expected a list",
		`{"type": "ws", "url": "wss://h"}`:                  `"ws" is not supported`,
		`{"url": "h:80"}`:                                   "http://",
		`{"url": "https://h", "headers": {"A": "x\ny"}}`:    "HTTP forbids",
		`{"command": "a", "timeout": "soon"}`:               "timeout",
		`{}`:                                                `"command"`,
	} {
		servers, err := loadMCPText(t, `{"mcpServers": {"bad": `+entry+`, "good": {"command": "a"}}}`)
		if err != nil || !servers[0].Disabled || !strings.Contains(servers[0].Problem, want) || servers[1].Disabled {
			t.Errorf("%s gave %+v, %v; want %q", entry, servers, err, want)
		}
	}
}

func TestMCPFiles(t *testing.T) {
	for text, want := range map[string]string{"{\n\"mcpServers\": {\n}": "mcp.json:3:", `{"mcp_servers": {"a": {"command": "a"}}}`: "found no servers"} {
		if _, err := loadMCPText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
	servers, err := loadMCPText(t, `{"servers": {"s": {"command": "a"}}}`, "", `{"servers": {"s": {"command": "b", "envs": {"A": "1"}}}}`)
	if err != nil || len(servers) != 1 || servers[0].Command != "b" || !slices.Equal(servers[0].Warnings, []string{`"envs" is not supported and is ignored`}) {
		t.Errorf("got %+v, %v", servers, err)
	}
}

func TestMCPSecretsAreRedacted(t *testing.T) {
	servers, _ := loadMCPText(t, `{"s": {"command": "a", "args": ["/srv/data", "--token", "first", "postgres://u:second@h/d", "--api-key=third", "${KEY}"], "env": {"X": "the-fourth"}}}`)
	got := servers[0].Redactor().Replace("/srv/data first second third the-fourth s3cret")
	if want := "/srv/data" + strings.Repeat(" [redacted]", 5); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAHostFromAVariableIsNotRedacted(t *testing.T) {
	servers, _ := loadMCPText(t, `{"s": {"url": "https://${BILLING}/mcp", "headers": {"X-Team": "long-enough"}}}`)
	if got := servers[0].Redactor().Replace("billing.test:8443 long-enough"); got != "billing.test:8443 [redacted]" {
		t.Errorf("got %q", got)
	}
}

func FuzzMCP(f *testing.F) {
	f.Add(`{"mcpServers": {"s": {"command": "${A:-${B}} $C", "args": [1], "timeout": "1e999", "alwaysLoad": ["x"]}}}`)
	f.Add(`{"s": {"url": "http://u:p@h?a=${input:b}", "oauth": {"scopes": "a b", "callbackPort": 1}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.ToLower(text), "envfile") {
			return
		}
		servers, _, _ := parseMCP("f", []byte(text), mcpTestVariables())
		for _, s := range servers {
			if !s.Disabled && (s.Transport == "" || s.Timeout < 0) {
				t.Errorf("%+v is enabled", s)
			}
		}
	})
}
