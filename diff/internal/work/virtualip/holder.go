package virtualip

import (
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/preflight"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

const holding = "hold the floating address"

// holderCheck is the step that would wait for the hosts as they are by now.
func holderCheck(b *graph.Builder) *op.AwaitHolder {
	await := &op.AwaitHolder{Address: b.Spec.API.VirtualIP}
	for _, h := range candidates(b) {
		if !given(b, h) {
			continue
		}
		await.Hosts = append(await.Hosts, h.Entry)
		if runs(h) && b.ServesAPI(h) {
			await.Serving = append(await.Serving, h.Name())
		}
	}
	return await
}

func awaitHolder(b *graph.Builder, newest string) {
	await := holderCheck(b)
	if len(await.Serving) == 0 || b.ClusterFailed(state.WorkVirtualIP).Kind != "" {
		return
	}
	await.Newest = newest
	needs := []*step.Step{b.Chain}
	for _, h := range candidates(b) {
		needs = append(needs, h.Last)
	}
	b.Chain = b.Emit(nil, &step.Step{
		Op: await, Work: state.WorkVirtualIP,
		Reason: "check that exactly one ready host holds " + await.Address.String(),
	}, needs...)
}

// requireHolder waits for the election unless it has been seen to end well. After other steps on the control plane,
// the pass's next look tells.
func requireHolder(b *graph.Builder) {
	await, cluster := holderCheck(b), b.State.Cluster
	awaited := slices.ContainsFunc(b.Plan.Steps, step.Is[*op.AwaitHolder])
	// While no host has been given the address, their own held work says why.
	if awaited || len(await.Hosts) == 0 && cluster.VirtualIP != await.Address {
		return
	}
	election, observed := observedElection(b)
	_, failed := cluster.Failures[state.WorkVirtualIP]
	settled := !observed || election.Judge(await.Address, await.Serving).Err() == nil
	if settled && len(await.Serving) > 0 && !failed && cluster.VirtualIP == await.Address {
		return
	}
	var elsewhere, nobody obstacle.Obstacle
	if len(election.Holders(await.Address)) == 0 {
		elsewhere = unseen(b)
	}
	if len(await.Serving) == 0 {
		nobody = obstacle.WaitingFor("keepalived runs on no host whose API server is ready")
	}
	if !b.Blocked(nil, holding, elsewhere, nobody, b.ClusterFailed(state.WorkVirtualIP)) {
		awaitHolder(b, "")
	}
}

// observedElection reports false where the part of a host was assumed, and not seen.
func observedElection(b *graph.Builder) (_ preflight.Election, observed bool) {
	election, observed := preflight.Election{}, true
	for _, h := range candidates(b) {
		switch {
		case h.Presence != world.Ours:
		case h.Seen.Floating != nil:
			election[h.Name()] = *h.Seen.Floating
		case given(b, h):
			observed = false
		}
	}
	return election, observed
}
