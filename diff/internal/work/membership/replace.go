package membership

import (
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/work/configure"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// ReplaceMachines handles a name that moves to a blank machine, and a machine
// that takes a new name. Old and new cannot be members side by side, so the old leaves first.
func ReplaceMachines(b *graph.Builder) {
	leavers := slices.DeleteFunc(slices.Clone(b.Hosts), func(h *world.Host) bool { return h.Successor == nil })
	if len(leavers) == 0 {
		return
	}
	// Every Node's routes follow each batch, so a plan with all batches would grow with the square of the hosts.
	const batchesInAPlan = 8
	batches, missing := 0, unverifiedRoles(b, func(h *world.Host) bool { return h.Predecessor == nil })
	successors := make([]*world.Host, len(leavers))
	for i, h := range leavers {
		successors[i] = h.Successor
	}
	unfit := checkMachines(b, successors)
	b.Rollout(leavers, func(h *world.Host) string {
		return "make way for " + h.Successor.Name() + " at " + h.Successor.Entry.Address
	}, func(h *world.Host) []obstacle.Obstacle {
		if batches >= batchesInAPlan {
			return []obstacle.Obstacle{obstacle.WaitingFor("its turn comes later in the same pass")}
		}
		return replacementBlockers(b, h, missing, unfit[h.Successor])
	}, func(batch []*world.Host) {
		batches++
		replaceBatch(b, batch)
	})
}

func replacementBlockers(
	b *graph.Builder, h *world.Host, missing map[spec.Role]string, unfit obstacle.Obstacle,
) []obstacle.Obstacle {
	next := h.Successor
	obstacles := []obstacle.Obstacle{
		next.OnHold(),
		next.CannotBeClaimed(),
		unfit,
		scope.OutOfScope(b.World, next.Wanted...),
		b.ClusterFailed(state.WorkFetch),
		noAPIToCome(b, h),
	}
	// One replacement that failed is enough to doubt the rest.
	for _, role := range h.ActiveRoles() {
		if name := missing[role]; name != "" {
			obstacles = append(obstacles, obstacle.WaitingFor("%s has not joined as %s yet", name, role))
		}
	}
	if obstacle.Any(obstacles) {
		return obstacles
	}
	obstacles = append(obstacles, cannotLeave(b, h, h.Record.Held())...)
	if h.HoldsRole(spec.RoleEtcd) {
		obstacles = append(obstacles, CannotReimage(b, h)...)
	}
	return obstacles
}

// noAPIToCome is an obstacle when a Node cannot leave for want of an API, and every API server to be waits for such a
// leaver.
func noAPIToCome(b *graph.Builder, h *world.Host) obstacle.Obstacle {
	free := func(other *world.Host) bool { return other.Wants(spec.RoleControlPlane) && other.Predecessor == nil }
	if b.Nodes != nil || !h.Record.Node || slices.ContainsFunc(b.Plane, free) {
		return obstacle.Obstacle{}
	}
	return obstacle.WaitingFor(
		"it cannot leave without an API server; bring one back, or add a controlplane host under a new name")
}

func replaceBatch(b *graph.Builder, leavers []*world.Host) {
	var successors []*world.Host
	plane := false
	for _, h := range leavers {
		next, reason := h.Successor, "the name now stands for another machine, which has no marker of ours"
		if next.Name() != h.Name() {
			reason = "its machine is now named " + next.Name()
		}
		plane = plane || world.InPlane(h.Record.Held()) || world.InPlane(next.Wanted)
		// The old host stays until its successor's machine is clean.
		b.Await(next.Last)
		var last *step.Step
		for _, role := range h.WayOut() {
			last = takeOff(b, h, role, reason, true)
		}
		// Until the successor is claimed, nothing else would remember the OSDs that it takes over.
		RemovalOf(last).WipesOSDs = b.HandsOverOSDs(h) && len(b.Ceph(h.Name()).Bound) > 0
		Vacated(b, next, last)
		successors = append(successors, next)
	}
	if plane {
		b.Await(successors[0].Last)
	}
	Join(b, successors)
	var last []*step.Step
	for _, next := range successors {
		last = append(last, next.Last)
	}
	b.Await(last...)
	// The old routes carry the pods' traffic until the drain is over.
	b.Joined = b.Chain
	configure.All(b)
}
