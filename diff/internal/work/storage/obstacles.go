package storage

import (
	"maps"
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/world"
)

// Unknown is an obstacle to disturbing a Node whose data cannot be seen.
func Unknown(b *graph.Builder, h *world.Host) obstacle.Obstacle {
	if problem := b.In.Seen.Storage.Problem(); problem != "" && h.Record.Node {
		return obstacle.WaitingFor("what it stores is unknown (%s)", problem)
	}
	return obstacle.Obstacle{}
}

// Busy keeps to one storage host at a time. A dead one is down already.
// No host has its turn to lose its data in a plan that only repairs.
func Busy(b *graph.Builder, h *world.Host) obstacle.Obstacle {
	own := b.Ceph(h.Name())
	losesData := len(own.Bound) > 0 && !b.HandsOverOSDs(h) || len(b.In.Seen.Storage.VolumesOn(h.Name())) > 0
	if b.In.RepairOnly && losesData && h.ShedsPods() {
		return scope.Unapproved(b.World)
	}
	if len(own.Daemons) == 0 || own.IsParked() || b.Dead(h) {
		return obstacle.Obstacle{}
	}
	// Another host's wait for health cannot end while this one has an OSD down that is to go.
	inTheWay := h.ShedsPods() && own.HasOSDDown()
	for _, name := range slices.Sorted(maps.Keys(b.State.Cluster.Storage)) {
		// Nothing but its removal ends the wait of a host that is to leave.
		other := b.Ceph(name)
		leaves := slices.ContainsFunc(b.Hosts, func(o *world.Host) bool { return o.Name() == name && o.ShedsPods() })
		if name != h.Name() && (other.IsParked() || other.IsAwaited() && !leaves && !inTheWay) {
			return obstacle.WaitingFor("waiting for Ceph to recover after the work on %s", name)
		}
	}
	return obstacle.Obstacle{}
}

// BetweenRoles keeps a storage host's old role until its new one has joined: with neither, it would lose its daemons.
func BetweenRoles(b *graph.Builder, h *world.Host) obstacle.Obstacle {
	if lacks := b.Lacks(h); len(lacks) > 0 && b.Ceph(h.Name()).Stores() && !h.ShedsPods() {
		return obstacle.WaitingFor("it stores data, and has not joined as %s yet", world.RoleList(lacks))
	}
	return obstacle.Obstacle{}
}
