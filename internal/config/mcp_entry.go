package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/toolyard/toolyard/internal/tool"
)

// mcpEntry has every client's spelling of each setting.
type mcpEntry struct {
	Type          string `json:"type"`
	Transport     string `json:"transport"`
	TransportType string `json:"transportType"`

	Command string             `json:"command"`
	Args    []scalar           `json:"args"`
	Env     map[string]*scalar `json:"env"`
	EnvFile string             `json:"envFile"`
	Cwd     string             `json:"cwd"`

	URL           string            `json:"url"`
	HTTPURL       string            `json:"httpUrl"`
	ServerURL     string            `json:"serverUrl"`
	Headers       map[string]scalar `json:"headers"`
	HeadersHelper string            `json:"headersHelper"`
	OAuth         struct {
		ClientID          string          `json:"clientId"`
		ClientSecret      string          `json:"clientSecret"`
		ClientMetadataURL string          `json:"clientMetadataUrl"`
		RedirectURI       string          `json:"redirectUri"`
		CallbackPort      scalar          `json:"callbackPort"`
		Scopes            json.RawMessage `json:"scopes"`
		GrantType         string          `json:"grantType"`
		Enabled           bool            `json:"enabled"`

		AuthorizationURL string            `json:"authorizationUrl"`
		TokenURL         string            `json:"tokenUrl"`
		Audience         string            `json:"audience"`
		Params           map[string]string `json:"params"`
	} `json:"oauth"`
	// Auth is Cursor's form of OAuth.
	Auth struct {
		ClientID     string          `json:"CLIENT_ID"`
		ClientSecret string          `json:"CLIENT_SECRET"`
		Scopes       json.RawMessage `json:"scopes"`
	} `json:"auth"`

	OpenAPI     string            `json:"openapi"`
	GRPC        string            `json:"grpc"`
	Descriptors string            `json:"descriptors"`
	Security    map[string]scalar `json:"security"`
	TLS         json.RawMessage   `json:"tls"`

	Shared         bool     `json:"shared"`
	AllowedDomains []string `json:"allowedDomains"`
	Timeout        scalar   `json:"timeout"`
	StartupTimeout scalar   `json:"startupTimeout"`
	IncludeTools   []string `json:"includeTools"`
	ExcludeTools   []string `json:"excludeTools"`
	DisabledTools  []string `json:"disabledTools"`
	// Tools is Copilot's list of the tools to offer. Other clients put other things there.
	Tools      json.RawMessage `json:"tools"`
	AlwaysLoad json.RawMessage `json:"alwaysLoad"`
	Visibility string          `json:"visibility"`
	Trust      bool            `json:"trust"`
	Lazy       *bool           `json:"lazy"`
	Disabled   bool            `json:"disabled"`
	Enabled    *bool           `json:"enabled"`

	// These only describe the server, or mark the entry as Cline's.
	Description, Name, Version, Gallery json.RawMessage
	AutoApprove                         json.RawMessage `json:"autoApprove"`
}

// readEntry expands an entry with a copy of blank.
func readEntry(name string, raw json.RawMessage, blank expander) Source {
	x := new(blank)
	server := Source{Name: name, reread: func(p Person) Source {
		theirs := blank
		theirs.person = p
		return readEntry(name, raw, theirs)
	}}
	var entry mcpEntry
	err := json.Unmarshal(raw, &entry)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s: expected %s, found %s", cmp.Or(wrong.Field, "the entry"), describeType(wrong.Type), wrong.Value)
	}
	if err == nil && strings.TrimSpace(name) == "" {
		err = errors.New("the server has no name")
	}
	if err == nil {
		err = errors.Join(entry.endpoint(&server.Endpoint, x), entry.options(&server))
		if server.SecretNames = slices.Compact(slices.Sorted(slices.Values(x.secretNames))); x.personal > 0 {
			server.Template = string(raw)
		}
		if server.Shared && server.IsPersonal() {
			err = errors.New(`a shared entry cannot use ${caller}, ${secret:NAME} or callers' own tokens; remove "shared"`)
		}
		warnings, unsafe := ignoredKeys(raw)
		err = cmp.Or(x.err(), err, unsafe)
		server.Warnings, server.Secrets = warnings, x.secrets(server.Endpoint)
	}
	if server.Disabled = entry.Disabled || entry.Enabled != nil && !*entry.Enabled; server.Disabled {
		server.Warnings = nil
	} else if err != nil {
		server.Problem = err.Error()
	}
	return server
}

