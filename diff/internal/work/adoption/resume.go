package adoption

import (
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/work/kubenode"
	"keelson.dev/keelson/diff/internal/work/storage"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Resume gets the hosts that are halfway to work again, under one installer or the other. That is a repair, and so
// waits for no window, budget or commit. It reports whether it has planned any step.
func Resume(b *graph.Builder) bool {
	hosts := slices.DeleteFunc(slices.Clone(b.Hosts), func(h *world.Host) bool {
		return !b.Halfway(h) || h.Wanted == nil
	})
	// The others need an API server.
	slices.SortStableFunc(hosts, func(one, other *world.Host) int { return apiTurn(one) - apiTurn(other) })
	planned := len(b.Plan.Steps)
	for _, h := range hosts {
		goesBack := h.Record.Takeover.Stage == state.Returning || b.State.Cluster.Adoption.Is(state.Undoing)
		// A member that has left etcd has nothing to go back to.
		if goesBack && !h.FormerMember() {
			resumeReturn(b, h)
		} else {
			resumeSwap(b, h)
		}
		b.Await(h.Last)
	}
	return len(b.Plan.Steps) > planned
}

func apiTurn(h *world.Host) int {
	if h.HoldsRole(spec.RoleControlPlane) {
		return 0
	}
	return 1
}

func cannotResume(b *graph.Builder, h *world.Host, stopsMember bool) []obstacle.Obstacle {
	obstacles := []obstacle.Obstacle{
		h.OnHold(), scope.WorkersOnly(b.World, h.Record.Held()...), h.Unanswered(), h.Masked(),
		b.Failed(h, state.WorkRepair), noData(b, h),
	}
	if stopsMember && !obstacle.Any(obstacles) {
		obstacles = append(obstacles, b.CannotStopMember(h))
	}
	return obstacles
}

// needsAPI keeps a swap from failing for want of an API, unless that may be down for want of this host.
func needsAPI(b *graph.Builder, h *world.Host) obstacle.Obstacle {
	if b.API || h.HoldsRole(spec.RoleControlPlane) || h.Wants(spec.RoleEtcd) && !b.Works(h, spec.RoleEtcd) {
		return obstacle.Obstacle{}
	}
	return scope.NodesUnknown(b.World)
}

func resumeSwap(b *graph.Builder, h *world.Host) {
	obstacles := append(cannotResume(b, h, swapStopsMember(b, h)), b.ClusterFailed(state.WorkFetch), needsAPI(b, h),
		b.Failed(h, state.WorkRollout))
	if !drainIfWorking(b, h, world.Adopt, h.Seen.Saved == "", obstacles) {
		return
	}
	reason := "its adoption was not finished"
	if h.FormerMember() && h.Seen.Saved == "" {
		reason = "etcd has gone on without its old member, so it is adopted and joins afresh"
	}
	swap(b, h, reason)
	b.API = b.API || h.HoldsRole(spec.RoleControlPlane)
}

func resumeReturn(b *graph.Builder, h *world.Host) {
	// The failure that sent it back must outlast the way there.
	b.Due[graph.WorkItem{Host: h.Name(), Work: state.WorkRollout}] = true
	// One that has failed its proof was uncordoned before that.
	mayWork := h.Seen.TakenDown && h.Record.Takeover.Stage == state.Returning
	if !drainIfWorking(b, h, world.GiveBack, mayWork, cannotResume(b, h, memberRuns(b, h))) {
		return
	}
	cause := undone
	if h.WentBack() {
		cause = "its adoption has failed"
	}
	giveBack(b, h, cause, state.WorkRepair)
}

// drainIfWorking drains a Node that takes pods. It reports whether the host can change hands now.
func drainIfWorking(
	b *graph.Builder, h *world.Host, work world.Disruption, mayWork bool, obstacles []obstacle.Obstacle,
) bool {
	node := b.Nodes[h.Name()]
	drains := mayWork && node.Ready && !node.Cordoned
	if drains {
		obstacles = append(obstacles, kubenode.CannotEvict(b, h, obstacle.Obstacle{}), storage.Unknown(b, h))
	}
	if b.Blocked(h, string(work), obstacles...) {
		return false
	}
	if drains {
		storage.StopCeph(b, h, state.WorkRepair, nil)
		kubenode.Drain(b, h, &op.Drain{StopsMember: memberRuns(b, h)}, "its pods must move before it changes hands",
			state.WorkRepair)
	}
	return true
}
