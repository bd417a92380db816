package reconcile

import (
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

func TestADestructiveRequestDiesWithItsCommand(t *testing.T) {
	s := newSite(t)
	s.seed()
	store := expect.Must(New(s.options)).store
	orphan := expect.Must(store.Submit(state.Request{Kind: state.RequestDestroy, ClusterID: "seeded"}))
	expect.Same(t, 0, len(expect.Must(ReadStatus(store)).Requests))

	pass := s.once()
	expect.Same(t, []string{orphan.ID}, pass.Dropped)
	dropped := func(warning string) bool { return strings.Contains(warning, "the command that made it has ended") }
	expect.Same(t, true, slices.ContainsFunc(pass.Warnings, dropped))
	expect.Same(t, state.Running, expect.Must(store.Read()).Cluster.Phase)
	expect.Same(t, 0, len(expect.Must(store.Requests())))
}

func TestADestroyThatWasKilledBeforeItBeganIsDisarmed(t *testing.T) {
	s := newSite(t)
	s.seed()
	store := expect.Must(New(s.options)).store
	writer := expect.Must(store.Lock(statestore.LockOptions{}))
	expect.Must(writer.Load())
	expect.OK(t, writer.Update("request", state.Request{ID: "killed", Kind: state.RequestDestroy, Purge: true}.Effect))
	expect.Same(t, state.Destroying, expect.Must(ReadStatus(store)).Phase)
	expect.OK(t, writer.Close())
	expect.Same(t, state.Running, expect.Must(ReadStatus(store)).Phase)

	pass := s.once()
	expect.Same(t, []string{"killed"}, pass.Dropped)
	expect.Same(t, 0, len(pass.Steps))
	cluster := expect.Must(store.Read()).Cluster
	expect.Same(t, state.Running, cluster.Phase)
	expect.Same(t, 0, len(cluster.Leftovers))
}
