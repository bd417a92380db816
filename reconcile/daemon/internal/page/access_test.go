package page

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

type change func(*http.Request)

// ask makes up a request from a browser on this machine. No socket is opened.
func ask(t *testing.T, board *Board, token, path string, changes ...change) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost:9090"+path, nil)
	request.RemoteAddr = "127.0.0.1:40000"
	for _, change := range changes {
		change(request)
	}
	mux, answer := http.NewServeMux(), httptest.NewRecorder()
	board.Mount(mux, token)
	mux.ServeHTTP(answer, request)
	return answer
}

func from(peer string) change          { return func(r *http.Request) { r.RemoteAddr = peer } }
func named(host string) change         { return func(r *http.Request) { r.Host = host } }
func header(name, value string) change { return func(r *http.Request) { r.Header.Set(name, value) } }
func login(user, password string) change {
	return func(r *http.Request) { r.SetBasicAuth(user, password) }
}

func TestWhoMayReadThePage(t *testing.T) {
	const token = "with:colon-and-ünicode"
	afar := from("198.51.100.7:40000")
	for name, c := range map[string]struct {
		token   string
		changes []change
		want    int
	}{
		"localhost":            {"", nil, 200},
		"a tunnel":             {"", []change{named("127.0.0.1:8000")}, 200},
		"IPv6":                 {"", []change{from("[::1]:40000"), named("[::1]")}, 200},
		"another machine":      {"", []change{afar}, 403},
		"a rebound name":       {"", []change{named("example.com:9090")}, 403},
		"a name that is close": {"", []change{named("localhost.example.com")}, 403},
		"no name":              {"", []change{named("")}, 403},
		"X-Forwarded-For":      {"", []change{header("x-forwarded-for", "127.0.0.1")}, 403},
		"Forwarded":            {"", []change{header("Forwarded", "for=198.51.100.7")}, 403},
		"X-Real-IP":            {"", []change{header("X-Real-IP", "198.51.100.7")}, 403},
		"HTTP/1.0":             {"", []change{func(r *http.Request) { r.ProtoMinor = 0 }}, 403},
		"an empty password":    {"", []change{afar, login("", "")}, 403},

		"localhost without the token": {token, nil, 401},
		"a login": {
			token,
			[]change{afar, named("keelson.example.com"), header("Via", "1.1 proxy"), login("anyone", token)},
			200,
		},
		"a bearer":            {token, []change{afar, header("Authorization", "bearer "+token)}, 200},
		"the token's start":   {token, []change{login("", token[:16])}, 401},
		"more than the token": {token, []change{header("Authorization", "Bearer "+token+"x")}, 401},
	} {
		t.Run(name, func(t *testing.T) {
			for _, path := range []string{"/", "/assets/page.js"} {
				answer := ask(t, &Board{}, c.token, path, c.changes...)
				if answer.Code != c.want {
					t.Errorf("%s: got %d, want %d: %s", path, answer.Code, c.want, answer.Body)
				}
				asks := strings.HasPrefix(answer.Header().Get("WWW-Authenticate"), "Basic ")
				if asks != (c.want == 401) {
					t.Errorf("%s: a login is asked for: %t", path, asks)
				}
				got := answer.Header().Get("Content-Security-Policy")
				if !strings.HasPrefix(got, "default-src 'none';") || strings.Contains(got, "unsafe") {
					t.Errorf("%s: the policy is %q", path, got)
				}
			}
		})
	}
}

func TestThePageTakesNothingButReadsOfItsOwnPaths(t *testing.T) {
	if got := ask(t, &Board{}, "", "/", func(r *http.Request) { r.Method = http.MethodPost }).Code; got != 405 {
		t.Errorf("POST: got %d", got)
	}
	for _, path := range []string{"/webhook", "/assets/", "/assets/none.js", "/templates/page.html"} {
		if got := ask(t, &Board{}, "", path).Code; got != 404 {
			t.Errorf("%s: got %d", path, got)
		}
	}
}
