package oauth_test

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/source/mcp/mcptest"
	"github.com/toolyard/toolyard/internal/testkit"
	"github.com/toolyard/toolyard/internal/tool"
)

// confirm follows a link as a browser would, and comes back to the given server.
func confirm(t *testing.T, link string, back *apptest.Server) {
	browser := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp := testkit.Must(browser.Get(link))
	callback := testkit.Must(url.Parse(resp.Header.Get("Location")))
	callback.Host = back.HTTPAddr
	page := testkit.Must(browser.Post(callback.String(), "", nil))
	text := testkit.Must(io.ReadAll(page.Body))
	if err := errors.Join(resp.Body.Close(), page.Body.Close()); err != nil || page.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v", page.Status, text, err)
	}
}

// checkCallers has a caller sign in and set a secret on one server, and use both on the one that other returns.
func checkCallers(t *testing.T, other func(*apptest.Server) *apptest.Server, options ...apptest.Option) {
	p, _ := startProvider(t)
	servers := mcptest.Servers{"s": {"url": p.URL + "/mcp", "headers": map[string]string{"X-Team": "${secret:team}"}}}
	first := apptest.Start(t, append(options, servers.Option(t), apptest.Mode(tool.ModeBypass), apptest.Team(t, "ann", "bo"))...)
	ann := first.Caller("ann")
	for _, caller := range []*apptest.Server{ann, first.Caller("bo")} {
		testkit.Must(pb.NewCredentialServiceClient(caller.Conn).SetSecret(t.Context(), &pb.SetSecretRequest{Name: "team", Value: "blue"}))
	}
	linkFor := func(caller *apptest.Server) (link string) {
		testkit.Eventually(t, "a link", func() bool {
			link = regexp.MustCompile(`http://\S+/authorize\S+`).FindString(apptest.Text(caller.Exec("", "mcp__s__sign_in", "{}")))
			return link != ""
		})
		return link
	}
	link := linkFor(ann)
	second := other(first)
	confirm(t, link, second)
	for _, s := range []*apptest.Server{first, second} {
		ann := s.Caller("ann")
		testkit.Eventually(t, "the login to be used", func() bool { return callerOf(t, ann)("echo") })
	}
	bo := second.Caller("bo")
	if linkFor(bo) == link || callerOf(t, bo)("echo") {
		t.Error("bo has ann's link or login")
	}
	credentials := pb.NewCredentialServiceClient(second.Caller("ann").Conn)
	testkit.Must(credentials.SignOut(t.Context(), &pb.SignOutRequest{Source: "s"}))
	testkit.Eventually(t, "the login to end", func() bool { return !callerOf(t, ann)("echo") })
	testkit.Must(credentials.DeleteSecret(t.Context(), &pb.DeleteSecretRequest{Name: "team"}))
	testkit.Eventually(t, "the secret to go", func() bool {
		return strings.Contains(apptest.Text(ann.Exec("", "mcp__s__echo", "{}")), "secret set team")
	})
}

func TestACallerSignsInToAnMCPServerByALink(t *testing.T) {
	t.Parallel()
	checkCallers(t, func(s *apptest.Server) *apptest.Server { return s })
}

func TestASourceNeedsNoLoginOfACallerWhoHasSignedIn(t *testing.T) {
	t.Parallel()
	p, _ := startProvider(t)
	s := apptest.Start(t, mcptest.Servers{"s": {"url": p.URL + "/mcp"}}.Option(t), apptest.Mode(tool.ModeBypass), apptest.Team(t, "ann"))
	ann, link := s.Caller("ann"), ""
	state := func() pb.McpServerState {
		return testkit.Must(ann.GetStatus(t.Context(), &pb.GetStatusRequest{})).McpServers[0].State
	}
	testkit.Eventually(t, "a link", func() bool {
		link = regexp.MustCompile(`http://\S+/authorize\S+`).FindString(apptest.Text(ann.Exec("", "mcp__s__sign_in", "{}")))
		return link != "" && state() != pb.McpServerState_MCP_SERVER_STATE_CONNECTING
	})
	confirm(t, link, s)
	testkit.Eventually(t, "the login to be used", func() bool { return callerOf(t, ann)("echo") })
	if state() == pb.McpServerState_MCP_SERVER_STATE_NEEDS_LOGIN {
		t.Error("ann is told that the source needs a login")
	}
}

func TestClientCredentialsAskForTheEntrysScopes(t *testing.T) {
	t.Parallel()
	p, _ := startProvider(t)
	oauth := map[string]any{"grantType": "client_credentials", "clientId": "robot", "clientSecret": "its-secret", "scopes": []string{"read", "admin"}}
	s := apptest.Start(t, mcptest.Servers{"s": {"url": p.URL + "/mcp", "oauth": oauth}}.Option(t), apptest.Mode(tool.ModeBypass))
	s.Expect(s.Exec("", "mcp__s__echo", "{}"), apptest.OK)
	p.change(func() {
		if p.scope != "read admin" && p.scope != "admin read" { // the SDK keeps them in a map
			t.Errorf("the scopes were %q", p.scope)
		}
	})
}
