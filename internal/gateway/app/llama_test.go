//go:build integration

package app_test

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/gateway/app"
	"github.com/toolyard/toolyard/internal/gateway/app/gatewaytest"
	"github.com/toolyard/toolyard/internal/gateway/llm/llmtest"
)

func startLlama(t *testing.T, model string) (url string) {
	if _, err := os.Stat(model); err != nil {
		t.Fatalf("%v; run .ci/install.d/50-gateway.sh", err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	_ = listener.Close()
	server := exec.CommandContext(t.Context(), "llama-server", "--model", model, "--host", "127.0.0.1", "--port", port, "--jinja",
		"--chat-template-file", "testdata/smollm2.jinja", "--ctx-size", "1024", "--parallel", "1", "--temp", "0", "--threads", "1", "--no-warmup")
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	url = "http://127.0.0.1:" + port
	eventually(t, "llama-server", func() bool {
		response, err := http.Get(url + "/health")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return url + "/v1"
}

// llama.cpp speaks all three APIs. The model is too small to be judged, so this checks the protocol only.
func TestARealLocalModel(t *testing.T) {
	url, tools := startLlama(t, os.ExpandEnv("$TOOLS/llama/smollm2-135m.gguf")), apptest.Start(t)
	for _, provider := range llmtest.Providers() {
		t.Run(provider, func(t *testing.T) {
			g := gatewaytest.Start(t, tools.Addr, nil, func(c *app.Config) {
				c.Model, c.MaxSteps = app.ModelConfig{Provider: provider, Model: "smollm2", BaseURL: url, APIKey: "none", MaxTokens: 24}, 2
			})
			req := &pb.ChatRequest{Text: "What is the capital of France?", Limits: &pb.ToolLimits{AllowedTools: []string{"Glob"}}}
			for round := range 2 {
				s := g.Send(req).Finish()
				end := s.Entries[len(s.Entries)-1].GetRunEnded()
				if end.Status != gatewaytest.Completed && end.Status != gatewaytest.Limited || end.Usage.OutputTokens == 0 || round == 1 && end.Usage.CacheReadTokens == 0 {
					t.Fatalf("message %d ended with %v", round, end)
				}
				req.ConversationId = s.Conversation
			}
			// The gateway was not told how small the window is.
			req.Text = strings.Repeat("Paris is large. ", 250)
			contains(t, "the entries", strings.Join(g.Send(req).Finish().Entries.Kinds(), " "), "compaction")
		})
	}
}
