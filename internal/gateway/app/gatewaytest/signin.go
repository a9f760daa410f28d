package gatewaytest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
)

// SignInSource starts an API with its own authorization server, which lets anybody in. It returns a
// tool server's configuration with the source "tickets", whose tool api__tickets__count answers "three tickets".
func SignInSource(t testing.TB) string {
	const token = "the-access-token"
	mux := http.NewServeMux()
	reply := func(w http.ResponseWriter, body string) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, body)
	}
	mux.HandleFunc("/openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, `{"openapi":"3.0.3","info":{"title":"Tickets","version":"1"},
			"paths":{"/count":{"get":{"operationId":"count","summary":"Count the tickets.","responses":{"200":{"description":"The count."}}}}}}`)
	})
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=c&state="+url.QueryEscape(r.FormValue("state")), http.StatusFound)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, `{"access_token":"`+token+`","token_type":"Bearer","expires_in":3600}`)
	})
	mux.HandleFunc("/count", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		reply(w, `"three tickets"`)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return fmt.Sprintf(`{sources: {tickets: {openapi: "%[1]s/openapi.json", url: "%[1]s",
		oauth: {authorization_url: "%[1]s/authorize", token_url: "%[1]s/token", client_id: toolyard}}}}`, server.URL)
}
