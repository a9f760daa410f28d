package audit

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
)

type storeFunc func([]Line) error

func (f storeFunc) AddAudit(_ context.Context, lines []Line) error { return f(lines) }

func TestABacklogKeepsItsEarliestLinesAndCountsTheRest(t *testing.T) {
	for _, c := range []struct {
		lines, failures, stored int
		logged                  string
	}{{maxUnstored, 1, maxUnstored, ""}, {maxUnstored + 1, 1, maxUnstored, "lines=1\n"}, {3, 2, 0, "lines=3\n"}} {
		var log strings.Builder
		var trail *Trail
		var stored []Line
		attempts := 0
		trail = NewTrail(storeFunc(func(lines []Line) error {
			if attempts++; attempts == 1 {
				trail.add(Line{Micros: int64(c.lines - 1)}) // the last line comes during the attempt
			}
			if attempts <= c.failures {
				return errors.New("the store is down")
			}
			stored = append(stored, lines...)
			return nil
		}), slog.New(slog.NewTextHandler(&log, nil)))
		trail.closed = true // so that no timer makes an attempt
		for i := range c.lines - 1 {
			trail.add(Line{Micros: int64(i)})
		}
		trail.Flush()
		trail.Close()
		if len(stored) != c.stored || !strings.HasSuffix(log.String(), c.logged) || strings.Contains(log.String(), "only in") != (c.logged != "") {
			t.Errorf("of %d lines, %d were stored, and the log says: %s", c.lines, len(stored), &log)
		}
		for i, line := range stored {
			if line.Micros != int64(i) {
				t.Fatalf("line %d was stored in place %d", line.Micros, i)
			}
		}
	}
}
