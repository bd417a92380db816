package storage

import (
	"maps"
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Survey brings the records of work on Ceph up to date, and finds the OSDs that are to be purged.
func Survey(b *graph.Builder) {
	if b.State.Cluster.Phase != state.Running {
		return
	}
	byNode, known := b.In.Seen.Storage.Daemons.Get()
	if !known && b.Nodes != nil && b.Spec.Storage.Ceph.On() {
		b.Blocked(nil, "check Ceph's daemons",
			obstacle.WaitingFor("they are unknown (%s)", b.In.Seen.Storage.Daemons.Why()))
	}
	for name, daemons := range byNode {
		// Lost state, or a restore of etcd, leaves them scaled down with no record.
		parked := slices.DeleteFunc(slices.Clone(daemons), func(d facts.Daemon) bool { return !d.Parked })
		if len(parked) > 0 {
			b.RecordCluster(*op.Parking(parked).On(b.State, name).Cluster)
		}
	}
	for name, work := range b.State.Cluster.Storage {
		_, wanted := b.Spec.Host(name)
		switch {
		case !b.Spec.Storage.Ceph.On():
			if len(work.Out) > 0 {
				b.Plan.Warn(graph.NoticeStorage, name,
					"storage.ceph is off, so "+osdNames(work.Out)+" stay marked out; `ceph osd in` takes them back")
			}
			work = state.Storage{Parked: work.Parked}
		case b.Nodes == nil || b.In.Seen.Storage.Problem() != "":
		case !wanted && !b.State.Hosts[name].Claimed:
			// It was rolled back, and then taken out of the file.
			b.ToPurge[name] = b.Ceph(name).Bound
			work.Awaited, work.Lost, work.Wiped = nil, nil, work.Wiped && len(b.ToPurge[name]) > 0
		default:
			b.ToPurge[name] = slices.DeleteFunc(slices.Clone(work.Lost), b.Ceph(name).Runs)
		}
		b.RecordCluster(b.State.Cluster.WithStorage(name, work))
	}
	for _, h := range b.Hosts {
		if h.ShedsPods() && !b.HandsOverOSDs(h) && !rolledBack(h) {
			b.ToPurge[h.Name()] = b.Ceph(h.Name()).Bound
		}
	}
	maps.DeleteFunc(b.ToPurge, func(_ string, osds []state.OSD) bool { return len(osds) == 0 })
}

// rolledBack reports whether the host only ever failed to join.
func rolledBack(h *world.Host) bool {
	held := h.Record.Held()
	return len(held) > 0 && !slices.ContainsFunc(held, func(role spec.Role) bool {
		return h.Record.Roles[role] != state.Aborted
	})
}

// unfinished is a host whose work on Ceph no step of the plan goes on with.
type unfinished struct {
	name string
	// host is nil when the name is all that is left of it.
	host   *world.Host
	leaves bool
}

// Finish ends such work. Ceph is not healthy while any host has an OSD
// that is lost, so all of those are found, and then purged, before health is waited for.
func Finish(b *graph.Builder) {
	all := unfinishedStorage(b)
	all = slices.DeleteFunc(all, func(u unfinished) bool { return !restartCeph(b, u) || u.leaves && u.host != nil })
	for _, u := range all {
		// The wait tells which of a wiped host's OSDs are lost.
		if c := b.Ceph(u.name); c.Wiped && c.HasOSDDown() && len(b.ToPurge[u.name]) == 0 {
			resumeWait(b, u)
		}
	}
	all = slices.DeleteFunc(all, func(u unfinished) bool { return !purgeLost(b, u) })
	for _, u := range all {
		resumeWait(b, u)
	}
}

func unfinishedStorage(b *graph.Builder) (all []unfinished) {
	for _, name := range slices.Sorted(maps.Keys(b.State.Cluster.Storage)) {
		_, wanted := b.Spec.Host(name)
		u := unfinished{name: name, leaves: !wanted}
		i := slices.IndexFunc(b.Hosts, func(h *world.Host) bool { return h.Name() == name && h.Record.Claimed })
		if i >= 0 {
			u.host, u.leaves = b.Hosts[i], b.Hosts[i].ShedsPods()
		}
		if !b.CephLeft[name] {
			all = append(all, u)
		}
	}
	return all
}

func cephBlocked(b *graph.Builder, u unfinished, work string, more ...obstacle.Obstacle) bool {
	return b.Blocked(u.host, work,
		append([]obstacle.Obstacle{scope.NodesUnknown(b.World), b.ClusterFailed(state.WorkStorage)}, more...)...)
}

// restartCeph puts back what is scaled down or out, and reports whether nothing is left so.
func restartCeph(b *graph.Builder, u unfinished) bool {
	// OSDs that are still to go stay out, so that the data that has moved need not move again.
	work, markIn := b.State.Cluster.Storage[u.name], len(b.ToPurge[u.name]) == 0
	if len(work.Parked) == 0 && (!markIn || len(work.Out) == 0) {
		return true
	}
	if cephBlocked(b, u, "start Ceph's daemons") {
		return false
	}
	putBack(b, u.host, u.name, &op.CephStart{ForGood: u.leaves, MarkIn: markIn})
	return true
}

// purgeLost reports whether the host has no lost OSD left.
func purgeLost(b *graph.Builder, u unfinished) bool {
	toDelete := b.ToPurge[u.name]
	if len(toDelete) == 0 {
		return true
	}
	var hold obstacle.Obstacle
	if u.host != nil {
		hold = u.host.OnHold()
	}
	if cephBlocked(b, u, "purge "+osdNames(toDelete), hold, scope.Unapproved(b.World)) {
		return false
	}
	purge(b, u.host, u.name, state.WorkStorage, &op.CephPurge{OSDs: toDelete, ForGood: u.leaves})
	return true
}

func resumeWait(b *graph.Builder, u unfinished) {
	if b.Ceph(u.name).IsAwaited() && !cephBlocked(b, u, "wait for Ceph", notBack(b, u.host)) {
		awaitCeph(b, u.host)
	}
}

// notBack is an obstacle to waiting for the pods of a host that cannot run them.
func notBack(b *graph.Builder, h *world.Host) obstacle.Obstacle {
	if h == nil || !h.IsNode() || b.Unavailable(h) {
		return obstacle.WaitingFor("its Node is not ready for pods")
	}
	return obstacle.Obstacle{}
}
