package frontdoor_test

import (
	"net/http"
	"net/http/cookiejar"
	"runtime"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolyard/toolyard/internal/app"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/source/mcp/mcptest"
	"github.com/toolyard/toolyard/internal/testkit"
	"github.com/toolyard/toolyard/internal/tool"
)

func TestClientsWithoutConnectionsShareNoSession(t *testing.T) {
	s := apptest.Start(t, apptest.Mode(tool.ModeBypass))
	url := "http://" + s.HTTPAddr + "/mcp"
	open := func(name string, transport *mcp.StreamableClientTransport, roots ...string) visitor {
		client := mcp.NewClient(&mcp.Implementation{Name: name}, nil)
		for _, uri := range roots {
			client.AddRoots(&mcp.Root{URI: uri}) //nolint:staticcheck // clients in use today offer roots
		}
		session := testkit.Must(client.Connect(t.Context(), transport, nil))
		t.Cleanup(func() { _ = session.Close() })
		return visitor{session, t}
	}
	plain := &mcp.StreamableClientTransport{Endpoint: url}
	jars := map[string]http.CookieJar{"a": testkit.Must(cookiejar.New(nil)), "b": testkit.Must(cookiejar.New(nil))}
	folders := map[string]string{"a": t.TempDir(), "b": t.TempDir()}
	ways := map[string]func(which string) visitor{
		"roots": func(which string) visitor { return open("c", plain, "file:///"+which) },
		"project": func(which string) visitor {
			return open("c", &mcp.StreamableClientTransport{Endpoint: url + "?project=" + which})
		},
		"header": func(which string) visitor {
			return connect(t, overHTTP(s, headers{"Toolyard-Session": which}), newest, nil)
		},
		"cookie": func(which string) visitor {
			return open("c", &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Jar: jars[which]}})
		},
	}
	if runtime.GOOS == "linux" {
		ways["name"] = func(which string) visitor { return open(which, plain) }
		ways["folder"] = func(which string) visitor {
			t.Chdir(folders[which])
			return open("c", plain)
		}
	}
	for way, client := range ways {
		apptest.WriteFile(t, s.Path(way), "old")
		write := `{"file_path":"` + way + `","content":"new"}`
		client("a").expect("Read", `{"file_path":"`+way+`"}`, false, "old")
		client("b").expect("Write", write, true, "Read")
		if way == "project" {
			s = s.Restart(func(c *app.Config) { c.RPC.HTTPListen = s.HTTPAddr })
		}
		client("a").expect("Write", write, false, "")
	}
}

func TestRootsAreAskedForOnceASessionMatters(t *testing.T) {
	s := apptest.Start(t, mcptest.Servers{"s": mcptest.Spec{}.Entry()}.Option(t), apptest.Mode(tool.ModeBypass))
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells a client without roots by its folder")
	}
	unanswering := &mcp.ClientOptions{MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true}}
	connect(t, overHTTP(s, nil), newest, unanswering).expect("mcp__s__echo", "{}", false, "echo")
	connect(t, overHTTP(s, nil), newest, nil).expect("EnterPlanMode", "{}", false, "")
	connect(t, overHTTP(s.Restart(), nil), newest, nil).expect("mcp__s__echo", "{}", true, "plan")
}
