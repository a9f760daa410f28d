package openapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/source"
)

// Options are what a connection needs beside its endpoint.
type Options struct {
	// Bearer is nil without OAuth.
	Bearer source.Bearer
	// Cache holds the description for all of a source's connections. Only the one that Shares fills it,
	// since what a service gives one caller is not for the others.
	Cache        *Cache
	Shares       bool
	ToolsChanged func()
}

// Cache saves each caller's connection from reading a large description again. Its zero value is ready.
type Cache struct{ current atomic.Pointer[loaded] }

type loaded struct {
	*service
	from string
}

// Conn implements [source.Conn].
type Conn struct {
	source.Life
	endpoint config.Endpoint
	opts     Options
	sender   *sender
	own      atomic.Pointer[service]
}

// Dial prepares a connection. Nothing is read or sent before [Conn.List].
func Dial(endpoint config.Endpoint, opts Options) (*Conn, error) {
	sender, err := newSender(endpoint.TLS)
	if err != nil {
		return nil, err
	}
	c := &Conn{Life: source.NewLife(), endpoint: endpoint, opts: opts, sender: sender}
	if opts.Shares && !config.IsWebAddress(endpoint.Description) {
		config.OnChange(c.Context(), endpoint.Description, opts.ToolsChanged)
	}
	return c, nil
}

// Transport implements [source.Conn].
func (c *Conn) Transport() string { return config.OpenAPI }

// Close implements [source.Conn].
func (c *Conn) Close() {
	c.End(errors.New("the connection was closed"))
	c.sender.transport.CloseIdleConnections()
}

// service returns nil before the first listing.
func (c *Conn) service() *service {
	if shared := c.opts.Cache.current.Load(); shared != nil && shared.from == c.endpoint.Description {
		return shared.service
	}
	return c.own.Load()
}

// List implements [source.Conn].
func (c *Conn) List(ctx context.Context) (source.Listing, error) {
	s := c.service()
	if c.opts.Shares || s == c.own.Load() {
		text, err := c.read(ctx)
		if err != nil {
			return source.Listing{}, err
		}
		if s, err = readService(text, c.endpoint.HeaderNames); err != nil {
			return source.Listing{}, fmt.Errorf("the description cannot be used: %w", err)
		}
	}
	if _, err := c.base(s); err != nil {
		return source.Listing{}, err
	}
	if c.opts.Shares {
		c.opts.Cache.current.Store(&loaded{s, c.endpoint.Description})
	} else if s != c.service() {
		c.own.Store(s)
	}
	listing := s.listing
	listing.Warnings = slices.Concat(s.unknownSchemes(c.endpoint.Security), listing.Warnings)
	return listing, nil
}

func (c *Conn) read(ctx context.Context) ([]byte, error) {
	if !config.IsWebAddress(c.endpoint.Description) {
		return config.ReadLargeText(c.endpoint.Description, source.MaxMessageBytes)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.endpoint.Description, nil)
	if err != nil {
		return nil, errors.New("the description's URL is not valid")
	}
	// The credentials are for the service. A description that is kept elsewhere is fetched without them.
	token := ""
	if service, err := url.Parse(cmp.Or(c.endpoint.URL, c.endpoint.Description)); err == nil && sameOrigin(service, req.URL) {
		if token, err = c.authorize(ctx, req.Header); err != nil {
			return nil, err
		}
	}
	resp, err := c.sender.send(req)
	if err != nil {
		return nil, fmt.Errorf("fetch the description: %w", err)
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("fetch the description: HTTP %s", resp.Status), c.noteRefusal(ctx, resp, token))
	}
	return readAll(resp.Body)
}

var errTooLarge = fmt.Errorf("the response is larger than the limit of %d MiB", source.MaxMessageBytes>>20)

// readAll returns what it has read, even with an error.
func readAll(body io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(body, source.MaxMessageBytes+1))
	if len(data) > source.MaxMessageBytes {
		return data[:source.MaxMessageBytes], errTooLarge
	}
	return data, err
}

// base returns the address that operations' paths are added to.
func (c *Conn) base(s *service) (*url.URL, error) {
	described, err := url.Parse(s.server)
	if err != nil {
		described = &url.URL{}
	}
	if c.endpoint.URL != "" {
		base, err := url.Parse(c.endpoint.URL)
		if err == nil && strings.Trim(base.Path, "/") == "" && !described.IsAbs() {
			base = base.JoinPath(described.Path)
		}
		return base, err
	}
	if !config.IsWebAddress(c.endpoint.Description) {
		if !config.IsWebAddress(s.server) || described.Host == "" {
			return nil, errors.New(`the description does not say where the service is; add "url"`)
		}
		return described, nil
	}
	from, err := url.Parse(c.endpoint.Description)
	if err != nil {
		return nil, errors.New("the description's URL is not valid")
	}
	// Whoever serves the description must not choose where calls and credentials go.
	if described.Path = cmp.Or(described.Path, "/"); !sameOrigin(from, from.ResolveReference(described)) {
		return nil, fmt.Errorf(`the description puts the service at %.100q, which is not where it came from; add "url" to say where calls go`, s.server)
	}
	return from.ResolveReference(described), nil
}

// Probe opens a connection and sends nothing, since no request is known to be harmless.
func (c *Conn) Probe(ctx context.Context) error {
	target, err := c.base(c.service())
	if err != nil {
		return err
	}
	if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: target}); proxy != nil {
		target = proxy
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", hostAndPort(target))
	if err != nil {
		return source.Unreachable(fmt.Errorf("cannot reach %s: %w", target.Host, err))
	}
	return conn.Close()
}
