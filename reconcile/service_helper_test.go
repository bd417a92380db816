package reconcile

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/state"
)

const siteFile = `{apiVersion: keelson.dev/v1, kind: Cluster, name: prod, kubernetes: {version: 1.33.4},
  hosts: [{name: cp-1, address: 198.51.100.11, roles: [etcd, controlplane, worker]}]}`

// site is a repository, a state and a chat. Its SSH goes to a listener of its own, which hangs up.
type site struct {
	nobody
	*testing.T
	options Options
	// chatDown makes the chat answer 503.
	chatDown atomic.Bool
	chat     string
	// dials counts the connections to hosts.
	dials atomic.Int64

	mu          sync.Mutex
	posts, logs []string
	passes      []state.Pass
}

func newSite(t *testing.T) *site {
	home := t.TempDir()
	s := &site{T: t}
	s.options = Options{Repo: t.TempDir(), State: t.TempDir(), Artifacts: home, Interval: time.Hour, Observer: s}
	hosts := expect.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	t.Cleanup(func() { hosts.Close() })
	go func() {
		for conn, err := hosts.Accept(); err == nil; conn, err = hosts.Accept() {
			s.dials.Add(1)
			conn.Close()
		}
	}()
	for name, value := range map[string]string{"HOME": home, "XDG_CACHE_HOME": home, "XDG_CONFIG_HOME": home, "SSH_AUTH_SOCK": "", "GIT_CONFIG_NOSYSTEM": "1"} {
		t.Setenv(name, value)
	}
	s.write(filepath.Join(home, ".ssh", "config"), fmt.Sprintf("Host *\nHostName 127.0.0.1\nPort %d\nUser ops\n", hosts.Addr().(*net.TCPAddr).Port))
	s.write(filepath.Join(home, ".gitconfig"), "[user]\nname = Ops\nemail = ops@example.com\n")
	chat := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var post struct{ Text string }
		if json.NewDecoder(r.Body).Decode(&post) != nil || s.chatDown.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.posts = append(s.posts, post.Text)
	}))
	t.Cleanup(chat.Close)
	s.chat = chat.URL + "/hush"
	s.git("init", "-q")
	return s
}

func (s *site) write(path, text string) {
	expect.Same(s.T, nil, os.MkdirAll(filepath.Dir(path), 0o700))
	expect.Same(s.T, nil, os.WriteFile(path, []byte(text), 0o600))
}

func (s *site) git(args ...string) string {
	return strings.TrimSpace(string(expect.Must(exec.CommandContext(s.Context(), "git", append([]string{"-C", s.options.Repo}, args...)...).Output())))
}

func (s *site) commit(text string, flags ...string) string {
	s.write(filepath.Join(s.options.Repo, "cluster.yaml"), text)
	s.git("add", "-A")
	s.git(append([]string{"commit", "-q", "-m", "Change"}, flags...)...)
	return s.git("rev-parse", "HEAD")
}

// Pass implements Observer.
func (s *site) Pass(pass state.Pass) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.passes = append(s.passes, pass)
}

// Write takes the log.
func (s *site) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logs = append(s.logs, string(line))
	return len(line), nil
}

// drain returns what has gathered since it was last called.
func drain[T any](s *site, list *[]T) []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() { *list = nil }()
	return slices.Clone(*list)
}

// posted wants one new post for each pattern, and no more.
func (s *site) posted(patterns ...string) {
	s.Helper()
	posts := drain(s, &s.posts)
	if !slices.EqualFunc(patterns, posts, func(pattern, post string) bool { return regexp.MustCompile("(?s)" + pattern).MatchString(post) }) {
		s.Errorf("got the posts %q, want %q", posts, patterns)
	}
}

func (s *site) service(options ServiceOptions) (*Service, func()) {
	r := expect.Must(New(s.options))
	options.Notify, options.Log = s.chat, slog.New(slog.NewTextHandler(s, nil))
	return expect.Must(r.Service(options)), r.Close
}

// once is a run in a process of its own.
func (s *site) once() state.Pass {
	service, closeAll := s.service(ServiceOptions{})
	defer closeAll()
	return expect.Must(service.Once(s.Context()))
}

func (s *site) eventually(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("never: %s", what)
		}
	}
}

// looping is a loop that listens, with the webhook secret "hush".
type looping struct {
	*site
	url  string
	stop func()
}

func (s *site) loop() *looping {
	return s.loopWith(ServiceOptions{Listen: "127.0.0.1:0", WebhookSecret: "hush\n"})
}

func (s *site) loopWith(options ServiceOptions) *looping {
	service, closeAll := s.service(options)
	ctx, cancel := context.WithCancel(s.Context())
	var running sync.WaitGroup
	running.Go(func() { expect.Same(s.T, nil, service.Loop(ctx)) })
	l := &looping{site: s, stop: sync.OnceFunc(func() {
		cancel()
		running.Wait()
		closeAll()
	})}
	s.Cleanup(l.stop)
	s.eventually("the loop listens", func() bool {
		for _, line := range drain(s, &s.logs) {
			if _, address, found := strings.Cut(line, "msg=listening address="); found {
				l.url = "http://" + strings.TrimSpace(address)
			}
		}
		return l.url != ""
	})
	return l
}

// ask makes a request as a command beside the loop does, and waits for its end in the background.
func (l *looping) ask(request state.Request) {
	l.awaitPasses(1)
	command := expect.Must(New(l.options))
	var asking sync.WaitGroup
	// The test reads what became of it from the loop.
	asking.Go(func() { _, _ = command.Ask(l.Context(), request) })
	l.Cleanup(asking.Wait)
}

func (l *looping) call(method, path, token string) (int, string) {
	request := expect.Must(http.NewRequestWithContext(l.Context(), method, l.url+path, nil))
	request.Header.Set("X-Gitlab-Token", token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		l.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(expect.Must(io.ReadAll(response.Body)))
}

// metric is -1 for a series that is not there.
func (l *looping) metric(series string) float64 {
	_, text := l.call("GET", "/metrics", "")
	if _, rest, found := strings.Cut(text, "\n"+series+" "); found {
		return expect.Must(strconv.ParseFloat(strings.Fields(rest)[0], 64))
	}
	return -1
}

func (l *looping) awaitPasses(count float64) {
	l.Helper()
	l.eventually(fmt.Sprint(count, " passes"), func() bool { return l.metric("keelson_passes_total") >= count })
}

// seed writes the state of a cluster that was created from a new commit.
func (s *site) seed() string { return s.seedWith(siteFile) }

func (s *site) seedWith(file string) string {
	commit := s.commit(file)
	created, keys := expect.Must(bundle.Load(os.DirFS(s.options.Repo), "cluster.yaml", "cluster.yaml")), expect.Must(pki.New("seeded", time.Now()))
	created.Commit = commit
	writer := expect.Must(expect.Must(New(s.options)).store.Lock(state.LockOptions{}))
	defer writer.Close()
	expect.Same(s.T, nil, writer.Replace(diff.StateOf(created, keys, time.Now()), map[string][]byte{
		pki.SecretName(keys.ClusterID): keys.Encode(), bundle.SecretName(created.Digest): expect.Must(created.Encode()),
	}))
	expect.Same(s.T, nil, writer.Record(state.Pass{Finished: time.Unix(1000, 0), Outcome: state.Applied, Commit: commit}))
	return commit
}
