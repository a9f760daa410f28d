package store_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"sync"
	"testing"
	"time"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/llm"
	"github.com/toolyard/toolyard/internal/gateway/store"
	"github.com/toolyard/toolyard/internal/store/sqldb"
)

func TestSQLite(t *testing.T) {
	conform(t, func(t *testing.T) sqldb.Options { return sqldb.Options{Path: filepath.Join(t.TempDir(), "gateway.db")} })
}

// conform checks the store's promises. Each call to locate gives an empty database.
func conform(t *testing.T, locate func(*testing.T) sqldb.Options) {
	for name, check := range map[string]func(subject){
		"racing writers leave no gap":             racingWritersLeaveNoGap,
		"runs are claimed in order, one an agent": runsAreClaimedInOrder,
		"a repeated commit is recorded once":      commitsAreRecordedOnce,
		"NUL bytes are stored whole":              nulBytesSurvive,
		"another owner's things are unknown":      ownersStayApart,
		"the queue is bounded":                    theQueueIsBounded,
		"pages are bounded":                       pagesAreBounded,
		"words are replaced, and deleted":         wordsGoWithTheirConversation,
		"retention spares open runs":              retentionSparesOpenRuns,
	} {
		t.Run(name, func(t *testing.T) { check(open(t, locate(t))) })
	}
}

type subject struct {
	*store.Store
	t *testing.T
}

