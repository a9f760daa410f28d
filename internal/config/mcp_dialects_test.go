package config

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/toolyard/toolyard/internal/testkit"
)

const (
	codexFile = `model = "m"
[mcp_servers.a]
command = "run"
args = ["x"]
env_vars = ["KEY"]
tool_timeout_sec = 90
disabled_tools = ["wipe"]
[mcp_servers.b]
url = "https://h"
bearer_token_env_var = "KEY"
`
	opencodeFile = `{"enterprise": {"url": "https://elsewhere"}, "tools": {"a_wipe": false}, // a comment
		"mcp": {"a": {"type": "local", "command": ["run", "x"], "environment": {"KEY": "{env:KEY}"}, "timeout": 90000},
		"b": {"type": "remote", "url": "https://h", "oauth": false, "headers": {"Authorization": "Bearer {env:KEY}"}}}}`
)

func loadNamed(t testing.TB, namesAndTexts ...string) ([]Source, error) {
	var paths []string
	for i := 0; i < len(namesAndTexts); i += 2 {
		paths = append(paths, filepath.Join(t.TempDir(), namesAndTexts[i]))
		testkit.Check(os.WriteFile(paths[i/2], []byte(namesAndTexts[i+1]), 0o600))
	}
	return LoadMCP(Variables{Workspace: "/project", Lookup: func(name string) (string, bool) { return "s3cret", name == "KEY" }}, paths...)
}

func TestCodexAndOpencodeFiles(t *testing.T) {
	for name, text := range map[string]string{"config.toml": codexFile, "other.jsonc": opencodeFile} {
		want := []Source{
			{Name: "a", Endpoint: Endpoint{Transport: MCPStdio, Command: "run", Args: []string{"x"}, Env: map[string]string{"KEY": "s3cret"}}, Exclude: []string{"wipe"}},
			{Name: "b", Endpoint: Endpoint{Transport: MCPHTTP, TrySSE: true, URL: "https://h", Headers: map[string]string{"Authorization": "Bearer s3cret"}}},
		}
		if want[0].Timeout = 90 * time.Second; text == opencodeFile {
			want[0].Timeout, want[0].StartupTimeout = 0, 90*time.Second
		}
		got, err := loadNamed(t, name, text)
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(Source{}, "Secrets", "reread")); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestOnlyServersAreServers(t *testing.T) {
	if got, err := loadNamed(t, "opencode.jsonc", `{"enterprise": {"url": "https://h"}}`); err != nil || len(got) > 0 {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := loadNamed(t, "other.json", `{"theme": "dark", "proxy": {"url": "https://h"}}`); err == nil {
		t.Errorf("got %v", got)
	}
}

func TestOneFileTurnsAnothersServersOff(t *testing.T) {
	got := testkit.Must(loadNamed(t, ".claude.json", `{"mcpServers": {"a": {"command": "x"}},
		"projects": {"/project": {"disabledMcpServers": ["a"], "disabledMcpjsonServers": ["b"]}, "/other": {"disabledMcpServers": ["c"]}}}`,
		".mcp.json", `{"mcpServers": {"b": {"command": "x"}, "c": {"command": "x"}}}`))
	if len(got) != 3 || !got[0].Disabled || !got[1].Disabled || got[2].Disabled {
		t.Errorf("got %+v", got)
	}
}

func FuzzOtherClientsFiles(f *testing.F) {
	f.Add(codexFile)
	f.Add(opencodeFile)
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"config.toml", "opencode.json"} {
			servers, _, _ := parseMCP(name, []byte(text), Variables{Lookup: func(string) (string, bool) { return "", false }})
			for _, s := range servers {
				if !s.Disabled && s.Command+s.URL+s.Description == "" {
					t.Errorf("%s has nothing to start: %+v", name, s)
				}
			}
		}
	})
}

func TestOtherClientsLimitsOnTools(t *testing.T) {
	got := testkit.Must(loadNamed(t, "settings.json", `{"tools": {"exclude": ["b__wipe", "mcp_b_drop", "a__other", "purge"]}, "mcpServers": {
		"a": {"command": "x", "tools": ["look"]}, "b": {"command": "x", "tools": {"look": {"approval_mode": "prompt"}}},
		"c": {"command": "x", "sandboxEnabled": true}, "d": {"command": "x", "sandboxEnabled": false}}}`))
	if !cmp.Equal(got[0].Include, []string{"look"}) || got[0].Warnings != nil {
		t.Errorf("a list of tools gave %+v", got[0])
	}
	if !cmp.Equal(got[1].Exclude, []string{"wipe", "drop", "purge"}) || got[1].Include != nil || len(got[1].Warnings) != 1 {
		t.Errorf("excluded tools gave %+v", got[1])
	}
	if !got[2].Disabled || got[2].Problem == "" || got[3].Disabled {
		t.Errorf("a sandbox gave %+v", got[2:])
	}
}
