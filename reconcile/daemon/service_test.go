package daemon

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"filippo.io/age"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/reconcile/internal/sitetest"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

func TestTheLoopServesItsEndpointsAndTellsOfAnOutageOnce(t *testing.T) {
	s := newSite(t)
	commit := s.seed()
	// The server fails in other words each time, and only when it is let.
	var tries atomic.Int64
	let := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		<-let
		http.Error(w, "it is\ndown", 500+int(tries.Add(1)))
	}))
	t.Cleanup(server.Close)
	s.options.Repo = server.URL + "/infra.git"
	l := s.loop()
	answers := func(code int, method, path, token string) string {
		t.Helper()
		got, body := l.call(method, path, token)
		expect.Same(t, code, got)
		return body
	}
	answers(200, "GET", "/healthz", "")
	answers(503, "GET", "/readyz", "")
	close(let)
	l.eventually("ready", func() bool { code, _ := l.call("GET", "/readyz", ""); return code == 200 })

	answers(401, "POST", "/webhook", "wrong")
	answers(405, "GET", "/webhook", "hush")
	answers(405, "POST", "/api/v1/status", "hush")
	answers(202, "POST", "/webhook", "hush")
	l.awaitPasses(2)
	var status reconcile.Status
	expect.Same(t, nil, json.Unmarshal([]byte(answers(200, "GET", "/api/v1/status", "")), &status))
	expect.Same(t, "prod "+commit+" failed",
		fmt.Sprint(status.Name, " ", status.Completed, " ", status.LastPass.Outcome))
	for series, want := range map[string]float64{
		`keelson_applied_commit_info{commit="` + commit + `"}`: 1, `keelson_webhook_requests_total{code="401"}`: 1,
		"keelson_repository_up": 0, "keelson_failed_hosts": 1, "keelson_last_success_timestamp_seconds": 1000,
		"keelson_snapshot_timestamp_seconds": 0,
	} {
		if got := l.metric(series); got != want {
			t.Errorf("%s is %v, want %v", series, got, want)
		}
	}
	expect.Same(t, true,
		l.metric(`keelson_ca_expiry_timestamp_seconds{ca="`+string(pki.EtcdCA)+`"}`) > float64(time.Now().Unix()))
	l.stop()
	expect.Same(t, 1, len(drain(s, &s.passes)))
	s.posted(`^Keelson prod: failed at commit \w{12}\nrepository [^\n]*501[^\n]*\ncp-1, unreachable`)

	s.loop().awaitPasses(1)
	s.posted()
}

func TestRunsTellOfAForcePushAndABadSignatureOnce(t *testing.T) {
	s := newSite(t)
	s.seed()
	s.options.Git.AllowedSigners = filepath.Join(t.TempDir(), "signers")
	s.Put(s.options.Git.AllowedSigners,
		"ops@example.com ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB\n")
	forced := func() bool { return strings.Contains(strings.Join(s.once().Warnings, ""), "force push") }
	first := s.Commit(sitetest.File + "\n")
	expect.Same(t, false, forced())
	expect.Same(t, false, forced())
	s.posted(`refused at commit ` + first[:12] + `\nRefused \(signature\)`)

	// Neither an outage nor a chat that is down loses the warning, or doubles it.
	repo := s.options.Repo
	second := s.Commit(sitetest.File+"\n\n", "--amend")
	s.options.Repo = filepath.Join(repo, "gone")
	expect.Same(t, false, forced())
	s.posted(`not a git repository`)
	s.options.Repo = repo
	s.chatDown.Store(true)
	expect.Same(t, true, forced())
	s.posted()
	logged := strings.Join(drain(s, &s.logs), "")
	expect.Same(t, true, strings.Contains(logged, "cannot notify: the receiver answers 503") &&
		!strings.Contains(logged, "hush"))
	s.chatDown.Store(false)
	expect.Same(t, false, forced())
	expect.Same(t, false, forced())
	s.posted(`Refused \(signature\).*from ` + first[:12] + ` to ` + second[:12] + `.*force push$`)

	s.Commit(sitetest.File + "\n\n\n")
	s.Repo = t.TempDir()
	s.options.Repo = s.Repo
	s.Git("clone", "-q", "--depth", "1", "file://"+repo, ".")
	expect.Same(t, false, forced())
}

