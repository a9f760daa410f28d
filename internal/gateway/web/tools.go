package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
)

const (
	searchLimit = 20
	// minScore is the least that does not read as 0.00.
	minScore = 0.005
	// lookupWait bounds everything that the Tools view asks, but for running a tool.
	lookupWait = 10 * time.Second
)

// Each part of the Tools view reports its own failure, so that the rest still shows.
type (
	toolsPage struct {
		Frame   frame
		Results toolResults
		Detail  toolDetail
		Servers serverList
	}
	toolResults struct {
		Query, Error string
		Tools        []*pb.ToolInfo
		// Search is nil when the tools are only listed, and NextPage is then set if there are more.
		Search   *pb.SearchToolsResponse
		NextPage string
		Later    bool
		Troubles map[string]*trouble
	}
	toolDetail struct {
		Tool    *pb.ToolInfo
		Trouble *trouble
		Error   string
	}
	// trouble is the state of a source whose tools cannot be used now, and what to do about it.
	trouble    struct{ State, Advice string }
	serverList struct {
		*pb.GetStatusResponse
		Error string
	}
)

func (s *Site) toolsPage(w http.ResponseWriter, r *http.Request) error {
	page := toolsPage{s.frame(r, "Tools"), s.findTools(r), s.findTool(r), s.serverList(r)}
	page.Frame.View = "tools"
	return s.render(w, http.StatusOK, "tools-page", page)
}

func (s *Site) toolResults(w http.ResponseWriter, r *http.Request) error {
	return s.render(w, http.StatusOK, "tool-results", s.findTools(r))
}

func (s *Site) toolDetail(w http.ResponseWriter, r *http.Request) error {
	return s.render(w, http.StatusOK, "tool-detail", s.findTool(r))
}

func (s *Site) servers(w http.ResponseWriter, r *http.Request) error {
	return s.render(w, http.StatusOK, "servers", s.serverList(r))
}

func (s *Site) findTools(r *http.Request) toolResults {
	ctx, cancel := context.WithTimeout(forCaller(r), lookupWait)
	defer cancel()
	query := strings.TrimSpace(r.FormValue("q"))
	troubles := s.serverList(r).Troubles()
	if query == "" {
		page, err := s.tools.ListTools(ctx, &pb.ListToolsRequest{PageToken: r.FormValue("page")})
		return toolResults{Tools: page.GetTools(), NextPage: page.GetNextPageToken(), Later: r.FormValue("page") != "", Troubles: troubles, Error: toolsFailure(err)}
	}
	found, err := s.tools.SearchTools(ctx, &pb.SearchToolsRequest{Query: query, Limit: searchLimit, Explain: true})
	tools := slices.DeleteFunc(found.GetTools(), func(t *pb.ToolInfo) bool { return t.Score < minScore })
	return toolResults{Query: query, Tools: tools, Search: found, Troubles: troubles, Error: toolsFailure(err)}
}

func (s *Site) findTool(r *http.Request) toolDetail {
	name := r.FormValue("tool")
	if name == "" {
		return toolDetail{}
	}
	ctx, cancel := context.WithTimeout(forCaller(r), lookupWait)
	defer cancel()
	found, err := s.tools.SearchTools(ctx, &pb.SearchToolsRequest{Query: "select:" + name})
	if len(found.GetTools()) == 0 {
		return toolDetail{Error: cmp.Or(toolsFailure(err), "There is no tool named "+name+".")}
	}
	return toolDetail{Tool: found.Tools[0], Trouble: s.serverList(r).Troubles()[found.Tools[0].Source]}
}

func (s *Site) serverList(r *http.Request) serverList {
	ctx, cancel := context.WithTimeout(forCaller(r), lookupWait)
	defer cancel()
	state, err := s.tools.GetStatus(ctx, &pb.GetStatusRequest{})
	return serverList{state, toolsFailure(err)}
}

// Troubles is by the source's name.
func (l serverList) Troubles() map[string]*trouble {
	troubles := map[string]*trouble{}
	for _, source := range l.GetMcpServers() {
		advice := map[pb.McpServerState]string{
			pb.McpServerState_MCP_SERVER_STATE_FAILED:      "The source " + source.Name + " is down. It is tried again by itself; `toolyard doctor` says more.",
			pb.McpServerState_MCP_SERVER_STATE_NEEDS_LOGIN: "The source " + source.Name + " needs a sign-in. " + howToSignIn(source),
			pb.McpServerState_MCP_SERVER_STATE_DISABLED:    "The source " + source.Name + " is turned off, or its entry cannot be used. Mend the entry in its configuration file.",
		}[source.State]
		if advice != "" {
			troubles[source.Name] = &trouble{word("MCP_SERVER_STATE_", source.State), advice}
		}
	}
	return troubles
}

// howToSignIn tells a caller's own login to a service from the operator's login to an MCP server.
func howToSignIn(source *pb.McpServerStatus) string {
	if source.PerCaller && (source.Transport == "openapi" || source.Transport == "grpc") {
		return "Run one of its tools, which gives you a link."
	}
	return "Run `toolyard mcp login " + source.Name + "`."
}

func toolsFailure(err error) string {
	if code := status.Code(err); code == codes.Unavailable || code == codes.DeadlineExceeded {
		return "The tool server does not answer. Start it with `toolyard serve`, or check the gateway's --tools."
	} else if code == codes.Unauthenticated {
		return "The tool server does not accept this gateway. Give the gateway `--tools-token-file` or a client certificate."
	}
	return status.Convert(err).Message()
}
