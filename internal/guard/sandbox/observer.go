package sandbox

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/toolyard/toolyard/internal/guard/sandbox/gate"
	"github.com/toolyard/toolyard/internal/tool"
)

const (
	// maxReports is how many of the gate's reports wait to be told. The rest are only counted.
	maxReports = 8
	// maxQuestions is how many different things one command may ask for.
	maxQuestions = 64
)

// Permit judges what a running command needs. The error says why not.
type Permit func(ctx context.Context, need tool.Need) error

// asker is a command on whose behalf needs are judged.
type asker struct {
	permit Permit
	// ctx ends with the command. foreground says that a person may be waiting for it.
	ctx        context.Context
	foreground bool
	// answers spare the person the same question while the command runs.
	answers map[tool.Need]error
}

// observer collects what a cell's gate reports, and finds somebody to put its questions to.
// Processes outlive the commands that start them, so both belong to the place.
type observer struct {
	// asking keeps to one question at a time, since the first answer often settles the next.
	asking sync.Mutex

	mu      sync.Mutex
	reports []gate.Report
	untold  int
	askers  []*asker
}

func (o *observer) Report(report gate.Report) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case slices.Contains(o.reports, report):
	case len(o.reports) < maxReports || report.Outcome >= gate.Undone && len(o.reports) < 2*maxReports:
		o.reports = append(o.reports, report)
	default:
		o.untold++
	}
}

func (o *observer) takeReports() (reports []gate.Report, untold int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	reports, untold, o.reports, o.untold = o.reports, o.untold, nil, 0
	return reports, untold
}

func (o *observer) MayChange(path string) bool { return o.permit(tool.Need{File: path}) == nil }

// add makes a command the latest. The one before it is kept only while it runs.
func (o *observer) add(a *asker) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.askers = append(slices.DeleteFunc(o.askers, func(a *asker) bool { return a.ctx.Err() != nil }), a)
}

// current returns a command that runs in the foreground, or else the latest.
func (o *observer) current() (found *asker) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, a := range o.askers {
		if found = a; a.foreground && a.ctx.Err() == nil {
			break
		}
	}
	return found
}

func (o *observer) permit(need tool.Need) error {
	o.asking.Lock()
	defer o.asking.Unlock()
	a := o.current()
	switch {
	case a == nil || a.permit == nil:
		return tool.ErrNobodyToAsk
	case a.ctx.Err() != nil || !a.foreground:
		return a.permit(context.WithoutCancel(a.ctx), need)
	}
	answer, asked := a.answers[need]
	if !asked && len(a.answers) >= maxQuestions {
		return fmt.Errorf("the command has reached its limit of %d questions", maxQuestions)
	} else if !asked {
		answer = a.permit(a.ctx, need)
		a.answers[need] = answer
	}
	return answer
}