func TestADamagedStateIsToldOnce(t *testing.T) {
	s := newSite(t)
	s.seed()
	s.Put(filepath.Join(s.options.State, "state.json"), "{")
	expect.Same(t, state.Refused, s.once().Outcome)
	s.once()
	s.posted(`Refused \(state-missing\)`)
}

func TestTheServedStatusHasNoOutputOfHooks(t *testing.T) {
	store := newSite(t).store()
	writer := expect.Must(store.Lock(statestore.LockOptions{}))
	defer writer.Close()
	expect.Same(t, nil, writer.Note(state.Pass{
		Steps: []state.StepResult{{Hooks: []state.HookResult{{Name: "register", Output: "hush"}}}},
	}))
	expect.Same(t, []state.HookResult{{Name: "register"}},
		expect.Must(new(statusCache).read(store)).LastPass.Steps[0].Hooks)
}

func TestAStateThatTakesNoRecordIsToldOnce(t *testing.T) {
	s := newSite(t)
	s.seed()
	s.Put(filepath.Join(s.options.State, "state.json"), `{"formatVersion": 99}`)
	s.interval = time.Millisecond
	l := s.loop()
	l.awaitPasses(5)
	l.stop()
	// The pass that was stopped may be one more.
	expect.Same(t, 1, len(slices.DeleteFunc(drain(s, &s.passes), func(pass state.Pass) bool {
		return pass.Outcome == state.Interrupted
	})))
	s.posted(`newer Keelson`)
}

func TestRunnersWithoutADiskTellOnceAndThenWriteNothing(t *testing.T) {
	s := newSite(t)
	bare := t.TempDir()
	s.Git("init", "-q", "--bare", bare)
	s.options.State = "git+file://" + bare + "#state"
	s.options.AgeIdentities = []age.Identity{expect.Must(age.GenerateX25519Identity())}
	s.seed()
	s.once()
	s.posted(`cp-1, unreachable`)
	tip := s.Git("-C", bare, "rev-parse", "state")
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	s.once()
	s.posted()
	expect.Same(t, tip, s.Git("-C", bare, "rev-parse", "state"))
}

func TestTheLogShowsTheEndOfAFailureThatWasNeverRecorded(t *testing.T) {
	s := newSite(t)
	s.seed()
	usual := s.once()
	file := filepath.Join(s.options.State, "state.json")
	sound := string(expect.Must(os.ReadFile(file)))
	s.Put(file, `{"formatVersion": 99}`)
	l := s.loop()
	l.awaitPasses(1)
	s.Put(file, sound)
	l.call("POST", "/webhook", "hush")
	l.awaitPasses(2)
	passes := drain(s, &s.passes)
	if len(passes) != 2 || !reconcile.Repeats(passes[1], &usual) {
		t.Errorf("the log has %+v, and should end with the usual pass", passes)
	}
}

func TestAnOutboxThatCannotBeReadIsNotEmpty(t *testing.T) {
	s := newSite(t)
	s.seed()
	file := filepath.Join(s.State, "secrets", outboxName)
	const newer = `{"formatVersion": 99, "unsent": {"text": "hello"}}`
	s.Put(file, newer)
	l := s.loop()
	l.awaitPasses(1)
	s.posted(`cp-1, unreachable`)
	expect.Same(t, newer, string(expect.Must(os.ReadFile(file))))

	s.Put(file, `{"formatVersion": 1, "unsent": ["hello"]}`)
	l.call("POST", "/webhook", "hush")
	l.awaitPasses(2)
	l.stop()
	s.posted(`^hello$`)

	s.Put(file, `{"formatV`)
	s.once()
	s.once()
	s.posted(`cp-1, unreachable.*the stored notifications are damaged`)
}
