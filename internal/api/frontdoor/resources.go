package frontdoor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/yosida95/uritemplate/v3"

	"github.com/toolyard/toolyard/internal/run/runlog"
	"github.com/toolyard/toolyard/internal/source/mcp/resources"
	"github.com/toolyard/toolyard/internal/tool"
)

// qualifier starts toolyard://SERVER/URI, which names a resource together with its server.
const qualifier = "toolyard://"

// resources lists what the caller may read. A URI stays as it is, since results link to it, unless an earlier server has it too.
func (d *Door) resources(ctx context.Context, key tool.Key) []resources.Listed {
	all, err := d.opts.Upstreams().Resources(ctx, key)
	if err != nil {
		d.opts.Log.WarnContext(ctx, "an MCP client's list of resources is not complete", "error", err)
	}
	taken := map[string]bool{}
	for i := range all {
		uri := &all[i].URI
		if *uri == "" {
			uri = &all[i].Template
		}
		if taken[*uri] || strings.HasPrefix(*uri, qualifier) {
			*uri = qualifier + url.PathEscape(all[i].Server) + "/" + *uri
		}
		taken[*uri] = true
	}
	return all
}

func (d *Door) listResources(ctx context.Context, req request) (*mcp.ListResourcesResult, *mcp.ListResourceTemplatesResult) {
	plain := &mcp.ListResourcesResult{Resources: []*mcp.Resource{}, Cacheable: private()}
	templates := &mcp.ListResourceTemplatesResult{ResourceTemplates: []*mcp.ResourceTemplate{}, Cacheable: private()}
	if d.opts.Mark.IsIn(req.ClientCapabilities()) {
		return plain, templates
	}
	for _, r := range d.resources(ctx, d.requester(ctx, req).key()) {
		if r.Template == "" {
			plain.Resources = append(plain.Resources, &mcp.Resource{URI: r.URI, Name: cmp.Or(r.Name, r.URI), Description: r.Description, MIMEType: r.MIMEType})
		} else {
			templates.ResourceTemplates = append(templates.ResourceTemplates,
				&mcp.ResourceTemplate{URITemplate: r.Template, Name: cmp.Or(r.Name, r.Template), Description: r.Description, MIMEType: r.MIMEType})
		}
	}
	return plain, templates
}

// locate returns the server that has a resource, and its own URI for it.
func (d *Door) locate(ctx context.Context, key tool.Key, uri string) (server, own string) {
	if rest, ok := strings.CutPrefix(uri, qualifier); ok {
		server, own, _ = strings.Cut(rest, "/")
		server, _ = url.PathUnescape(server) // a malformed name is no server's
		return server, own
	}
	// A lone server needs no list, and may have resources that it only links to.
	if servers := d.opts.Upstreams().WithResources(ctx, key); len(servers) == 1 {
		return servers[0], uri
	}
	for _, r := range d.resources(ctx, key) {
		if r.URI == uri {
			return r.Server, uri
		}
		if template, err := uritemplate.New(r.Template); server == "" && r.Template != "" && err == nil && template.Regexp().MatchString(uri) {
			server = r.Server
		}
	}
	return server, uri
}

func (d *Door) readResource(ctx context.Context, req *mcp.ReadResourceRequest) (mcp.Result, error) {
	from, questions, err := d.identify(ctx, req, attempt{state: req.Params.RequestState, answers: req.Params.InputResponses, call: runlog.Call{Name: resources.ReadTool}})
	if err != nil {
		return nil, err
	} else if questions != nil {
		return &mcp.ReadResourceResult{InputRequests: questions, RequestState: askingRoots, Cacheable: private()}, nil
	}
	server, uri := d.locate(ctx, from.key(), req.Params.URI)
	if server == "" {
		return nil, mcp.ResourceNotFoundError(req.Params.URI)
	}
	response, err := d.fetch(ctx, req, from, resources.ReadTool, map[string]any{"server": server, "uri": uri})
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
		refusal.Data, _ = json.Marshal(map[string]string{"uri": req.Params.URI}) // strings only
	}
	if err != nil {
		return nil, err
	}
	var read struct{ Contents []*mcp.ResourceContents }
	if !d.decode(ctx, from, response.Result, &read) {
		read.Contents = []*mcp.ResourceContents{{URI: req.Params.URI, Text: textOf(response.Result)}}
	}
	for _, part := range read.Contents {
		if part != nil && part.URI == uri {
			part.URI = req.Params.URI
		}
	}
	return &mcp.ReadResourceResult{Contents: read.Contents, Cacheable: private()}, nil
}