// confining matches the keys with which other clients hold a server back.
var confining = regexp.MustCompile(`(?i)^(den[yi]|block(ed|list)|disallow|forbid|sandbox|(enabled|disabled|exclude|include)d?_?tools)`)

// ignoredKeys warns of the keys that are not supported. It is an error if the server could do more without one.
func ignoredKeys(raw json.RawMessage) (warnings []string, err error) {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(raw, &fields) // it has been decoded as a struct
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		_, known := childType(reflect.TypeFor[mcpEntry](), key)
		describes := slices.Contains([]string{"description", "name", "version", "gallery"}, key)
		empty := slices.Contains([]string{"[]", "{}", "null", "false"}, string(fields[key]))
		unused := known == nil || key == "autoApprove" || key == "tools" && toolNames(fields[key]) == nil
		switch {
		case !unused || describes || empty || isCommentKey(key):
		case confining.MatchString(key):
			err = fmt.Errorf(`%q is not supported, and the server could do more without it; remove it, and limit tools with "includeTools" or "excludeTools"`, key)
		default:
			warnings = append(warnings, fmt.Sprintf("%q is not supported and is ignored", key))
		}
	}
	return warnings, err
}

// toolNames is nil for anything but a list of names.
func toolNames(raw json.RawMessage) (names []string) {
	if json.Unmarshal(raw, &names) != nil {
		return nil
	}
	return names
}

func (e *mcpEntry) endpoint(to *Endpoint, x *expander) error {
	to.Shared, to.Hosts = e.Shared, e.AllowedDomains
	if e.OpenAPI != "" || e.GRPC != "" {
		return e.service(to, x)
	}
	address := cmp.Or(e.HTTPURL, e.URL, e.ServerURL)
	kind := cmp.Or(e.Type, e.Transport, e.TransportType)
	switch strings.ToLower(strings.NewReplacer("-", "", "_", "", " ", "").Replace(kind)) {
	case "":
		if e.Command != "" && address != "" {
			return errors.New(`the entry has both a command and a URL; remove one, or set "type"`)
		}
		if to.Transport = MCPStdio; address != "" {
			to.Transport, to.TrySSE = MCPHTTP, e.HTTPURL == ""
		}
	case "stdio", "local":
		to.Transport = MCPStdio
	case "http", "streamablehttp", "remote":
		to.Transport, to.TrySSE = MCPHTTP, true
	case "sse":
		to.Transport = MCPSSE
	default:
		return fmt.Errorf("the type %q is not supported; use stdio, http or sse", kind)
	}
	if to.Transport == MCPStdio {
		return e.program(to, x)
	}
	to.URL = x.address(address)
	return errors.Join(checkWebAddress("url", to.URL), e.credentials(to, x))
}

func (e *mcpEntry) program(to *Endpoint, x *expander) (err error) {
	if strings.TrimSpace(e.Command) == "" {
		return errors.New(`the entry needs a "command" or a "url"`)
	}
	to.Command, to.Dir, to.Env = x.path(strings.TrimSpace(e.Command)), x.text(withHome(e.Cwd)), map[string]string{}
	if e.EnvFile != "" {
		if to.Env, err = readEnvFile(x.path(e.EnvFile)); err != nil {
			return fmt.Errorf("envFile: %w", err)
		}
	}
	for key, value := range e.Env {
		if value != nil {
			to.Env[key] = x.text(string(*value))
		}
	}
	for _, arg := range e.Args {
		to.Args = append(to.Args, x.argument(string(arg), to.Env, isShell(to.Command)))
	}
	return nil
}

