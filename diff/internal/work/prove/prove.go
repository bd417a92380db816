// Package prove plans the proof that pods work, on the Nodes that have joined or changed since their last.
package prove

import (
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/guard"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Pods emits one step for all the Nodes that are due. One that is down or held is reported as that, and keeps its turn.
func Pods(b *graph.Builder) {
	if cluster := b.State.Cluster; !b.API || cluster.Restore != nil || cluster.Refresh != nil {
		return
	}
	proof := &op.Prove{}
	needs := []*step.Step{b.Chain}
	for _, h := range b.Hosts {
		if isDue(b, h) {
			proof.Hosts, needs = append(proof.Hosts, h.Entry), append(needs, h.Last)
		}
	}
	if len(proof.Hosts) == 0 || b.Blocked(nil, "prove that pods work", b.ClusterFailed(state.WorkProof)) {
		return
	}
	// Until the built-in objects are applied, CoreDNS's old pods would pass for its new ones.
	for _, s := range b.Plan.Steps {
		if objects, is := s.Op.(*op.Addons); is && objects.Name == "" && len(objects.Apply) > 0 {
			needs = append(needs, s)
		}
	}
	if network := b.Spec.Network; network.Plugin != spec.PluginRouted || !*network.KubeProxy {
		// An add-on brings what is to be proved.
		needs = append(needs, b.AddonsReady)
	}
	b.Chain = b.Emit(nil, &step.Step{
		Op: proof, Work: state.WorkProof, Reason: "check that pods work on " + guard.List(proof.Names()),
	}, needs...)
}

func takesPods(b *graph.Builder, h *world.Host) bool {
	works := h.Presence == world.Ours && h.IsNode() && !h.Down(component.Kubelet) && !h.Down(component.Containerd)
	return works && spec.IsNode(h.Wanted) && !h.Entry.Hold && !h.Record.Plugin.Halfway() &&
		scope.OutOfScopeUnless(b.World, state.RequestReboot, h.Record.Held()...).Kind == ""
}

// Replacements proves new workers before any that they may replace is removed.
func Replacements(b *graph.Builder) {
	for _, h := range b.Hosts {
		if h.ShedsPods() {
			Pods(b)
			return
		}
	}
}

// BeforeTakingDown proves the hosts that have been rebooted or reimaged, before others on which pods work follow them.
func BeforeTakingDown(b *graph.Builder, batch []*world.Host) {
	risks := func(h *world.Host) bool { return !isDue(b, h) && world.TakesDown(b.DueDisruptions(h)) }
	if slices.ContainsFunc(batch, risks) {
		Pods(b)
	}
}

// FailedElsewhere is an obstacle to taking down a host on which pods work, while they fail on another.
func FailedElsewhere(b *graph.Builder, h *world.Host) obstacle.Obstacle {
	if b.ClusterFailed(state.WorkProof).Kind == "" || isDue(b, h) {
		return obstacle.Obstacle{}
	}
	for _, other := range b.Hosts {
		if isDue(b, other) {
			return obstacle.WaitingFor("pods have yet to work on %s; repair it, or give it hold: true", other.Name())
		}
	}
	return obstacle.Obstacle{}
}

func isDue(b *graph.Builder, h *world.Host) bool {
	return b.State.Hosts[h.Name()].Unproven != "" && takesPods(b, h)
}
