package statestore

import (
	"bytes"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"filippo.io/age"

	"keelson.dev/keelson/internal/expect"
)

const leaseRef, inboxRef = "refs/keelson/lease/ops/state", "refs/keelson/inbox/ops/state"

// interception stands before `git http-backend`, for pushes.
type interception func(w http.ResponseWriter, r *http.Request, git http.Handler)

// repository is a bare repository whose branch ops/state holds a state.
type repository struct {
	t        *testing.T
	dir, url string
	identity age.Identity
	onPush   atomic.Pointer[interception]
	down     atomic.Bool
}

func newRepository(t *testing.T) *repository {
	r := &repository{t: t, dir: filepath.Join(t.TempDir(), "infra.git"), identity: newIdentity(t)}
	r.url = r.dir
	expect.OK(t, os.Mkdir(r.dir, 0o700))
	r.git("init", "--bare", "--template=", "-b", "main")
	return r
}

func servedRepository(t *testing.T) *repository {
	r := newRepository(t)
	program, err := exec.LookPath("git")
	expect.OK(t, err)
	backend := &cgi.Handler{
		Path: program, Args: []string{"-c", "receive.fsckObjects=true", "-c", "receive.autogc=false", "http-backend"},
		Root: "/infra.git", Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + r.dir, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1", "REMOTE_USER=ops"},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(body))
		switch intercept := r.onPush.Load(); {
		case r.down.Load():
			http.Error(w, "down", http.StatusServiceUnavailable)
		case intercept != nil && strings.HasSuffix(request.URL.Path, "/git-receive-pack"):
			(*intercept)(w, request, backend)
		default:
			backend.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(server.Close)
	r.url = server.URL + "/infra.git"
	return r
}

// nextPush has one push handled differently.
func (r *repository) nextPush(handle interception) {
	r.onPush.Store(new(interception(func(w http.ResponseWriter, request *http.Request, git http.Handler) {
		r.onPush.Store(nil)
		handle(w, request, git)
	})))
}

func (r *repository) git(arguments ...string) string {
	r.t.Helper()
	command := exec.CommandContext(r.t.Context(), "git",
		append([]string{"-c", "user.name=Ops", "-c", "user.email=ops@example.com"}, arguments...)...)
	command.Dir, command.Env = r.dir, []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=" + r.dir, "PATH=" + os.Getenv("PATH")}
	output, err := command.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %q: %v: %s", arguments, err, output)
	}
	return strings.TrimSpace(string(output))
}

// put has git point a ref at a commit of a directory's files.
func (r *repository) put(ref, directory, message string) {
	directory, err := filepath.Abs(directory)
	expect.OK(r.t, err)
	r.git("read-tree", "--empty")
	r.git("--work-tree", directory, "add", "-A")
	r.git("update-ref", ref, r.git("commit-tree", "-m", message, r.git("write-tree")))
}

func (r *repository) commits() string { return r.git("rev-list", "--count", "ops/state") }

func (r *repository) location() string { return "git+" + r.url + "#ops/state" }

// site is the state as one more process sees it.
func (r *repository) site() *site { return siteAt(r.t, r.location(), r.identity) }

func siteAt(t *testing.T, location string, identities ...age.Identity) *site {
	store, err := Open(Options{Location: location, Identities: identities})
	expect.OK(t, err)
	return &site{Store: store, t: t, dir: location}
}

func (s *site) wantSecret(name, want string) {
	s.t.Helper()
	got, err := s.Secret(name)
	if err != nil || string(got) != want {
		s.t.Fatalf("the secret %s is %q, %v; want %q", name, got, err, want)
	}
}

func (s *site) lockError() error {
	w, err := s.Lock(LockOptions{})
	if err == nil {
		expect.OK(s.t, w.Close())
	}
	return err
}
