package runlog_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/api/wire"
	"github.com/toolyard/toolyard/internal/guard/audit"
	"github.com/toolyard/toolyard/internal/run/runlog"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/session/sessiontest"
	"github.com/toolyard/toolyard/internal/testkit"
	"github.com/toolyard/toolyard/internal/tool"
)

type fixture struct {
	*sessiontest.Fixture
	t   *testing.T
	log *runlog.Log
}

// timed runs a test in which waiting costs nothing.
func timed(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{Fixture: sessiontest.New(t, tool.ModeDefault), t: t}
		f.open(nil)
		test(f)
	})
}

func (f *fixture) open(auditLog *audit.Log) {
	f.log = testkit.Must(runlog.Open(f.t.Context(), runlog.Options{Store: f.Store, Audit: auditLog, Logger: f.Logger}))
	f.t.Cleanup(f.log.Close)
}

// play returns the texts of a turn's context and results.
func (f *fixture) play(ctx context.Context, id string, after int64, work func(*runlog.Run), calls ...runlog.Call) (texts []string, err error) {
	plan := testkit.Must(runlog.PlanTurn(id, calls, after))
	err = f.log.Play(ctx, f.S, plan, work, runlog.Lanes{ModelInput: true}, func(item *runlog.Item) error {
		if result := item.GetModelInput().GetResult(); result != nil {
			texts = append(texts, result.GetContent()[0].GetText())
		} else if item.GetHeartbeat() == nil {
			texts = append(texts, item.GetModelInput().GetContext())
		}
		return nil
	})
	return texts, err
}

// startAndDrop starts a turn that runs until it is cancelled, and drops its stream a second later.
func (f *fixture) startAndDrop() (run *runlog.Run) {
	ctx, drop := context.WithTimeout(f.t.Context(), time.Second)
	defer drop()
	started := make(chan *runlog.Run, 1)
	_, _ = f.play(ctx, "t", 0, func(r *runlog.Run) {
		started <- r
		r.Write(runlog.ContextItem("begun"))
		<-r.Context().Done()
	})
	return <-started
}

func wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestADroppedTurnIsCancelledAfterTheGracePeriod(t *testing.T) {
	timed(t, func(f *fixture) {
		run := f.startAndDrop()
		wait(runlog.DefaultGrace - time.Second)
		// A stream that attaches starts the period again.
		ctx, drop := context.WithTimeout(f.t.Context(), time.Hour)
		defer drop()
		if texts, _ := f.play(ctx, "t", 0, nil); !slices.Equal(texts, []string{"begun"}) {
			f.t.Errorf("the resumed stream had %q", texts)
		}
		if wait(runlog.DefaultGrace - time.Second); run.Context().Err() != nil {
			f.t.Fatal("the turn ended inside the grace period")
		}
		if wait(time.Second); run.Context().Err() == nil {
			f.t.Error("the turn outlived the grace period")
		}
	})
}

func TestADrainRefusesNewWorkAndThenInterrupts(t *testing.T) {
	timed(t, func(f *fixture) {
		run := f.startAndDrop()
		ctx, cancel := context.WithTimeout(f.t.Context(), 30*time.Second)
		defer cancel()
		go f.log.Drain(ctx)
		wait(27 * time.Second)
		if _, _, err := f.log.Enter(ctx, ""); !errors.Is(err, runlog.ErrDraining) || run.Context().Err() != nil {
			f.t.Errorf("during the drain, new work gave %v and the turn %v", err, run.Context().Err())
		}
		if wait(2 * time.Second); !errors.Is(context.Cause(run.Context()), tool.ErrShutdown) {
			f.t.Errorf("near the deadline the turn has %v", context.Cause(run.Context()))
		}
	})
}

func TestCommitsAreRetriedThroughAnOutage(t *testing.T) {
	timed(t, func(f *fixture) {
		texts, err := f.play(f.t.Context(), "t", 0, func(r *runlog.Run) {
			r.Write(runlog.ContextItem("before"))
			testkit.Check(r.Flush())
			f.Store.Down.Store(true)
			r.Write(runlog.ContextItem("during"))
		})
		if !errors.Is(err, session.ErrUnavailable) || !slices.Equal(texts, []string{"before"}) {
			f.t.Errorf("during the outage the stream had %q, and ended with %v", texts, err)
		}
		wait(time.Hour)
		f.Store.Down.Store(false)
		wait(time.Second)
		if texts, err := f.play(f.t.Context(), "t", 1, nil); err != nil || !slices.Equal(texts, []string{"during"}) {
			f.t.Errorf("afterwards the stream had %q, and ended with %v", texts, err)
		}
	})
}

