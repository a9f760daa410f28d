package web

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/transcript"
)

const (
	searchLimit = 20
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
	}
	toolDetail struct {
		Tool  *pb.ToolInfo
		Error string
	}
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
	if query == "" {
		page, err := s.tools.ListTools(ctx, &pb.ListToolsRequest{PageToken: r.FormValue("page")})
		return toolResults{Tools: page.GetTools(), NextPage: page.GetNextPageToken(), Later: r.FormValue("page") != "", Error: toolsFailure(err)}
	}
	found, err := s.tools.SearchTools(ctx, &pb.SearchToolsRequest{Query: query, Limit: searchLimit, Explain: true})
	return toolResults{Query: query, Tools: found.GetTools(), Search: found, Error: toolsFailure(err)}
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
	return toolDetail{Tool: found.Tools[0]}
}

func (s *Site) serverList(r *http.Request) serverList {
	ctx, cancel := context.WithTimeout(forCaller(r), lookupWait)
	defer cancel()
	state, err := s.tools.GetStatus(ctx, &pb.GetStatusRequest{})
	return serverList{state, toolsFailure(err)}
}

func toolsFailure(err error) string {
	if code := status.Code(err); code == codes.Unavailable || code == codes.DeadlineExceeded {
		return "The tool server does not answer. Start it with `toolyard serve`, or check the gateway's --tools."
	}
	return status.Convert(err).Message()
}

// runTool runs one call without a session, so leaving the page cancels it.
func (s *Site) runTool(w http.ResponseWriter, r *http.Request) error {
	name, input := r.PostFormValue("tool"), cmp.Or(strings.TrimSpace(r.PostFormValue("input")), "{}")
	if err := json.Unmarshal([]byte(input), new(json.RawMessage)); err != nil {
		return invalid("the input is not JSON: %v", err)
	}
	ran, err := s.tools.ExecuteTool(forCaller(r), &pb.ExecuteToolRequest{Name: name, Arguments: &pb.ExecuteToolRequest_InputJson{InputJson: input}})
	if err != nil {
		return status.Error(status.Code(err), toolsFailure(err))
	}
	call := &transcript.Call{Label: name, Result: ran.Result}
	return s.render(w, http.StatusOK, "tool-run", &transcript.Card{Kind: transcript.Tool, State: transcript.ResultState(ran.Result.GetStatus()), Call: call})
}