func open(t *testing.T, opts sqldb.Options) subject {
	s, err := store.Open(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return subject{s, t}
}

func (s subject) is(got, want error) {
	s.t.Helper()
	if !errors.Is(got, want) {
		s.t.Errorf("got the error %v, want %v", got, want)
	}
}

func (s subject) same(got, want any, err error) {
	s.t.Helper()
	if err != nil || !reflect.DeepEqual(got, want) {
		s.t.Errorf("got %+v (%v), want %+v", got, err, want)
	}
}

func say(text string) *pb.Entry {
	return &pb.Entry{Kind: &pb.Entry_Text{Text: &pb.ModelText{Text: text}}}
}

func newRun(id, conversation, session string) *store.Run {
	return &store.Run{Key: store.Key{ID: id}, Conversation: conversation, Session: session, Input: []byte("{}")}
}

// start begins a conversation whose first run and session have its name.
func (s subject) start(name string) {
	s.t.Helper()
	s.is(s.Start(s.t.Context(), name, newRun(name, name, name), say(name)), nil)
}

func (s subject) claim() map[string]*store.Run {
	s.t.Helper()
	held, err := s.Claim(s.t.Context())
	s.is(err, nil)
	runs := map[string]*store.Run{}
	for _, h := range held {
		runs[h.ID], err = s.Run(s.t.Context(), h.Key)
		s.is(err, nil)
	}
	return runs
}

func racingWritersLeaveNoGap(s subject) {
	s.start("c")
	var writers sync.WaitGroup
	for w := range 4 {
		writers.Go(func() {
			for i := range 10 {
				s.is(s.Enqueue(s.t.Context(), newRun(fmt.Sprint(w, "-", i), "c", "c"), say("x")), nil)
			}
		})
	}
	writers.Wait()
	page, last, err := s.Entries(s.t.Context(), "c", 1, 100)
	s.same([]int{len(page), int(last)}, []int{40, 41}, err)
	for i, entry := range page {
		s.same(entry.Sequence, int64(i+2), nil)
	}
}

func runsAreClaimedInOrder(s subject) {
	ctx := s.t.Context()
	s.start("c")
	s.is(s.Enqueue(ctx, newRun("second", "c", "c"), say("x")), nil)
	s.is(s.Enqueue(ctx, newRun("child", "c", "sub"), say("x")), nil)
	s.is(s.Enqueue(ctx, newRun("child", "c", "sub"), say("x")), store.ErrExists)
	s.is(s.CancelCurrent(ctx, "c", "c"), nil)
	runs := s.claim()
	s.same([]bool{len(runs) == 2, runs["c"].Cancelled, runs["child"].Cancelled}, []bool{true, true, false}, nil)
	s.is(s.Commit(ctx, runs["c"], store.Step{Close: true}), nil)
	runs = s.claim()
	s.same([]bool{len(runs) == 2, runs["second"].Cancelled}, []bool{true, false}, nil)
	s.is(s.CancelCurrent(ctx, "c", ""), nil)
	s.same(s.claim()["child"].Cancelled, true, nil)
}

func commitsAreRecordedOnce(s subject) {
	ctx := s.t.Context()
	s.start("c")
	run := s.claim()["c"]
	unsure, stale := *run, *run
	step := store.Step{Entries: []*pb.Entry{say("a"), {Kind: &pb.Entry_RunEnded{RunEnded: &pb.RunEnded{}}}}, Progress: []byte("p")}
	s.is(s.Commit(ctx, run, step), nil)
	s.is(s.Commit(ctx, &unsure, step), nil)
	stored, err := s.Run(ctx, run.Key)
	s.same([]any{stored.Last, string(stored.Progress), stored.Version}, []any{int64(3), "p", int64(1)}, err)
	s.is(s.Commit(ctx, run, store.Step{}), nil)
	s.is(s.Commit(ctx, &stale, step), store.ErrLost)
	_, last, err := s.Entries(ctx, "c", 0, 10)
	s.same(last, int64(3), err)
	s.is(s.Delete(ctx, "", "c"), nil)
	s.is(s.Commit(ctx, run, step), store.ErrLost)
}

func nulBytesSurvive(s subject) {
	const text = "a\x00b 中"
	ctx, run := s.t.Context(), newRun("r", "c", "s")
	run.Owner = text
	s.is(s.Start(ctx, text, run, say(text)), nil)
	run = s.claim()["r"]
	want := store.Agent{Start: 3, Preamble: &llm.Preamble{System: text}, History: []llm.Message{{Role: llm.User, Blocks: []llm.Block{llm.TextBlock(text)}}}}
	s.is(s.Commit(ctx, run, store.Step{Preamble: want.Preamble, History: []llm.Message{{}, {}}}), nil)
	s.is(s.Commit(ctx, run, store.Step{History: want.History, Rewrite: true}), nil)
	agent, err := s.Agent(ctx, "s", store.Agent{})
	s.same(agent, want, err)
	c, err := s.Conversation(ctx, text, "c")
	s.same(c.Title, text, err)
	page, _, err := s.Entries(ctx, "c", 0, 1)
	s.same(page[0].GetText().Text, text, err)
}

func ownersStayApart(s subject) {
	ctx := s.t.Context()
	s.start("c")
	_, err := s.Conversation(ctx, "bob", "c")
	s.is(err, store.ErrNotFound)
	_, err = s.ConversationOf(ctx, "bob", "c")
	s.is(err, store.ErrNotFound)
	_, err = s.Run(ctx, store.Key{Owner: "bob", ID: "c"})
	s.is(err, store.ErrNotFound)
	s.is(s.Delete(ctx, "bob", "c"), store.ErrNotFound)
	page, _, err := s.List(ctx, "bob", store.Cursor{}, 10)
	s.same(len(page), 0, err)
}

func theQueueIsBounded(s subject) {
	s.start("c")
	for i := range store.MaxQueued {
		s.is(s.Enqueue(s.t.Context(), newRun(fmt.Sprint(i), "c", "c"), say("x")), nil)
	}
	s.is(s.Enqueue(s.t.Context(), newRun("last", "c", "c"), say("x")), store.ErrQueueFull)
}

func pagesAreBounded(s subject) {
	ctx := s.t.Context()
	s.start("a")
	s.start("b")
	big := string(make([]byte, 2<<20))
	s.is(s.Commit(ctx, s.claim()["a"], store.Step{Entries: []*pb.Entry{say(big), say(big)}}), nil)
	entries, last, err := s.Entries(ctx, "a", 0, 10)
	s.same([]int{len(entries), int(last)}, []int{2, 3}, err)
	first, next, err := s.List(ctx, "", store.Cursor{}, 1)
	s.same(first[0].Title, "b", err)
	second, next, err := s.List(ctx, "", next, 1)
	s.same([]any{second[0].Title, second[0].Running, next}, []any{"a", true, store.Cursor{}}, err)
}

func retentionSparesOpenRuns(s subject) {
	ctx := s.t.Context()
	s.start("idle")
	s.start("busy")
	s.is(s.Commit(ctx, s.claim()["idle"], store.Step{Close: true}), nil)
	removed, err := s.Prune(ctx, time.Now().Add(-time.Hour))
	s.same(len(removed), 0, err)
	removed, err = s.Prune(ctx, time.Now().Add(time.Hour))
	s.same(removed, []store.Removed{{ID: "idle", Session: "idle"}}, err)
	_, err = s.Agent(ctx, "idle", store.Agent{})
	s.is(err, store.ErrNotFound)
}

func wordsGoWithTheirConversation(s subject) {
	ctx, asked := s.t.Context(), []*pb.Conversation{{ConversationId: "a"}, {ConversationId: "b"}}
	s.start("a")
	s.start("b")
	s.is(s.SaveWords(ctx, "b", store.Words{Text: "old", Last: 1}), nil)
	s.is(s.SaveWords(ctx, "b", store.Words{Text: "new\x00 雪", Last: 2}), nil)
	saved, err := s.Words(ctx, asked)
	s.same(saved, map[string]store.Words{"b": {Text: "new\x00 雪", Last: 2}}, err)
	s.is(s.Delete(ctx, s.claim()["b"].Owner, "b"), nil)
	saved, err = s.Words(ctx, asked)
	s.same(len(saved), 0, err)
}
