//go:build integration && linux

package speed

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
)

// Each case does its work at the usual size and at ten times that, on a new
// server each time, and gives the median of three.
func BenchmarkTenfold(b *testing.B) {
	for _, c := range []struct {
		name  string
		usual int
		work  func(b *testing.B, size int) (*server, func())
	}{
		{"tools", usualTools, func(b *testing.B, size int) (*server, func()) {
			s := startServer(b, size)
			search := s.searcher()
			return s, func() { medians(100, search) }
		}},
		{"sessions", 500, func(b *testing.B, size int) (*server, func()) {
			s := startServer(b, 0)
			return s, func() {
				for i := range size {
					s.turnOfOneRead(strconv.Itoa(i))()
				}
			}
		}},
		{"history", 1000, func(b *testing.B, size int) (*server, func()) {
			s := startServer(b, 0)
			turn := s.turnOfOneRead("s")
			for range size {
				turn()
			}
			return s, func() {
				watch := must(s.Watch(b.Context(), &pb.WatchRequest{SessionId: "s"}))
				for range 3 * size {
					must(watch.Recv())
				}
			}
		}},
		{"output", 2 << 20, func(b *testing.B, size int) (*server, func()) {
			s := startServer(b, 0)
			return s, func() {
				s.execute(&pb.ExecuteToolRequest{SessionId: "s", Name: "Bash"}, fmt.Sprintf(`{"command":"yes | head -c %d"}`, size))
			}
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			var seconds, memory [2][]float64
			for run := range 6 {
				s, work := c.work(b, c.usual*[]int{1, 10}[run%2])
				start := time.Now()
				work()
				seconds[run%2], memory[run%2] = append(seconds[run%2], time.Since(start).Seconds()), append(memory[run%2], s.memory("VmHWM"))
				s.Kill()
			}
			median := func(three []float64) float64 { return slices.Sorted(slices.Values(three))[1] }
			report(b, 1000*median(seconds[0]), 1000*median(seconds[1]), "ms", 10)
			b.ReportMetric(median(memory[1])/median(memory[0]), "x-memory")
		})
	}
}
