package upstream

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/toolyard/toolyard/internal/host/share"
	"github.com/toolyard/toolyard/internal/testkit"
)

func TestACallerGetsHalfOfThePrograms(t *testing.T) {
	m := &Manager{programs: share.NewPool(MaxPrograms)}
	m.opts.Confine = func(context.Context, *exec.Cmd, Program) (func(), error) { return func() {}, nil }
	start := func(caller string) (func(), error) { return m.confine(t.Context(), nil, Program{Owner: caller}) }
	var stop func()
	for range MaxPrograms / 2 {
		stop = testkit.Must(start("ann"))
	}
	if _, err := start("ann"); !strings.Contains(fmt.Sprint(err), "your share of the 1024 programs") {
		t.Errorf("one more gave %v", err)
	}
	stop()
	testkit.Must(start("ann"))
	testkit.Must(start("bo"))
}
