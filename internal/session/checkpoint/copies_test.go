package checkpoint

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/toolyard/toolyard/internal/testkit"
)

func TestTheOldestStepsMakeRoom(t *testing.T) {
	for _, c := range []struct {
		steps, kept int
		each, next  int64
	}{
		{steps: 3, each: maxCallerBytes / 4, next: maxCallerBytes / 4, kept: 3},
		{steps: 3, each: maxCallerBytes / 4, next: maxCallerBytes/4 + 1, kept: 2},
		{steps: maxCallerSteps, each: 1, next: 1, kept: maxCallerSteps - 1},
	} {
		all := &copies{dir: t.TempDir()}
		name := func(step int) string { return fmt.Sprintf("%019d_session_%d", step, c.each) }
		for step := range c.steps {
			testkit.Check(os.MkdirAll(filepath.Join(all.stepsFolder("ann"), name(step)), 0o700))
		}
		all.makeRoom("bo", maxCallerBytes)
		all.makeRoom("ann", c.next)
		if left := testkit.Must(os.ReadDir(all.stepsFolder("ann"))); len(left) != c.kept || left[0].Name() != name(c.steps-c.kept) {
			t.Errorf("%+v left %d steps, from %s on", c, len(left), left[0].Name())
		}
	}
}
