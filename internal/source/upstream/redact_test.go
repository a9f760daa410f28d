package upstream_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/source/mcp/mcptest"
	"github.com/toolyard/toolyard/internal/testkit"
)

func TestAProgramsSecretsAreInNoResultAndItsOtherSettingsStay(t *testing.T) {
	t.Parallel()
	// Each has a value, the part of it that is secret, and whether that is also an ordinary word.
	secrets := map[string]struct {
		value, secret string
		ordinary      bool
	}{
		"API_KEY":               {value: "the-operators-key"},
		"SECRET_KEY_BASE":       {value: "4f1c9a77e0b2"},
		"AZURE_PAT":             {value: "q7hx2mzv5kd3"},
		"PGPASSWORD":            {value: "a<b&c>d/9!"},
		"AWS_SECRET_ACCESS_KEY": {value: "/JalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"},
		"SLACK_WEBHOOK_URL":     {value: "https://hooks.example.com/T01/B02/x9y8z7"},
		"GITHUB":                {value: "ghp_" + strings.Repeat("a1", 18)},
		"AUTH_HEADER":           {value: "Basic dXNlcjpwYXNz", secret: "dXNlcjpwYXNz"},
		"HEADERS":               {value: `{"Authorization": "Bearer ntn_12345abc"}`, secret: "ntn_12345abc"},
		"DATABASE_URL":          {value: "postgres://app:tr0ub4dor@db/shop", secret: "tr0ub4dor"},
		"CONNECTION":            {value: "Server=db;Password=c0rrect-h0rse;", secret: "c0rrect-h0rse"},
		"DB_PASSWORD":           {value: "swordfish", ordinary: true},
		"REPLICA_URL":           {value: "mysql://root:sesame@db/shop", secret: "sesame", ordinary: true},
	}
	harmless := map[string]string{
		"NODE_ENV": "production", "AUTH_ENV": "production", "USE_TOKEN": "true", "REQUIRE_AUTH": "false", "TOKEN_LIMIT": "10000000",
		"GOOGLE_APPLICATION_CREDENTIALS": "/etc/google/account.json", "SSH_KEY": "~/.ssh/id_ed25519", "KEY_FILE": "keys/server-2024.pem",
		"AUTH_SERVER": "https://login.example.com/oauth2", "AUTH_TYPE": "client_credentials", "GIT_AUTHOR_NAME": "Alexandra Example",
		"TENANT_ID": "0b9c1f2e-5a3d-4c7b-9e8f-1a2b3c4d5e6f", "MODEL": "text-embedding-3-large",
	}
	env := maps.Clone(harmless)
	for name, c := range secrets {
		env[name] = c.value
	}
	s := start(t, mcptest.Servers{"s": mcptest.Spec{}.Entry().With("env", env)})
	shown := func(name, input string) string {
		result := s.Exec("", "mcp__s__"+name, input)
		s.Expect(result, apptest.OK)
		return apptest.Text(result) + result.GetStructuredJson()
	}
	echo := func(text string) string {
		return shown("echo", string(testkit.Must(json.Marshal(map[string]string{"text": text}))))
	}
	environment := shown("env", "{}")
	for name, c := range secrets {
		secret := cmp.Or(c.secret, c.value)
		if strings.Contains(environment, secret) {
			t.Errorf("the environment shows %s", name)
		}
		if got := echo("I saw " + secret + " today"); strings.Contains(got, "I saw [redacted] today") == c.ordinary {
			t.Errorf("the value of %s, in a sentence, gave %s", name, got)
		}
	}
	for name, value := range harmless {
		if !strings.Contains(environment, name+"="+value) && !strings.HasPrefix(value, "~") || !strings.Contains(echo(value), value) {
			t.Errorf("the value of %s was changed", name)
		}
	}
}
