package openapi

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/otel/propagation"
	"golang.org/x/net/html/charset"
	"golang.org/x/net/http/httpguts"

	"github.com/toolyard/toolyard/internal/source"
	"github.com/toolyard/toolyard/internal/tool"
)

// request is the parts of an HTTP request, escaped.
type request struct {
	path           string
	query, cookies []string
	header         http.Header
	body           []byte
}

// CallTool implements [source.Conn].
func (c *Conn) CallTool(ctx context.Context, _ source.Caller, name string, input json.RawMessage) (tool.Result, error) {
	s := c.service()
	op := s.operations[name]
	if op == nil {
		return tool.Result{}, fmt.Errorf("%w: its description no longer has the operation", source.ErrNotSent)
	}
	parts, err := op.request(maps.Collect(members(gjson.ParseBytes(input)))) // of a repeated key, the last was checked
	if err != nil {
		return tool.Failf("Nothing was sent: %v.", err), nil
	}
	s.sign(parts, op, c.endpoint.Security)
	base, err := c.base(s)
	if err != nil {
		return tool.Result{}, fmt.Errorf("%w: %w", source.ErrNotSent, err)
	}
	req, err := parts.at(ctx, op.method, base)
	var token string
	if err == nil {
		token, err = c.authorize(ctx, req.Header)
	}
	if err != nil {
		return tool.Result{}, fmt.Errorf("%w: %w", source.ErrNotSent, err)
	}
	resp, err := c.sender.send(req)
	if err != nil {
		return tool.Result{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	data, cut, err := readResponse(ctx, resp)
	if err != nil {
		return tool.Result{}, err
	}
	_ = c.noteRefusal(ctx, resp, token) // if that leaves no login, the next call asks for one
	result := resultOf(resp, data)
	if cut {
		result.Content = append(result.Content, tool.Content{Text: "The stream had not ended, and was closed here."})
	}
	return result, nil
}

// readResponse cuts a stream of events short, and keeps what has come.
func readResponse(ctx context.Context, resp *http.Response) (data []byte, cut bool, err error) {
	mediaType, _, _ := strings.Cut(resp.Header.Get("Content-Type"), ";")
	if mediaType != "text/event-stream" && mediaType != "application/x-ndjson" {
		data, err = readAll(resp.Body)
		return data, false, err
	}
	end := time.AfterFunc(source.StreamTime(ctx), func() { _ = resp.Body.Close() })
	data, err = readAll(resp.Body)
	if timedOut := !end.Stop() && err != nil && ctx.Err() == nil; timedOut || errors.Is(err, errTooLarge) {
		return bytes.ToValidUTF8(data, nil), true, nil // the cut may fall within a character
	}
	return data, false, err
}

// wasNotCarriedOut reports whether a response is an error, or says that a change must be sent to another address.
func wasNotCarriedOut(resp *http.Response) bool {
	switch resp.StatusCode {
	case http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return resp.Request.Method != http.MethodGet && resp.Request.Method != http.MethodHead
	}
	return resp.StatusCode >= http.StatusBadRequest
}

func (op *operation) request(inputs map[string]gjson.Result) (r *request, err error) {
	r = &request{header: http.Header{"Accept": {"application/json, */*;q=0.8"}, "User-Agent": {"toolyard"}}}
	segments := map[string]string{}
	for _, p := range op.parameters {
		switch value := inputs[p.key]; {
		case p.in == "path":
			if segments["{"+p.name+"}"], err = p.segment(value); err != nil {
				return nil, err
			}
		case value.Type == gjson.Null:
		case p.in == "query":
			r.query = append(r.query, p.pairs(value)...)
		case p.in == "cookie":
			r.cookies = append(r.cookies, p.pairs(value)...)
		case !httpguts.ValidHeaderFieldValue(p.header(value)):
			return nil, fmt.Errorf("%s is a header, which cannot hold line breaks or control characters", p.key)
		default:
			r.header.Set(p.name, p.header(value))
		}
	}
	// Some descriptions tell operations on one path apart by a fragment, or fix a query there.
	path, _, _ := strings.Cut(op.path, "#")
	path, query, hasQuery := strings.Cut(placeholders.ReplaceAllStringFunc(path, func(name string) string { return segments[name] }), "?")
	if r.path = path; hasQuery {
		r.query = append(r.query, query)
	}
	if value, given := inputs["body"]; given && op.body != nil {
		var contentType string
		r.body, contentType, err = op.body.encode(value)
		r.header.Set("Content-Type", contentType)
	}
	return r, err
}

func (r *request) at(ctx context.Context, method string, base *url.URL) (*http.Request, error) {
	root := url.URL{Scheme: base.Scheme, User: base.User, Host: base.Host}
	address := root.String() + "/" + strings.TrimPrefix(strings.TrimSuffix(base.EscapedPath(), "/")+r.path, "/")
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(r.body))
	if err != nil {
		return nil, errors.New("the operation's path is not valid in a URL")
	}
	req.Header, req.URL.RawQuery = r.header, strings.Trim(base.RawQuery+"&"+strings.Join(r.query, "&"), "&")
	if len(r.cookies) > 0 {
		req.Header.Set("Cookie", strings.Join(r.cookies, "; "))
	}
	return req, nil
}

// authorize adds the operator's headers, the trace and the OAuth token, which it returns.
func (c *Conn) authorize(ctx context.Context, header http.Header) (token string, err error) {
	for name, value := range c.endpoint.Headers {
		header.Set(name, value)
	}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
	if c.opts.Bearer != nil {
		token, err = c.opts.Bearer.Token(ctx)
		header.Set("Authorization", "Bearer "+token)
	}
	return token, err
}

// noteRefusal has a refused token replaced for the next request. This one is not repeated, since it did arrive.
func (c *Conn) noteRefusal(ctx context.Context, resp *http.Response, token string) error {
	if resp.StatusCode != http.StatusUnauthorized || token == "" {
		return nil
	}
	return c.opts.Bearer.Refused(ctx, token)
}

// resultOf gives the body, with the status and the few headers that say what to do next.
func resultOf(resp *http.Response, data []byte) (result tool.Result) {
	var notes []string
	if resp.StatusCode >= http.StatusMultipleChoices || resp.StatusCode == http.StatusAccepted || len(data) == 0 {
		notes = append(notes, "HTTP "+resp.Status)
	}
	for _, name := range []string{"Location", "Link", "Retry-After", "X-Next-Page"} {
		if value := resp.Header.Get(name); value != "" {
			notes = append(notes, name+": "+value)
		}
	}
	if len(notes) > 0 {
		result = tool.Text(strings.Join(notes, "\n"))
	}
	if wasNotCarriedOut(resp) {
		result.Status = tool.Failed
	}
	contentType := resp.Header.Get("Content-Type")
	switch sniffed := http.DetectContentType(data); {
	case len(data) == 0:
	case utf8.Valid(data) && !bytes.ContainsRune(data, 0):
		if result.Content = append(result.Content, tool.Content{Text: string(data)}); strings.Contains(contentType, "json") && json.Valid(data) {
			result.Structured = data
		}
	case strings.HasPrefix(sniffed, "image/"):
		result.Content = append(result.Content, tool.Content{Image: data, MIMEType: sniffed})
	case strings.HasPrefix(contentType, "text/"):
		encoding, _, _ := charset.DetermineEncoding(data, contentType)
		text, _ := encoding.NewDecoder().Bytes(data) // decoders replace what they cannot read
		result.Content = append(result.Content, tool.Content{Text: string(text)})
	default:
		result.Content = append(result.Content, tool.Content{Text: fmt.Sprintf("[%s, %d bytes, here in base64.]\n%s", contentType, len(data), base64.StdEncoding.EncodeToString(data))})
	}
	return result
}
