package daemon

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/reconcile/internal/sitetest"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

// site is a repository, a state and a chat.
type site struct {
	*sitetest.Site
	options  reconcile.Options
	interval time.Duration
	// chatDown makes the chat answer 503.
	chatDown atomic.Bool
	chat     string

	mu          sync.Mutex
	posts, logs []string
	passes      []state.Pass
}

func newSite(t *testing.T) *site {
	s := &site{Site: sitetest.New(t), interval: time.Hour}
	s.options = reconcile.Options{Repo: s.Repo, State: s.State, Artifacts: s.Home}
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
	return s
}

func (s *site) ended(pass state.Pass) {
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
	if !slices.EqualFunc(patterns, posts, func(pattern, post string) bool {
		return regexp.MustCompile("(?s)" + pattern).MatchString(post)
	}) {
		s.Errorf("got the posts %q, want %q", posts, patterns)
	}
}

func (s *site) service(options Options) (*Service, func()) {
	r := expect.Must(reconcile.New(s.options))
	options.Notify, options.Log = s.chat, slog.New(slog.NewTextHandler(s, nil))
	options.Interval, options.Ended = s.interval, s.ended
	return expect.Must(New(r, options)), r.Close
}

// once is a run in a process of its own.
func (s *site) once() state.Pass {
	service, closeAll := s.service(Options{})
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
	return s.loopWith(Options{Listen: "127.0.0.1:0", WebhookSecret: "hush\n"})
}

func (s *site) loopWith(options Options) *looping {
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
	command := expect.Must(reconcile.New(l.options))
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
func (s *site) seed() string { return s.seedWith(sitetest.File) }

func (s *site) seedWith(file string) string { return s.Seed(s.store(), file) }

func (s *site) store() *statestore.Store { return expect.Must(reconcile.New(s.options)).Store() }

var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)
