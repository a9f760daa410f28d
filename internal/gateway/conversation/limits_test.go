package conversation_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/app/gatewaytest"
	"github.com/toolyard/toolyard/internal/gateway/conversation"
	"github.com/toolyard/toolyard/internal/gateway/llm/llmtest"
	"github.com/toolyard/toolyard/internal/gateway/store"
	"github.com/toolyard/toolyard/internal/store/sqldb"
	"github.com/toolyard/toolyard/internal/testkit"
)

func TestBackgroundAgentsStartTenRunsInARowAndTheNextAnswerWaits(t *testing.T) {
	t.Parallel()
	r := newRig(t, llmtest.Anthropic)
	var started atomic.Int32
	mayAnswer := make(chan struct{}, 20)
	r.model.Handle(func(req llmtest.Request) llmtest.Reply {
		switch {
		case req.Prompt() != "parent":
			<-mayAnswer
			return llmtest.Say("answer to " + req.Prompt())
		case len(req.Results()) > 0 || strings.Contains(req.Tail(), "any news?"):
			mayAnswer <- struct{}{}
			return llmtest.Say("ok")
		}
		return llmtest.Use("Agent", fmt.Sprintf(`{"description":"Help","prompt":"job %d","run_in_background":true}`, started.Add(1)))
	})
	id := r.Say("", "parent").Conversation
	testkit.Eventually(t, "the agents to end", func() bool { return started.Load() > 10 && !r.list()[0].Running })
	equal(t, "agents", started.Load(), 11)
	notices := gatewaytest.Events(r.Log(id), (*pb.Event).GetNotice)
	contains(t, "the notices", fmt.Sprint(notices), "10 runs in a row")
	r.Say(id, "any news?").Expect(gatewaytest.Completed)
	contains(t, "the next message", r.lastOf("parent").Tail(), "answer to job 11")
}

func TestAMessageHasFourImagesAtMost(t *testing.T) {
	t.Parallel()
	r := newRig(t, llmtest.Anthropic)
	r.writePicture("dot.png")
	images := slices.Repeat([]*pb.Image{{Data: testkit.Must(os.ReadFile(r.tools.Path("dot.png"))), MimeType: "image/png"}}, 5)
	err := r.Refusal(&pb.ChatRequest{Text: "look", Images: images})
	refused(t, err, codes.InvalidArgument, "INVALID_REQUEST")
	contains(t, "the refusal", fmt.Sprint(err), "4 images")
	r.model.Add(llmtest.Say("dots"))
	r.Send(&pb.ChatRequest{Text: "look", Images: images[:4]}).Finish().Expect(gatewaytest.Completed)
	equal(t, "images sent", r.model.Last().Messages[0].Images, 4)
}

func TestASearchThatStopsAtItsLimitOffersTheNextPage(t *testing.T) {
	t.Parallel()
	service := &conversation.Service{}
	db := testkit.Must(store.Open(t.Context(), sqldb.Options{Path: filepath.Join(t.TempDir(), "gateway.db")}))
	defer db.Close()
	service.Store = db
	add := func(title string) {
		testkit.Check(db.Start(t.Context(), title, &store.Run{Key: store.Key{ID: title}, Conversation: title, Session: title, Input: []byte("{}")}, &pb.Entry{}))
	}
	search := func(after store.Cursor) (int, store.Cursor) {
		found, next, err := service.List(t.Context(), "", "needle", after, 50)
		testkit.Check(err)
		return len(found), next
	}
	add("a needle")
	for i := range 1999 {
		add(fmt.Sprint("hay ", i))
	}
	found, _ := search(store.Cursor{})
	equal(t, "found among 2,000", found, 1)
	add("more hay")
	found, next := search(store.Cursor{})
	equal(t, "found on the first page of 2,001", found, 0)
	equal(t, "there is a next page", next != store.Cursor{}, true)
	found, _ = search(next)
	equal(t, "found on the next page", found, 1)
}
