package daemon

import (
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/reconcile/internal/sitetest"
	"keelson.dev/keelson/state"
)

const (
	pageToken = "hush-hush-hush-hush"
	// guardedFile asks for an approval of every change.
	guardedFile = `{apiVersion: keelson.dev/v1, kind: Cluster, name: prod, kubernetes: {version: 1.33.4},
   approval: always, hosts: [
  {name: cp-1, address: 198.51.100.11, roles: [etcd, controlplane, worker], labels: {tier: core}}]}`
)

var markup = regexp.MustCompile(`<[^>]*>`)

// shows waits until the page's text matches a pattern, and returns the match's last group.
func (l *looping) shows(pattern string) string {
	l.Helper()
	wanted := regexp.MustCompile(pattern)
	var match []string
	var text string
	defer func() {
		if match == nil {
			l.Log(text)
		}
	}()
	l.eventually("the page shows "+pattern, func() bool {
		_, body := l.call("GET", "/", "")
		text = html.UnescapeString(strings.Join(strings.Fields(markup.ReplaceAllString(body, " ")), " "))
		match = wanted.FindStringSubmatch(text)
		return match != nil
	})
	return match[len(match)-1]
}

func TestThePageShowsTheLoopAndAsksNobody(t *testing.T) {
	s := newSite(t)
	applied := s.seedWith(guardedFile)
	head := s.Commit(strings.Replace(guardedFile, "core", "edge", 1), "-m", "Since <b>now</b>.")
	l := s.loop()
	l.awaitPasses(1)
	plan := l.shows(`Waiting for approval .* keelson approve (\w+) `)
	expect.Same(t, expect.Must(s.store().LastPass()).Plan, plan)
	l.shows(`Not applied Change Since <b>now</b>\. ` + head[:12] + ` · Ops .* Last applied: ` + applied[:12])
	l.shows(`etcd-ca \d+ years left`)
	l.shows(`History Refused ` + head[:12] + ` Change .* Applied ` + applied[:12])

	dials := s.Dials.Load()
	l.shows(`cp-1 198.51.100.11 unreachable .* tier=core`)
	expect.Same(t, dials, s.Dials.Load())
	expect.Same(t, nil, os.Rename(s.options.State, filepath.Join(t.TempDir(), "away")))
	l.shows(`keelson approve ` + plan)
}

func TestThePageListsTheStepsOfAPlanThatWaits(t *testing.T) {
	s := newSite(t)
	s.seedWith(guardedFile)
	s.Commit(strings.Replace(guardedFile, "hosts: [",
		"hosts: [{name: web-1, address: 198.51.100.21, roles: [worker]},", 1))
	r := expect.Must(reconcile.New(s.options))
	// Offline, the new host counts as ready to join.
	plan := expect.Must(r.Plan(t.Context(), reconcile.PlanOptions{Offline: true}))
	record := state.Pass{Outcome: state.Refused, Plan: plan.ID, Refusals: plan.Refusals, Finished: time.Now()}
	view := reconcile.View{State: expect.Must(r.Store().Read())}

	board, mux := openBoard(r.Store()), http.NewServeMux()
	display{board}.end(reconcile.Report{Pass: record, News: true, Refused: plan, View: view})
	board.Mount(mux, "")
	server := httptest.NewServer(mux)
	defer server.Close()
	(&looping{site: s, url: server.URL}).shows(`It would .* add worker web-1 .* keelson approve `)
}

func TestThePageFollowsAHookAndKeepsItsOutputBack(t *testing.T) {
	s := newSite(t)
	release := filepath.Join(t.TempDir(), "release")
	s.options.AllowLocalHooks = true
	s.seedWith(strings.Replace(sitetest.File, "hosts:",
		`hooks: [{name: farewell, when: pre-destroy, where: local, onFailure: fail,
    run: "until cat `+release+`; do sleep 0.02; done 2>/dev/null; exit 7"}], hosts:`, 1))
	l, store := s.loop(), s.store()
	l.ask(state.Request{Kind: state.RequestDestroy, ClusterID: "seeded"})
	l.shows(`Working .* running hooks for cp-1, 0 of \d+ steps done; waiting \d+ \w+ for the hook farewell .* ` +
		`cp-1 198.51.100.11 working unreachable .* This pass: 0 of \d+ steps? ended`)

	s.Put(release+".new", "hush")
	expect.Same(t, nil, os.Rename(release+".new", release))
	redacted := func(l *looping) {
		t.Helper()
		l.shows(`hook "farewell" failed.* The last pass with work: |The last pass with work: .* hook "farewell" failed`)
		for _, path := range []string{"/", "/api/v1/status"} {
			_, body := l.call("GET", path, "")
			expect.Same(t, false, strings.Contains(body, "hush"))
		}
	}
	redacted(l)
	l.stop()
	printed := false
	for pass := range store.History().All() {
		for _, result := range expect.Must(store.WithHookOutput(pass)).Steps {
			printed = printed || len(result.Hooks) > 0 && strings.Contains(result.Hooks[0].Output, "hush")
		}
	}
	expect.Same(t, true, printed)
	// A new process reads the pass from the history.
	redacted(s.loop())
}

func TestTheTokenGuardsThePageAndTheStatusAlone(t *testing.T) {
	s := newSite(t)
	s.seed()
	l := s.loopWith(Options{Listen: "127.0.0.1:0", WebhookSecret: "hush", PageToken: pageToken + "\n"})
	l.eventually("ready", func() bool { code, _ := l.call("GET", "/readyz", ""); return code == http.StatusOK })
	answers := func() (codes []int) {
		for _, route := range []string{"GET /", "GET /api/v1/status", "GET /healthz", "GET /metrics", "POST /webhook"} {
			method, path, _ := strings.Cut(route, " ")
			code, body := l.call(method, path, "hush")
			expect.Same(t, false, strings.Contains(body, pageToken))
			codes = append(codes, code)
		}
		return codes
	}
	expect.Same(t, []int{401, 401, 200, 200, 202}, answers())
	l.url = strings.Replace(l.url, "//", "//anyone:"+pageToken+"@", 1)
	expect.Same(t, []int{200, 200, 200, 200, 202}, answers())
}
