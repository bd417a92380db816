package rollout

import (
	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/work/kubenode"
	"keelson.dev/keelson/diff/internal/work/storage"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// uncordonIdle lifts the cordons that an earlier pass left, where their work is done or has been given up.
// behind keeps Nodes from being upgraded in this plan.
func uncordonIdle(b *graph.Builder, behind obstacle.Obstacle) {
	for _, h := range b.Hosts {
		node := b.Nodes[h.Name()]
		if !node.OurCordon || h.Record.Plugin.Halfway() {
			continue
		}
		goesOn := rolling(b, h) && (behind.Kind == "" || !b.Outdated(h, spec.RoleWorker))
		if emptying(b, h) || goesOn || !h.IsNode() || len(b.Lacks(h)) > 0 || h.Predecessor != nil ||
			b.Halfway(h) {
			continue
		}
		var notReady obstacle.Obstacle
		if !node.Joined(b.Spec.Network.Plugin) {
			notReady = obstacle.WaitingFor("its Node is not Ready")
		}
		if !b.Blocked(h, "uncordon", h.OnHold(), h.Unanswered(), h.Masked(), notReady, b.Failed(h, state.WorkRepair)) &&
			endReboot(b, h) {
			kubenode.Uncordon(b, h, state.WorkRepair)
			b.Await(h.Last)
		}
	}
}

// emptying reports whether a removal has a use for the cordon. A worker that stays one loses other roles undrained.
func emptying(b *graph.Builder, h *world.Host) bool {
	staysWorker := h.Active(spec.RoleWorker) && h.Wants(spec.RoleWorker)
	return len(h.Unwanted()) > 0 && !staysWorker && !b.FailedIn(h, state.WorkRemove) &&
		scope.OutOfScope(b.World, h.Unwanted()...).Kind == ""
}

// rolling reports whether a drained host's work can go on. Work on other hosts that it has to wait for may itself
// wait for the cordon, which keeps OSDs down and counts towards rollout.maxUnavailable.
func rolling(b *graph.Builder, h *world.Host) bool {
	acts := b.DueDisruptions(h)
	lastAPI := world.TakesDown(acts) && b.OnlyAPIServer(h).Kind != ""
	allowed := b.Stopped == "" && disruptionScope(b, h) != obstacle.OnlyRepairs() || b.DueHandover(h) == world.GiveBack
	return len(acts) > 0 && allowed && storage.Busy(b, h).Kind == "" && !lastAPI
}
