//go:build integration && linux

package chaos

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// mutationVariable chooses the protection that the mutant goes without. Only the mutant reads it.
const mutationVariable = "CHAOS_MUTATION"

// mutantSupport is added to each package that is edited.
const mutantSupport = `package %s
import "os"
func mutate[T any](name string, sound, broken T) T {
	if os.Getenv(%q) == name { return broken }
	return sound
}`

// edits are made to copies of the source. Each text must occur exactly once.
var edits = []struct{ file, text, replacement string }{
	{"turn/admit.go", "if call.minted {", `if mutate("claims", call.minted, true) {`},
	{"store/sqlstore/commit.go", "changed(session.ErrExists)", `changed(mutate("claims", session.ErrExists, nil))`},

	{"store/sqlstore/commit.go", "s.db.Fence(tx, b.Holder)", `mutate("fencing", s.db.Fence(tx, b.Holder), nil)`},
	{"store/sqlstore/commit.go", "holder = $3 AND batches + 1 = $4 AND is_open`",
		"` + mutate(\"fencing\", `holder = $3 AND batches + 1 = $4 AND is_open`, `(holder = $3 OR TRUE)`)"},

	{"turn/turn.go", "after: req.After,", `after: mutate("resumption", req.After, req.After+min(req.After, 1)),`},
}

func buildMutant(t *testing.T) string {
	internal, err := filepath.Abs("../..")
	must(t, err)
	overlay := map[string]string{}
	for _, edit := range edits {
		path := filepath.Join(internal, edit.file)
		from, edited := overlay[path]
		if !edited {
			from = path
		}
		source, err := os.ReadFile(from)
		must(t, err)
		if n := strings.Count(string(source), edit.text); n != 1 {
			t.Fatalf("%s has %q %d times; bring the mutation up to date", edit.file, edit.text, n)
		}
		overlay[path] = writeFile(t, "edited.go", strings.Replace(string(source), edit.text, edit.replacement, 1))
		dir := filepath.Dir(path)
		overlay[filepath.Join(dir, "mutate.go")] = writeFile(t, "mutate.go", fmt.Sprintf(mutantSupport, filepath.Base(dir), mutationVariable))
	}
	encoded, err := json.Marshal(struct{ Replace map[string]string }{overlay})
	must(t, err)
	mutant := filepath.Join(t.TempDir(), "toolyard-mutant")
	build := exec.Command("go", "build", "-buildvcs=false", "-overlay", writeFile(t, "overlay.json", string(encoded)), "-o", mutant, "github.com/toolyard/toolyard/cmd/toolyard")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, output)
	}
	return mutant
}

func TestTheCheckFailsWithoutAProtection(t *testing.T) {
	mutant := buildMutant(t)
	work := func(_ *cluster, l *load) { l.awaitCalls(100) }
	for _, tc := range []struct {
		mutation, want string
		provoke        func(*cluster, *load)
	}{
		{"claims", ranTwice, work},
		{"resumption", streamDiffers, work},
		{"fencing", logMalformed, func(c *cluster, l *load) {
			resume := c.servers[0].pause()
			time.Sleep(4 * c.lease)
			resume()
			l.awaitCalls(40)
		}},
	} {
		t.Run(tc.mutation, func(t *testing.T) {
			// A flaw shows only if the load happens to meet it, which nearly every attempt does.
			const attempts = 5
			var found []finding
			for seed := range uint64(attempts) {
				c := startCluster(t, clusterOptions{lease: shortLease, mutant: mutant, mutation: tc.mutation})
				l := startLoad(c, seed)
				tc.provoke(c, l)
				found = l.settle(c).all()
				if i := slices.IndexFunc(found, func(f finding) bool { return f.kind == tc.want }); i >= 0 {
					t.Logf("caught at attempt %d, among %d findings: %s: %.200s", seed+1, len(found), tc.want, found[i].detail)
					return
				}
			}
			t.Errorf("the check never found %q; the last attempt found %v", tc.want, found)
		})
	}
}
