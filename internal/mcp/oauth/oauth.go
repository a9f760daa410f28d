// Package oauth signs in to MCP servers. [Login] does so with a person's help and
// stores the tokens; a [Keeper] uses and refreshes them in the running server.
//
// Discovery, registration, PKCE and the checks on the issuer are the official SDK's.
package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/auth/extauth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/mcp/state"
)

const requestTimeout = 30 * time.Second

// ErrNeedsLogin means that only a person can get a token that the server accepts.
var ErrNeedsLogin = errors.New("it needs a login")

// grant is a stored login.
type grant struct {
	// URL is the endpoint that the tokens are for. No other is sent them.
	URL, Resource          string
	TokenURL               string
	AuthStyle              oauth2.AuthStyle
	ClientID, ClientSecret string
	// Scopes are what the next login asks for: those granted, and those found missing since.
	Scopes []string
	Token  *oauth2.Token
}

func grantFile(dataDir, server string) state.File[grant] {
	return state.For[grant](dataDir, "tokens", server)
}

// TokenPath is the file that a login to the server writes.
func TokenPath(dataDir, server string) string { return grantFile(dataDir, server).Path }

// Handler returns what signs a server's requests, or nil if its entry brings credentials of its own.
func Handler(dataDir string, server config.MCPServer) (auth.OAuthHandler, error) {
	if !usesOAuth(server) {
		return nil, nil
	}
	if server.OAuth.ClientCredentials {
		return extauth.NewClientCredentialsHandler(&extauth.ClientCredentialsHandlerConfig{Credentials: credentials(server.OAuth)})
	}
	k := &Keeper{file: grantFile(dataDir, server.Name), server: server}
	return k, k.load()
}

func usesOAuth(server config.MCPServer) bool {
	for name := range server.Headers {
		if strings.EqualFold(name, "Authorization") {
			return false
		}
	}
	return server.URL != "" && server.HeadersHelper == ""
}

func credentials(o config.MCPOAuth) *oauthex.ClientCredentials {
	known := &oauthex.ClientCredentials{ClientID: o.ClientID}
	if o.ClientSecret != "" {
		known.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: o.ClientSecret}
	}
	return known
}

// Keeper signs requests with a stored login. It never involves a person.
type Keeper struct {
	file   state.File[grant]
	server config.MCPServer

	// mu also keeps a refresh token, which may be good for one use, from being used twice.
	mu    sync.Mutex
	grant *grant
}

func (k *Keeper) load() (err error) {
	if k.grant, err = k.file.Load(); k.grant != nil && (k.grant.URL != k.server.URL || k.grant.Token == nil) {
		k.grant = nil
	}
	return err
}

// TokenSource implements [auth.OAuthHandler].
func (k *Keeper) TokenSource(ctx context.Context) (oauth2.TokenSource, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.grant == nil {
		return nil, nil
	}
	if old := k.grant.Token; !old.Valid() && old.RefreshToken != "" {
		// A refusal is left for the server to confirm, with a 401.
		if err := k.renew(ctx, old.AccessToken); err != nil && !errors.Is(err, ErrNeedsLogin) {
			return nil, err
		}
	}
	if k.grant == nil {
		return nil, nil
	}
	return oauth2.StaticTokenSource(k.grant.Token), nil
}

// Authorize implements [auth.OAuthHandler].
func (k *Keeper) Authorize(ctx context.Context, _ *http.Request, resp *http.Response) error {
	_ = resp.Body.Close()
	k.mu.Lock()
	defer k.mu.Unlock()
	sent := strings.TrimPrefix(resp.Request.Header.Get("Authorization"), "Bearer ")
	if resp.StatusCode != http.StatusForbidden {
		return k.renew(ctx, sent)
	}
	challenges, _ := oauthex.ParseWWWAuthenticate(resp.Header.Values("WWW-Authenticate"))
	var missing []string
	for _, challenge := range challenges {
		missing = append(missing, strings.Fields(challenge.Params["scope"])...)
	}
	if err := k.load(); err != nil || k.grant == nil {
		return errors.Join(err, k.needsLogin(""))
	}
	if k.grant.Token.AccessToken != sent {
		return nil
	}
	k.grant.Scopes = union(k.grant.Scopes, missing)
	return errors.Join(k.needsLogin(fmt.Sprintf(" that grants %q", strings.Join(missing, " "))), k.file.Save(k.grant))
}

// renew replaces an access token, unless a login or another request has already done so.
func (k *Keeper) renew(ctx context.Context, stale string) error {
	if err := k.load(); err != nil {
		return err
	}
	g := k.grant
	if g != nil && g.Token.AccessToken != stale {
		return nil
	}
	if g == nil || g.Token.RefreshToken == "" {
		return k.needsLogin("")
	}
	// A rotated token must be stored even if the call that needed it is cancelled.
	client := &http.Client{Timeout: requestTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, client)
	// oauth2.Config cannot name the resource in a refresh, but this type can send any grant.
	token, err := (&clientcredentials.Config{
		ClientID: g.ClientID, ClientSecret: g.ClientSecret, TokenURL: g.TokenURL, AuthStyle: g.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.Token.RefreshToken}, "resource": {g.Resource}},
	}).Token(ctx)
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		if status := refusal.Response.StatusCode; status == http.StatusBadRequest || status == http.StatusUnauthorized {
			g.Token.RefreshToken = ""
			return k.needsLogin(", since the last one has ended")
		}
		err = errors.New(refusal.Response.Status)
	}
	if err != nil {
		return fmt.Errorf("refresh the token: %w", err)
	}
	g.Token = token
	return k.file.Save(g)
}

func (k *Keeper) needsLogin(detail string) error {
	return fmt.Errorf("%w%s: run `toolyard mcp login %q` with the server's --mcp-config and --data-dir", ErrNeedsLogin, detail, k.server.Name)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
