package reconcile

import (
	"fmt"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

func TestDeclineGoesByThePhaseAndThePause(t *testing.T) {
	const taken, paused, none = "", "run `keelson resume` first", "no running cluster"
	kinds := []state.RequestKind{
		state.RequestDestroy, state.RequestRestore, state.RequestSnapshot, state.RequestReboot, state.RequestRotate,
	}
	for _, c := range []struct {
		phase state.Phase
		pause *state.Pause
		// want stands in the order of kinds.
		want [5]string
	}{
		{state.Running, nil, [5]string{taken, taken, taken, taken, taken}},
		{state.Running, &state.Pause{}, [5]string{paused, paused, taken, paused, paused}},
		{state.Creating, nil, [5]string{taken, none, none, none, none}},
		{state.Destroying, nil, [5]string{taken, none, none, none, none}},
		{"", nil, [5]string{taken, taken, none, none, none}},
		{state.Destroyed, nil, [5]string{taken, taken, none, none, none}},
		{state.Destroyed, &state.Pause{}, [5]string{taken, paused, none, paused, paused}},
	} {
		current := &state.State{Cluster: state.Cluster{ID: "c0ffee", Phase: c.phase, Paused: c.pause}}
		for i, kind := range kinds {
			t.Run(fmt.Sprintf("%s when %s, paused %t", kind, c.phase, c.pause != nil), func(t *testing.T) {
				wantError(t, decline(state.Request{Kind: kind, ClusterID: "c0ffee"}, current), c.want[i])
				wantError(t, decline(state.Request{Kind: kind, ClusterID: "decaf"}, current),
					"meant for an earlier cluster")
			})
		}
		for _, kind := range []state.RequestKind{
			state.RequestApprove, state.RequestPause, state.RequestResume, state.RequestRetry, state.RequestForget,
		} {
			wantError(t, decline(state.Request{Kind: kind, Hosts: []string{"gone"}}, current), taken)
		}
	}
}

func TestOnlyClaimedHostsAreRebooted(t *testing.T) {
	current := &state.State{
		Cluster: state.Cluster{Phase: state.Running},
		Hosts:   map[string]state.Host{"ours": {Claimed: true}, "rolled-back": {}},
	}
	for name, words := range map[string]string{
		"ours": "", "rolled-back": "rolled-back is not a host", "unknown": "unknown is not a host",
	} {
		wantError(t, decline(state.Request{Kind: state.RequestReboot, Hosts: []string{"ours", name}}, current), words)
	}
}

func TestARequestBetweenAPauseAndItsEndIsRefused(t *testing.T) {
	s := newSite(t)
	s.seed()
	r := expect.Must(New(s.options))
	for _, kind := range []state.RequestKind{state.RequestPause, state.RequestRotate, state.RequestResume} {
		expect.Must(r.Submit(state.Request{Kind: kind, ClusterID: "seeded"}))
	}
	pass := s.once()
	expect.Same(t, []state.Refusal{{Guard: guardPaused, Message: "The cluster was paused when the request was made, " +
		"so it was dropped. The cluster has been resumed since: run the command again."}}, pass.Refusals)
	expect.Same(t, state.Refused, pass.Outcome)
	status := expect.Must(ReadStatus(r.store))
	expect.Same(t, nil, status.Paused)
	expect.Same(t, []state.Request{}, status.Requests)
}