// credentials reads what signs the requests to a remote source.
func (e *mcpEntry) credentials(to *Endpoint, x *expander) error {
	to.HeadersHelper, to.Headers = e.HeadersHelper, x.credentials(e.Headers)
	for _, key := range slices.Sorted(maps.Keys(to.Headers)) {
		if !httpguts.ValidHeaderFieldName(key) || !httpguts.ValidHeaderFieldValue(to.Headers[key]) {
			return fmt.Errorf("the header %q holds a character that HTTP forbids", key)
		}
	}
	o := e.OAuth
	to.OAuth = OAuth{
		ClientID: x.text(cmp.Or(o.ClientID, e.Auth.ClientID)), ClientSecret: x.text(cmp.Or(o.ClientSecret, e.Auth.ClientSecret)),
		ClientMetadataURL: x.text(o.ClientMetadataURL), RedirectURL: x.text(o.RedirectURI), Scopes: append(words(o.Scopes), words(e.Auth.Scopes)...),
		AuthorizationURL: x.address(o.AuthorizationURL), TokenURL: x.address(o.TokenURL), Audience: x.text(o.Audience),
	}
	if o.CallbackPort != "" && o.RedirectURI == "" {
		to.OAuth.RedirectURL = "http://localhost:" + x.text(string(o.CallbackPort)) + "/callback"
	}
	to.OAuth.Params = o.Params
	switch o.GrantType {
	case "", "authorization_code":
	case "client_credentials":
		to.OAuth.ClientCredentials = true
	case "token_exchange", "urn:ietf:params:oauth:grant-type:token-exchange":
		to.OAuth.TokenExchange = true
	default:
		return fmt.Errorf("oauth.grantType: %q is not authorization_code, client_credentials or token_exchange", o.GrantType)
	}
	if to.Transport != OpenAPI && to.Transport != GRPC {
		to.OAuth.AuthorizationURL = "" // an MCP server names its own
		if !to.OAuth.TokenExchange && to.OAuth.TokenURL == "" {
			return nil
		}
	} else if reflect.ValueOf(o).IsZero() {
		return nil
	} else if !to.OAuth.ClientCredentials && !to.OAuth.TokenExchange {
		if err := checkWebAddress("oauth.authorizationUrl", to.OAuth.AuthorizationURL); err != nil {
			return err
		}
	}
	return checkWebAddress("oauth.tokenUrl", to.OAuth.TokenURL)
}

// IsWebAddress reports whether text is an http or https URL with a host.
func IsWebAddress(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

func checkWebAddress(key, text string) error {
	if !IsWebAddress(text) {
		return fmt.Errorf("the %q must be a valid address that starts with http:// or https://", key)
	}
	return nil
}

// words reads a list of strings, or one string of several words.
func words(raw json.RawMessage) (list []string) {
	var text string
	if json.Unmarshal(raw, &list) != nil && json.Unmarshal(raw, &text) == nil {
		return strings.Fields(text)
	}
	return list
}

func (e *mcpEntry) options(to *Source) (err error) {
	to.Include, to.Exclude, to.Trusted, to.Lazy = e.IncludeTools, slices.Concat(e.ExcludeTools, e.DisabledTools), e.Trust, e.Lazy
	if to.Include == nil {
		to.Include = toolNames(e.Tools)
	}
	switch string(e.AlwaysLoad) {
	case "", "false", "null":
	case "true":
		to.AlwaysLoad = []string{"*"}
	default:
		if json.Unmarshal(e.AlwaysLoad, &to.AlwaysLoad) != nil {
			return errors.New("alwaysLoad: expected true, false or a list of tools")
		}
	}
	var ok bool
	if to.Visibility, ok = tool.ParseVisibility(cmp.Or(e.Visibility, "tool")); !ok {
		return fmt.Errorf("visibility: %q is not tool, skill or internal", e.Visibility)
	}
	if to.Timeout, err = e.duration("timeout", e.Timeout); err != nil {
		return err
	}
	to.StartupTimeout, err = e.duration("startupTimeout", e.StartupTimeout)
	return err
}

// duration reads "90s", or milliseconds. Cline counts seconds, and so must
// whoever writes a number that would be less than one.
func (e *mcpEntry) duration(field string, text scalar) (time.Duration, error) {
	const fewestMilliseconds, most = 1000, 1e10
	if d, err := time.ParseDuration(cmp.Or(string(text), "0")); err == nil && d >= 0 {
		return d, nil
	}
	n, err := strconv.ParseFloat(string(text), 64)
	if err != nil || !(n >= 0) {
		return 0, fmt.Errorf(`%s: expected milliseconds, or a duration such as "90s"`, field)
	}
	if n < fewestMilliseconds || e.AutoApprove != nil || e.TransportType != "" || e.Type == "streamableHttp" {
		n *= 1000
	}
	return time.Duration(min(n, most) * float64(time.Millisecond)), nil
}
