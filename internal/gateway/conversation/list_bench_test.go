package conversation_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/conversation"
	"github.com/toolyard/toolyard/internal/gateway/store"
	"github.com/toolyard/toolyard/internal/store/sqldb"
	"github.com/toolyard/toolyard/internal/testkit"
)

// BenchmarkSearch looks for a word that none of 1,000 conversations has. Each has 20 kB of answers and
// 200 kB of other entries. The first search reads them all, and the later ones only their saved words.
func BenchmarkSearch(b *testing.B) {
	db := testkit.Must(store.Open(b.Context(), sqldb.Options{Path: filepath.Join(b.TempDir(), "gateway.db")}))
	defer db.Close()
	vocabulary := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 1, 50_000)
	for i := range 1000 {
		var entries []*pb.Entry
		for range 20 {
			var answer strings.Builder
			for answer.Len() < 1000 {
				fmt.Fprintf(&answer, "word%d ", vocabulary.Uint64())
			}
			entries = append(entries, &pb.Entry{Kind: &pb.Entry_Text{Text: &pb.ModelText{Text: answer.String()}}},
				&pb.Entry{Kind: &pb.Entry_Thinking{Thinking: &pb.ModelText{Text: strings.Repeat("x", 10_000)}}})
		}
		run := &store.Run{Key: store.Key{ID: fmt.Sprint(i)}, Conversation: fmt.Sprint(i), Session: fmt.Sprint(i), Input: []byte("{}")}
		testkit.Check(db.Start(b.Context(), "title", run, &pb.Entry{}))
		run.ID += "b"
		testkit.Check(db.Enqueue(b.Context(), run, entries...))
	}
	service := &conversation.Service{}
	service.Store = db
	search := func() {
		_, _, err := service.List(b.Context(), "", "absent", store.Cursor{}, 50)
		testkit.Check(err)
	}
	began := time.Now()
	search()
	first := time.Since(began)
	for b.Loop() {
		search()
	}
	b.ReportMetric(float64(first)*float64(b.N)/float64(b.Elapsed()), "first/later")
}
