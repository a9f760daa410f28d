package web_test

import (
	"bufio"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/gateway/app/gatewaytest"
	"github.com/toolyard/toolyard/internal/gateway/llm/llmtest"
)

// shape is a kind of long answer: its head, and then its body over and over.
type shape struct{ name, head, body string }

func shapes() []shape {
	return []shape{
		{"paragraphs", "", strings.Repeat("Some **bold** words, and `code` among them. ", 10) + "\n\n"},
		{"one line", "", "and on it goes "},
		{"code", "```go\n", "if n := len(items); n > 10 {\n\treturn fmt.Errorf(\"%d is too many\", n)\n}\n"},
		{"table", "| name | size |\n|---|--:|\n", "| a file | 12 kB |\n"},
		{"list", "", "- an item\n  - and one within it\n"},
	}
}

// answer is a reply under way, and a page's stream of it.
type answer struct {
	testing.TB
	pieces chan string
	events *bufio.Scanner
}

func startAnswer(t testing.TB, text string) answer {
	a := answer{TB: t, pieces: make(chan string)}
	gateway := gatewaytest.Start(t, apptest.Start(t).Addr, llmtest.Start(t, llmtest.OpenAI, llmtest.Reply{Pieces: a.pieces}))
	id := gateway.Send(&pb.ChatRequest{Text: "go"}).Conversation
	response, err := http.Get("http://" + gateway.HTTPAddr + "/c/" + id + "/events?after=0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = response.Body.Close() })
	a.events = bufio.NewScanner(response.Body)
	a.events.Buffer(nil, 64<<20)
	a.pieces <- text + "\nbegun\n"
	for a.events.Scan() && !strings.Contains(a.events.Text(), "begun") {
	}
	return a
}

// write streams a token, and returns the size of the event that carries it.
func (a answer) write(token string) int {
	a.pieces <- token
	for a.events.Scan() {
		if strings.HasPrefix(a.events.Text(), "data:") {
			return len(a.events.Bytes())
		}
	}
	a.Fatalf("the stream ended: %v", a.events.Err())
	return 0
}

func (s shape) text(size int) string { return s.head + strings.Repeat(s.body, size/len(s.body)) }

func TestATokenOfALongAnswerIsASmallEvent(t *testing.T) {
	for _, s := range shapes() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			a := startAnswer(t, s.text(50_000))
			for token := range strings.SplitAfterSeq(s.text(1500)[len(s.head):]+".", " ") {
				if size := a.write(token); size > 6000 {
					t.Fatalf("%q took %d bytes", token, size)
				}
			}
		})
	}
}

// BenchmarkToken times a token from the model's endpoint to the page's stream, after a short text and a long one.
func BenchmarkToken(b *testing.B) {
	for _, s := range shapes() {
		for _, size := range []int{1000, 100_000} {
			b.Run(fmt.Sprint(s.name, "/", size), func(b *testing.B) {
				a, tokens := startAnswer(b, s.text(size)), slices.DeleteFunc(strings.SplitAfter(s.body, " "), func(s string) bool { return s == "" })
				a.write(" ")
				var times []time.Duration
				sent := 0
				for b.Loop() {
					began := time.Now()
					sent += a.write(tokens[len(times)%len(tokens)])
					times = append(times, time.Since(began))
				}
				slices.Sort(times)
				b.ReportMetric(float64(times[len(times)/2].Microseconds()), "p50-µs")
				b.ReportMetric(float64(times[len(times)*99/100].Microseconds()), "p99-µs")
				b.ReportMetric(float64(sent/len(times)), "B/token")
			})
		}
	}
}
