package app_test

import (
	"bufio"
	"bytes"
	"net/http"
	"slices"
	"testing"
	"time"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/gateway/app/gatewaytest"
	"github.com/toolyard/toolyard/internal/gateway/llm/llmtest"
)

// BenchmarkToken times a token from the model's endpoint to a reader: one that
// reads the endpoint itself, and one behind the gateway. The difference is what the gateway adds.
func BenchmarkToken(b *testing.B) {
	for _, provider := range llmtest.Providers() {
		b.Run(provider, func(b *testing.B) {
			relayed, direct := make(chan string), make(chan string)
			model := llmtest.Start(b, provider, llmtest.Reply{Text: "first", Pieces: relayed}, llmtest.Reply{Pieces: direct})
			s := gatewaytest.Start(b, apptest.Start(b).Addr, model).Send(&pb.ChatRequest{Text: "go"}).UntilDraft("first")

			path := map[string]string{llmtest.Anthropic: "/v1/messages", llmtest.OpenAI: "/chat/completions", llmtest.Responses: "/responses"}[provider]
			req, _ := http.NewRequestWithContext(b.Context(), http.MethodPost, model.URL+path, bytes.NewReader(model.Last().Body))
			req.Header.Set("Authorization", "Bearer "+llmtest.Key)
			response, err := http.DefaultClient.Do(req)
			if err != nil {
				b.Fatal(err)
			}
			defer response.Body.Close()
			lines := bufio.NewScanner(response.Body)

			times := map[string][]time.Duration{}
			for b.Loop() {
				began := time.Now()
				direct <- "token "
				for lines.Scan() && !bytes.Contains(lines.Bytes(), []byte("token ")) {
				}
				between := time.Now()
				relayed <- "token "
				s.Until(func(r *pb.ChatResponse) bool { return r.GetDraft() != nil })
				times["direct"], times["gateway"] = append(times["direct"], between.Sub(began)), append(times["gateway"], time.Since(between))
			}
			for name, all := range times {
				slices.Sort(all)
				b.ReportMetric(float64(all[len(all)/2].Microseconds()), name+"-p50-µs")
				b.ReportMetric(float64(all[len(all)*99/100].Microseconds()), name+"-p99-µs")
			}
		})
	}
}
