package git

import (
	"bytes"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"sync/atomic"

	"keelson.dev/keelson/internal/expect"
)

// interception may answer a request in place of git. body is empty unless a pack is asked for.
type interception func(w http.ResponseWriter, r *http.Request, body string) (answered bool)

// server is `git http-backend` on loopback.
type server struct {
	*httptest.Server
	repo            repo
	fetches, clones atomic.Int32
	interception    atomic.Pointer[interception]
}

func unstarted(r repo) *server {
	program, err := exec.LookPath("git")
	expect.OK(r.t, err)
	backend := &cgi.Handler{
		Path: program, Args: []string{"http-backend"}, Root: "/infra.git", Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + r.dir, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"},
	}
	s := &server{repo: r}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(body))
		if intercept := s.interception.Load(); intercept != nil && (*intercept)(w, request, string(body)) {
			return
		}
		if bytes.Contains(body, []byte("have ")) {
			s.fetches.Add(1)
		} else if len(body) > 0 {
			s.clones.Add(1)
		}
		backend.ServeHTTP(w, request)
	}))
	r.t.Cleanup(s.Close)
	return s
}

func serve(r repo) *server {
	s := unstarted(r)
	s.Start()
	return s
}

func (s *server) intercept(with interception) { s.interception.Store(&with) }

func (s *server) address() string { return s.URL + "/infra.git" }

func (s *server) source() *Source { return open(s.repo.t, Options{Repo: s.address()}) }

func (s *server) wantTransfers(clones, fetches int32) {
	s.repo.t.Helper()
	if gotClones, gotFetches := s.clones.Load(), s.fetches.Load(); gotClones != clones || gotFetches != fetches {
		s.repo.t.Errorf("got %d clones and %d fetches, want %d and %d", gotClones, gotFetches, clones, fetches)
	}
}

func (s *server) caFile() string {
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
	return repo{s.repo.t, s.repo.t.TempDir()}.write("ca.pem", string(certificate))
}
