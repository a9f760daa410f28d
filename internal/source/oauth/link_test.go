package oauth

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolyard/toolyard/internal/source"
	"github.com/toolyard/toolyard/internal/source/vault"
	"github.com/toolyard/toolyard/internal/testkit"
)

// oneRecord is a store without a database, whose clock a test can move.
type oneRecord struct {
	vault.Store
	record source.Record
}

func (s *oneRecord) LoadCredential(context.Context, source.CredentialKey) (source.Record, error) {
	return s.record, nil
}

func (s *oneRecord) SaveCredential(_ context.Context, _ source.CredentialKey, r source.Record) error {
	s.record = source.Record{Data: r.Data, Revision: r.Revision + 1}
	return nil
}

func TestALinkExpiresEvenIfItsReplicaHasGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		links := &Links{Store: vault.New(&oneRecord{}, nil)}
		testkit.Check(links.save(t.Context(), handoffKey("s"), handoff{Caller: "ann", Expires: time.Now().Add(linkLifetime)}, 0))
		visit := func(method, want string) {
			page := httptest.NewRecorder()
			if links.ServeHTTP(page, httptest.NewRequest(method, CallbackPath+"?state=s&code=c", nil)); !strings.Contains(page.Body.String(), want) {
				t.Errorf("the page lacks %q: %s", want, page.Body)
			}
		}
		time.Sleep(10 * time.Minute)
		visit(http.MethodGet, "That is me")
		time.Sleep(time.Second)
		visit(http.MethodPost, "has expired")
		if h, _, err := links.load(t.Context(), handoffKey("s")); err != nil || h.Answer != nil {
			t.Errorf("the late answer was kept: %v, %v", h, err)
		}
	})
}
