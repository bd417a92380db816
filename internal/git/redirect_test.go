package git

import (
	"net/http"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

// go-git refuses this by itself. Whoever could answer over plain HTTP would decide what runs as root.
func TestARedirectFromHTTPSToHTTPIsNotFollowed(t *testing.T) {
	r := newRepo(t)
	r.commit("one")
	plain, secure := serve(r), unstarted(r)
	secure.StartTLS()
	plain.intercept(func(_ http.ResponseWriter, request *http.Request, _ string) bool {
		t.Errorf("%s was asked for over plain HTTP", request.URL)
		return false
	})
	secure.intercept(func(w http.ResponseWriter, request *http.Request, _ string) bool {
		http.Redirect(w, request, plain.URL+request.URL.RequestURI(), http.StatusFound)
		return true
	})
	options := Options{Repo: secure.address(), CAFile: secure.caFile()}
	_, err := open(t, options).Head(t.Context())
	expect.Error(t, err, `from "https" to "http"`)
	_, err = ledgerOf(t, options).Read(t.Context(), Absent(stateRef))
	expect.Error(t, err, `from "https" to "http"`)
}
