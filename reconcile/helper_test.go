package reconcile

import (
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/reconcile/internal/sitetest"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

// wantError wants none when there are no words.
func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %q", err, words)
	}
}

// newPass has a locked, empty state directory, and can reach no host.
func newPass(t *testing.T) *pass {
	r := expect.Must(New(Options{State: t.TempDir()}))
	writer := expect.Must(r.store.Lock(statestore.LockOptions{}))
	t.Cleanup(func() { expect.Same(t, nil, writer.Close()) })
	return &pass{Reconciler: r, writer: writer}
}

type site struct {
	*sitetest.Site
	options Options
}

func newSite(t *testing.T) *site {
	s := sitetest.New(t)
	return &site{s, Options{Repo: s.Repo, State: s.State, Artifacts: s.Home}}
}

func (s *site) seed() string { return s.Seed(expect.Must(New(s.options)).store, sitetest.File) }

// once is a run in a process of its own.
func (s *site) once() state.Pass {
	r := expect.Must(New(s.options))
	defer r.Close()
	return expect.Must(r.Once(s.Context()))
}
