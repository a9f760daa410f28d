package llm

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	// DefaultIdleTimeout allows for a local model that reads a long prompt in silence.
	DefaultIdleTimeout = 5 * time.Minute
	maxErrorBytes      = 64 << 10
	// minSecretBytes tells a key from a placeholder such as "none", which may be a word in a message.
	minSecretBytes = 12
)

// Client returns the HTTP client for an SDK. It turns silence, and any response
// but a stream, into an [Error]. It follows no redirect, which could take the key elsewhere.
func (e Endpoint) Client() *http.Client {
	base := http.DefaultTransport.(*http.Transport).Clone()
	base.MaxIdleConnsPerHost = 64
	return &http.Client{Transport: &transport{base: base, idle: cmp.Or(e.IdleTimeout, DefaultIdleTimeout), key: e.APIKey}}
}

type transport struct {
	base http.RoundTripper
	idle time.Duration
	key  string
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	body := &watchedBody{ctx: ctx, cancel: cancel, idle: t.idle}
	body.timer = time.AfterFunc(t.idle, func() {
		cancel(&Error{Class: Transient, Message: fmt.Sprintf("the provider was silent for %v", t.idle)})
	})
	response, err := t.base.RoundTrip(req.WithContext(ctx))
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		body.stop()
		return nil, err
	}
	body.ReadCloser, response.Body = response.Body, body
	contentType := response.Header.Get("Content-Type")
	if response.StatusCode == http.StatusOK && !strings.HasPrefix(contentType, "text/html") && !strings.HasPrefix(contentType, "application/json") {
		return response, nil
	}
	defer body.Close()
	raw, _ := io.ReadAll(io.LimitReader(body, maxErrorBytes)) // the status alone will do
	text := string(raw)
	if len(t.key) >= minSecretBytes {
		text = strings.ReplaceAll(text, t.key, "[key]")
	}
	failure := ParseError(response.StatusCode, text)
	failure.RetryAfter = retryAfter(response.Header)
	if response.StatusCode == http.StatusOK {
		failure.Message = "the answer is not an event stream, so check --base-url: " + failure.Message
	}
	return nil, failure
}

func retryAfter(header http.Header) time.Duration {
	for _, h := range []struct {
		name string
		unit time.Duration
	}{{"Retry-After-Ms", time.Millisecond}, {"Retry-After", time.Second}} {
		if n, err := strconv.ParseFloat(header.Get(h.name), 64); err == nil && n >= 0 {
			return time.Duration(min(n, 1e9) * float64(h.unit))
		}
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}

// watchedBody fails once nothing has come for too long.
type watchedBody struct {
	io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
	idle   time.Duration
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.timer.Reset(b.idle)
	if err != nil && b.ctx.Err() != nil {
		err = context.Cause(b.ctx)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.stop()
	return b.ReadCloser.Close()
}

func (b *watchedBody) stop() {
	b.timer.Stop()
	b.cancel(nil)
}
