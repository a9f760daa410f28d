package worker

import (
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"github.com/toolyard/toolyard/internal/content/excerpt"
)

//go:embed prelude.js
var prelude string

const (
	maxCallDepth    = 2000
	maxFailureBytes = 4 << 10
	// exactDigits is how many digits a double always holds.
	exactDigits = 15
)

var (
	scriptLine = regexp.MustCompile(`\bscript:(\d+):\d+`)
	jsonToken  = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*`)
)

// engine runs one script.
type engine struct {
	child *child
	vm    *goja.Runtime
	mark  string
	log   strings.Builder
	// waiting holds what takes each open call's reply.
	waiting           map[int]goja.Callable
	calls, inputBytes int
	// unhandled are the rejected promises that nothing has waited for.
	unhandled map[*goja.Promise]bool
}

func evaluate(c *child, code string) (ending Ending) {
	e := &engine{child: c, vm: goja.New(), mark: rand.Text(), waiting: map[int]goja.Callable{}, unhandled: map[*goja.Promise]bool{}}
	defer func() {
		if p := recover(); p != nil {
			ending = Ending{Failure: fmt.Sprint("the engine gave up: ", p), Fatal: true}
		}
		ending.Failure, ending.Log = excerpt.Head(ending.Failure, maxFailureBytes), e.unmarked(e.log.String())
	}()
	// A comment in the code could otherwise name a source map, which the parser would read from disk.
	e.vm.SetParserOptions(parser.WithDisableSourceMaps)
	e.vm.SetMaxCallStackSize(maxCallDepth)
	e.vm.SetPromiseRejectionTracker(func(p *goja.Promise, what goja.PromiseRejectionOperation) {
		if e.unhandled[p] = true; what == goja.PromiseRejectionHandle {
			delete(e.unhandled, p)
		}
	})
	outcome, err := e.start(code)
	// A script that has returned still waits for the calls that it did not await.
	for err == nil && outcome.State() != goja.PromiseStateRejected && len(e.waiting) > 0 {
		err = e.deliver(c.next().Reply)
	}
	if err != nil {
		return Ending{Failure: e.explain(err)}
	}
	return e.ending(outcome)
}

func (e *engine) start(code string) (*goja.Promise, error) {
	// The code begins on the wrapper's own line, so that errors have its line numbers.
	script, err := e.vm.RunScript("script", "(async function (tools, console) {"+code+"\n})")
	if err != nil {
		return nil, err
	}
	runner, _ := e.vm.RunScript("prelude", prelude) // it only defines a function
	run, _ := goja.AssertFunction(runner)
	_ = errors.Join(e.vm.Set("atob", atob), e.vm.Set("btoa", btoa)) // a new global can always be set
	outcome, err := run(nil, script, e.vm.ToValue(e.call), e.vm.ToValue(e.print), e.vm.ToValue(e.mark))
	if err != nil {
		return nil, err
	}
	return outcome.Export().(*goja.Promise), nil
}

// call interrupts the script at a limit, since it could catch an exception and go on.
func (e *engine) call(name, input string, reply goja.Callable) {
	switch e.calls, e.inputBytes = e.calls+1, e.inputBytes+len(name)+len(input); {
	case e.calls > MaxCalls:
		e.vm.Interrupt(fmt.Errorf("it made more than %d calls", MaxCalls))
	case e.inputBytes > MaxInputBytes:
		e.vm.Interrupt(fmt.Errorf("the inputs of its calls are over %d MiB in all", MaxInputBytes>>20))
	default:
		e.waiting[e.calls] = reply
		e.child.send(report{Call: &Call{ID: e.calls, Name: name, Input: []byte(e.unmarked(input))}})
	}
}

func (e *engine) print(line string) {
	if room := MaxLogBytes - e.log.Len(); len(line) < room {
		e.log.WriteString(line + "\n")
	} else if room >= 0 {
		e.log.WriteString(excerpt.Head(line, room) + "\n[The log has reached its limit.]")
	}
}

func (e *engine) deliver(reply *Reply) error {
	take, json := e.waiting[reply.ID], e.marked(string(reply.Structured))
	delete(e.waiting, reply.ID)
	_, err := take(nil, e.vm.ToValue(reply.Status), e.vm.ToValue(reply.Text), e.vm.ToValue(json), e.vm.ToValue(len(json) != len(reply.Structured)))
	return err
}

func (e *engine) ending(outcome *goja.Promise) Ending {
	switch outcome.State() {
	case goja.PromiseStateRejected:
		return Ending{Failure: e.describe(outcome.Result())}
	case goja.PromiseStatePending:
		return Ending{Failure: "it waits for a promise that nothing will settle."}
	}
	for p := range e.unhandled {
		return Ending{Failure: e.describe(p.Result()) + " (nothing awaited this)"}
	}
	var ending Ending
	if returned := outcome.Result().ToObject(e.vm); returned.Get("text") != nil {
		ending.Text = returned.Get("text").String()
	} else if json := returned.Get("json"); !goja.IsUndefined(json) {
		ending.JSON = []byte(e.unmarked(json.String()))
	}
	if size := len(ending.Text) + len(ending.JSON); size > MaxOutputBytes {
		return Ending{Failure: fmt.Sprintf("it returned %d bytes, and the limit is %d. Return less.", size, MaxOutputBytes)}
	}
	return ending
}

// describe words a thrown value, with the line that it came from.
func (e *engine) describe(thrown goja.Value) (text string) {
	text = "it threw a value that cannot be shown"
	_ = e.vm.Try(func() { // both of these can run the script's own code
		if text = thrown.String(); !goja.IsUndefined(thrown) && !goja.IsNull(thrown) {
			text = withLine(fmt.Sprint(thrown.ToObject(e.vm).Get("stack")), text)
		}
	})
	return text
}

func (e *engine) explain(err error) string {
	if stopped, ok := errors.AsType[*goja.InterruptedError](err); ok {
		return withLine(stopped.String(), fmt.Sprint(stopped.Value(), "."))
	} else if deep, ok := errors.AsType[*goja.StackOverflowError](err); ok {
		return withLine(deep.String(), fmt.Sprintf("functions were nested more than %d deep.", maxCallDepth))
	}
	return strings.NewReplacer("SyntaxError: SyntaxError:", "SyntaxError:", "script: Line ", "line ", "at script:", "at line ").Replace(err.Error())
}

func withLine(stack, text string) string {
	if at := scriptLine.FindStringSubmatch(stack); at != nil {
		return "line " + at[1] + ": " + text
	}
	return text
}

// marked turns whole numbers that a double would round into strings, from which the prelude makes BigInts.
func (e *engine) marked(json string) string {
	if !hasLongDigits(json) {
		return json
	}
	return jsonToken.ReplaceAllStringFunc(json, func(token string) string {
		const largestExact = "9007199254740991"
		if digits := strings.TrimPrefix(token, "-"); strings.ContainsAny(token, `".eE`) || len(digits) < len(largestExact) || len(digits) == len(largestExact) && digits <= largestExact {
			return token
		}
		return `"` + e.mark + token + `"`
	})
}

func hasLongDigits(text string) bool {
	run := 0
	for i := 0; i < len(text) && run <= exactDigits; i++ {
		if run++; text[i] < '0' || text[i] > '9' {
			run = 0
		}
	}
	return run > exactDigits
}

func (e *engine) unmarked(json string) string {
	parts := strings.Split(json, `"`+e.mark)
	for i := 1; i < len(parts); i++ {
		parts[i] = strings.Replace(parts[i], `"`, "", 1)
	}
	return strings.Join(parts, "")
}
