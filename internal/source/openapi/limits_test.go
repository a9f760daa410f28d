package openapi_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/source"
	"github.com/toolyard/toolyard/internal/testkit"
)

// endless writes until its reader leaves.
func endless(contentType string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		lines := strings.Repeat("{\"name\":\"ééé\"}\n", 10_000)
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, lines)
		}
	}
}

func TestAnEndlessResponseStopsAtTheSizeLimit(t *testing.T) {
	t.Parallel()
	s := start(t, "openapi: %q, url: %q, headers: {X-Tenant: north}", shopFile(), serve(t, func(w http.ResponseWriter, r *http.Request) {
		endless("application/"+filepath.Base(r.URL.Path))(w, r)
	}))
	s.Expect(s.Exec("", "api__shop__orders_get", `{"id":"json"}`), apptest.Failed, "limit of 64 MiB", "may have taken effect")
	s.Expect(s.Exec("", "api__shop__orders_get", `{"id":"x-ndjson"}`), apptest.OK, `{"name":"ééé"}`, "had not ended")
}

func TestADescriptionPastALimitIsRefused(t *testing.T) {
	t.Parallel()
	large := apptest.WriteFile(t, filepath.Join(t.TempDir(), "large.json"), "")
	testkit.Check(os.Truncate(large, source.MaxMessageBytes+1))
	dense := apptest.WriteFile(t, filepath.Join(t.TempDir(), "dense.yaml"), "openapi: 3.0.0\nx: ["+strings.Repeat("1,", 4_000_000)+"]")
	aliases := "openapi: 3.0.0\na0: &a0 " + strings.Repeat("x", 1<<20)
	for i := range 20 {
		aliases += fmt.Sprintf("\na%d: &a%[1]d [*a%d, *a%[2]d]", i+1, i)
	}
	for description, want := range map[string]string{
		large: "limit of 64 MiB", serve(t, endless("application/json")): "limit of 64 MiB", dense: "at most 4000000 of the marks",
		apptest.WriteFile(t, filepath.Join(t.TempDir(), "aliases.yaml"), aliases): "over 128 MiB",
	} {
		if problem := shopStatus(t, start(t, "openapi: %q", description)).GetLastError(); !strings.Contains(problem, want) {
			t.Errorf("the problem is %q, want %q", problem, want)
		}
	}
}
