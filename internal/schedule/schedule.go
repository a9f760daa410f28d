// Package schedule keeps prompts that are due at set times, and offers each
// firing on Work once, however many replicas are watching.
package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // containers and Windows often have no zone files

	"github.com/robfig/cron/v3"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/session"
	"github.com/toolyard/toolyard/internal/turn"
)

const lookEvery = time.Second

// Next returns the first time after a moment that a five-field expression names in a zone.
func Next(expression, zone string, after time.Time) (time.Time, error) {
	location, err := time.LoadLocation(zone)
	if err != nil || zone == "Local" {
		return time.Time{}, fmt.Errorf("%q is not a time zone; use an IANA name such as Europe/Berlin", zone)
	}
	fields := strings.Fields(expression)
	if len(fields) != 5 || strings.Contains(expression, "=") {
		return time.Time{}, fmt.Errorf("%q must have five fields: minute, hour, day of month, month, day of week", expression)
	}
	fields[4] = sundayAsZero(fields[4])
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return time.Time{}, fmt.Errorf("%q is not a cron expression: %s", expression, fault(fields))
	}
	after = after.In(location)
	next := parsed.Next(after)
	// When clocks go back, a set time of day comes twice. It is due once.
	for !next.IsZero() && next.Format(time.DateTime) <= after.Format(time.DateTime) && !strings.HasPrefix(fields[1], "*") {
		next = parsed.Next(next)
	}
	if next.IsZero() {
		return next, fmt.Errorf("%q names no time in the next five years", expression)
	}
	return next, nil
}

// fault names the first field that does not parse. The library's own errors do not.
func fault(fields []string) string {
	for i, name := range []string{"minute (0-59)", "hour (0-23)", "day of month (1-31)", "month (1-12 or jan-dec)", "day of week (0-7 or sun-sat)"} {
		alone := strings.Fields("* * * * *")
		alone[i] = fields[i]
		if _, err := cron.ParseStandard(strings.Join(alone, " ")); err != nil {
			return "its " + name + " must be *, a value or a rising range, with a /step if need be, or a list of those"
		}
	}
	return "it cannot be read"
}

// sundayAsZero spells out the parts that use the 7 which cron also takes for
// Sunday, or a range that ends on that day. It leaves what it cannot read.
func sundayAsZero(days string) string {
	names := strings.Fields("sun mon tue wed thu fri sat")
	parts := strings.Split(days, ",")
	for i, part := range parts {
		span, every, stepped := strings.Cut(strings.ToLower(part), "/")
		from, to, isRange := strings.Cut(span, "-")
		first, err := strconv.Atoi(from)
		if err != nil {
			first = slices.Index(names, from)
		}
		step := 1
		if stepped {
			step, _ = strconv.Atoi(every)
		}
		if endsOnSunday := to == "7" || to == "sun" && first > 0 || !isRange && first == 7; !endsOnSunday || first < 0 || first > 7 || step < 1 {
			continue
		}
		var list []string
		for day := first; day <= 7; day += min(step, 8) {
			list = append(list, strconv.Itoa(day%7))
		}
		parts[i] = strings.Join(list, ",")
	}
	return strings.Join(parts, ",")
}

// LocalZone names the server's time zone. A schedule stores the name, so that every replica agrees.
func LocalZone() string {
	link, _ := os.Readlink("/etc/localtime")
	_, linked, _ := strings.Cut(link, "zoneinfo/")
	zone := cmp.Or(strings.TrimPrefix(os.Getenv("TZ"), ":"), linked, "UTC")
	if _, err := time.LoadLocation(zone); err != nil {
		return "UTC"
	}
	return zone
}

// Run fires schedules as they fall due, until ctx ends.
func Run(ctx context.Context, store session.Store, log *slog.Logger) {
	failing := false
	for tick := time.Tick(lookEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		err := FireDue(ctx, store, time.Now())
		if err != nil && !failing && ctx.Err() == nil {
			log.Warn("schedules cannot be fired; trying again", "error", err)
		}
		failing = err != nil
	}
}

// FireDue fires what is due at now. Times that were missed, while the server was
// down or the firing before was unanswered, do not pile up: one firing stands for them.
func FireDue(ctx context.Context, store session.Store, now time.Time) error {
	due, err := store.DueSchedules(ctx, now)
	for _, s := range due {
		if failure := fire(ctx, store, s, now); !errors.Is(failure, session.ErrFenced) && !errors.Is(failure, session.ErrNotFound) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

func fire(ctx context.Context, store session.Store, s session.Schedule, now time.Time) error {
	var next time.Time
	if s.Recurring {
		next, _ = Next(s.Cron, s.Zone, now) // with no next time, this firing is the last
	}
	if s.Pending != "" {
		pending, err := store.Request(ctx, s.Key.Owner, s.Pending)
		if err != nil {
			return err
		}
		if pending.Open {
			return store.Fire(ctx, s, next, nil)
		}
	}
	s.Pending = session.NewID("req_")
	offer, err := turn.Offer(&pb.Request{RequestId: s.Pending, SessionId: s.Key.ID, Kind: &pb.Request_Schedule{
		Schedule: &pb.ScheduleRequest{ScheduleId: s.ID, Prompt: s.Prompt, DueTime: timestamppb.New(s.Due)},
	}})
	if err != nil {
		return err
	}
	return store.Fire(ctx, s, next, offer)
}