func TestACallIDIsClaimedOnce(t *testing.T) {
	timed(t, func(f *fixture) {
		var repeats []bool
		work := func(r *runlog.Run) {
			repeats = append(repeats, r.Calls[0].Repeat)
			r.Finish(false, runlog.ResultItem(wire.NamedResult("c", "Deploy", tool.Text(r.TurnID))))
		}
		testkit.Must(f.play(f.t.Context(), "first", 0, work, runlog.Call{ID: "c", Name: "Deploy", Input: []byte(`{"a":1,"b":2}`)}))
		testkit.Must(f.play(f.t.Context(), "second", 0, work, runlog.Call{ID: "c", Name: "Deploy", Input: []byte(`{"b": 2, "a": 1}`)}))
		stored := testkit.Must(f.log.AwaitResult(f.t.Context(), f.S.Ref, "c")).GetContent()[0].GetText()
		if !slices.Equal(repeats, []bool{false, true}) || stored != "first" {
			f.t.Errorf("repeats = %v, and the result is that of %q", repeats, stored)
		}
		if _, err := f.play(f.t.Context(), "third", 0, work, runlog.Call{ID: "c", Name: "Deploy"}); !errors.Is(err, session.ErrExists) {
			f.t.Errorf("another input under the same id gave %v", err)
		}
	})
}

func TestRecoveryGivesEachCallItsResultAndAuditLine(t *testing.T) {
	timed(t, func(f *fixture) {
		calls := []runlog.Call{{ID: "started", Name: "Deploy"}, {ID: "waiting", Name: "Deploy"}}
		_, _ = f.play(f.t.Context(), "t", 0, func(r *runlog.Run) {
			testkit.Check(r.Start("started", audit.NewLine(r.Context(), audit.Call{ID: "started"}), true))
			f.Store.Down.Store(true)
		}, calls...)
		f.log.Close()
		f.Store.Down.Store(false)

		path := filepath.Join(f.t.TempDir(), "audit.log")
		auditLog := testkit.Must(audit.Open(path, audit.Options{RunningDir: f.t.TempDir()}))
		defer auditLog.Close()
		f.open(auditLog)
		texts := testkit.Must(f.play(f.t.Context(), "t", 0, nil, calls...))
		if len(texts) != 2 || !strings.Contains(texts[0], "may have taken effect") || !strings.Contains(texts[1], "before this call could change anything") {
			f.t.Errorf("the results are %q", texts)
		}
		lines := string(testkit.Must(os.ReadFile(path)))
		if strings.Count(lines, "\n") != 1 || !strings.Contains(lines, `"call_id":"started"`) || !strings.Contains(lines, `"status":"interrupted"`) {
			f.t.Errorf("the audit log is %s", lines)
		}
		if left := testkit.Must(f.Store.Values(f.t.Context(), f.S.Ref, "")); len(left) > 0 {
			f.t.Errorf("the run left the state %q", left)
		}
	})
}

func TestAParkedTurnEndsAfterADay(t *testing.T) {
	timed(t, func(f *fixture) {
		call := runlog.Call{ID: "c", Name: "Deploy"}
		ctx, drop := context.WithTimeout(f.t.Context(), time.Second)
		defer drop()
		_, _ = f.play(ctx, "t", 0, func(r *runlog.Run) {
			request := &pb.Request{RequestId: "req", CallId: "c"}
			defer r.BeginWait(request, "")()
			testkit.Check(r.OpenRequest(r.Context(), request))
			<-r.Context().Done()
		}, call)
		wait(time.Second)
		// With no log open, the hours pass without a sweep in each second.
		f.log.Close()
		wait(runlog.ParkedFor - time.Minute)
		if f.open(nil); !testkit.Must(f.Store.Run(f.t.Context(), f.S.Ref, "turn/t")).Parked {
			f.t.Fatal("the turn ended within the day")
		}
		if texts := testkit.Must(f.play(f.t.Context(), "t", 0, nil, call)); len(texts) != 1 || !strings.Contains(texts[0], "nobody answered within a day") {
			f.t.Errorf("the results are %q", texts)
		}
		if left := testkit.Must(f.Store.Values(f.t.Context(), f.S.Ref, "")); len(left) > 0 {
			f.t.Errorf("the turn left the state %q", left)
		}
	})
}

// lapsed is the store of a replica that has lost its lease, until renewed is set.
type lapsed struct {
	runlog.Store
	renewed bool
}

func (*lapsed) Shared() bool { return true }

func (s *lapsed) Commit(ctx context.Context, ref session.Ref, b *session.Batch) (int64, error) {
	if !s.renewed {
		return 0, session.ErrFenced
	}
	return s.Store.Commit(ctx, ref, b)
}

func TestAReplicaBetweenLeasesAsksForARetry(t *testing.T) {
	timed(t, func(f *fixture) {
		store := &lapsed{Store: f.Store}
		f.log = testkit.Must(runlog.Open(f.t.Context(), runlog.Options{Store: store, Logger: f.Logger}))
		defer f.log.Close()
		work := func(r *runlog.Run) { r.Write(runlog.ContextItem("ran")) }
		if texts, err := f.play(f.t.Context(), "t", 0, work); !errors.Is(err, session.ErrUnavailable) || texts != nil {
			f.t.Errorf("without a lease: %q, %v", texts, err)
		}
		store.renewed = true
		if texts, err := f.play(f.t.Context(), "t", 0, work); err != nil || !slices.Equal(texts, []string{"ran"}) {
			f.t.Errorf("with a new one: %q, %v", texts, err)
		}
	})
}
