package reconcile

import (
	"testing"
	"testing/synctest"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/reconcile/internal/sitetest"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

func TestOnlyANewCommitCutsSettlingShort(t *testing.T) {
	s := newSite(t)
	first := s.seed()
	r := expect.Must(New(s.options))
	writer := expect.Must(r.store.Lock(statestore.LockOptions{}))
	defer writer.Close()
	p := &pass{
		Reconciler: r, writer: writer, fetched: first, record: state.Pass{Steps: []state.StepResult{{}}},
		decision: diff.Decision{Last: &diff.Plan{Hosts: []state.HostResult{{Result: state.HostUnhealthy}}}},
	}
	// In the bubble, the interval passes only when nothing else can happen.
	synctest.Test(t, func(t *testing.T) {
		commits := make(chan struct{}, 1)
		p.hints.Commits = commits
		expect.Same(t, true, p.settling(t.Context()))
		commits <- struct{}{}
		expect.Same(t, true, p.settling(t.Context()))
		s.Commit(sitetest.File + "\n")
		commits <- struct{}{}
		expect.Same(t, false, p.settling(t.Context()))
		expect.Same(t, true, p.hinted.Load())
	})
}
