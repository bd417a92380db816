package membership

import (
	"fmt"
	"slices"
	"time"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// leftoverOf is what a removal leaves on a machine, if it takes etcd off.
// A creation that is rolled back has stored nothing, and may be tried without end. An inherited machine is never
// cleaned.
func leftoverOf(b *graph.Builder, h *world.Host, s *step.Step) *state.Leftover {
	takesEtcd := s.Role == spec.RoleEtcd ||
		slices.Contains(RemovalOf(s).Components, component.Etcd) && h.Installed(component.Etcd)
	if !takesEtcd || b.State.Cluster.Phase == state.RollingBack || h.Record.Takeover.Stage == state.Inherited {
		return nil
	}
	return &state.Leftover{
		ClusterID: b.State.Cluster.ID, Host: h.Entry, EtcdDir: b.Spec.DataDirs.Etcd,
		KeepUntil: keepUntil(b, h.Found.Marker),
	}
}

// lostWritesKept is how long people get to notice that a restore or a recovery has lost more than they meant.
const lostWritesKept = 7 * 24 * time.Hour

// keepUntil is zero unless etcd has been started anew, or is being so, without the data of the machine with this
// marker.
func keepUntil(b *graph.Builder, marker *facts.Marker) time.Time {
	cluster := b.State.Cluster
	if cluster.Restore != nil || marker != nil && marker.Restored != cluster.Restored {
		return b.In.Now.Add(lostWritesKept)
	}
	return time.Time{}
}

// leftoverOfCleanup is what a pending cleanup leaves, at the address where its machine is now.
func leftoverOfCleanup(b *graph.Builder, cleanup state.Cleanup, entry spec.Host) *state.Leftover {
	seen := b.In.Seen.Hosts[facts.EndpointOf(entry)]
	if _, member := seen.Stamps[string(component.Etcd)]; !member && !cleanup.Host.Has(spec.RoleEtcd) {
		return nil
	}
	return &state.Leftover{
		ClusterID: cleanup.ClusterID, Host: entry, EtcdDir: cleanup.DataDirs.Etcd, KeepUntil: keepUntil(b, seen.Marker),
	}
}

// PurgeLeftovers deletes etcd's data and snapshots from former members. It acts only in a plan
// that has nothing else, so that it goes by what was observed after the removal and not by what
// was assumed. The snapshot comes after that observation, so no clocks need to be compared.
func PurgeLeftovers(b *graph.Builder) {
	if len(b.Plan.Steps) > 0 || len(b.State.Cluster.Leftovers) == 0 {
		return
	}
	cluster := b.State.Cluster
	cluster.Leftovers = slices.DeleteFunc(slices.Clone(cluster.Leftovers), func(leftover state.Leftover) bool {
		return leftoverIsVoid(b, leftover)
	})
	if len(cluster.Leftovers) == 0 {
		cluster.Leftovers = nil
	}
	b.RecordCluster(cluster)

	var snapshot *step.Step
	for _, leftover := range cluster.Leftovers {
		live := leftover.ClusterID == cluster.ID && cluster.Phase.Exists()
		if !mayPurge(b, leftover, live) {
			continue
		}
		s := &step.Step{
			Op:     &op.Purge{Leftover: leftover},
			Target: op.Target{Host: leftover.Host.Name, Machine: component.Machine{Entry: leftover.Host}},
			Work:   state.WorkPurge,
			Reason: "delete its etcd data and snapshots, as `destroy --purge` asked",
		}
		if !live {
			b.Emit(nil, s)
			continue
		}
		if snapshot == nil {
			const reason = "save etcd's data before a former member's copy is deleted"
			snapshot = b.Emit(nil, &step.Step{Op: &op.Snapshot{}, Reason: reason, Work: state.WorkPurge})
		}
		s.Reason = "delete its etcd data and snapshots: it has left etcd, and a newer snapshot is held elsewhere"
		b.Emit(nil, s, snapshot)
	}
}

// leftoverIsVoid reports whether the machine is a member again, whose next removal records the
// leftover anew, or whether a later cluster has taken the place of one that was destroyed without --purge.
func leftoverIsVoid(b *graph.Builder, leftover state.Leftover) bool {
	if leftover.ClusterID != b.State.Cluster.ID {
		return !leftover.Purge
	}
	h := hostAt(b, leftover)
	return h != nil && h.Active(spec.RoleEtcd)
}

// hostAt finds the host, under any name, that is at the leftover's address.
func hostAt(b *graph.Builder, leftover state.Leftover) *world.Host {
	for _, h := range b.Hosts {
		if facts.EndpointOf(h.Entry) == facts.EndpointOf(leftover.Host) {
			return h
		}
	}
	return nil
}

// mayPurge says why not, unless the plan says that already. live is set while the leftover's cluster exists.
func mayPurge(b *graph.Builder, leftover state.Leftover, live bool) bool {
	name, h := leftover.Host.Name, hostAt(b, leftover)
	seen := b.In.Seen.Hosts[facts.EndpointOf(leftover.Host)]
	warn := func(format string, args ...any) bool {
		kept := fmt.Sprintf("%s keeps etcd's data in %s and any snapshots in %s; ",
			name, leftover.EtcdDir, component.SnapshotDir(leftover.ClusterID))
		b.Plan.Warn(graph.NoticeLeftover, "", kept+fmt.Sprintf(format, args...))
		return false
	}
	pendingCleanup := slices.ContainsFunc(b.State.Cluster.Cleanups, func(cleanup state.Cleanup) bool {
		return facts.EndpointOf(cleanup.Host) == facts.EndpointOf(leftover.Host)
	})
	ownMarker := seen.Marker != nil && seen.Marker.ClusterID == leftover.ClusterID
	_, hasEtcd := seen.Stamps[string(component.Etcd)]
	switch {
	case !live && !leftover.Purge:
		return warn("`keelson destroy --purge` deletes them")
	case pendingCleanup, live && h != nil && (h.Wants(spec.RoleEtcd) || h.HoldsRole(spec.RoleEtcd)):
		return false
	case live && b.In.Now.Before(leftover.KeepUntil):
		return warn("they may be newer than the data that etcd was started anew from, so copy what you need before %s",
			leftover.KeepUntil.UTC().Format(time.RFC3339))
	case seen.Access != facts.Reachable:
		return warn("they are deleted when it answers again, unless you run `keelson forget %s`", name)
	case seen.Foreign != "", seen.Marker != nil && !ownMarker && seen.Marker.ClusterID != b.State.Cluster.ID:
		return warn("another cluster has the machine now, so delete them yourself and run `keelson forget %s`", name)
	case ownMarker && hasEtcd:
		return warn("they are deleted once etcd has been taken off it")
	}
	obstacles := []obstacle.Obstacle{b.ClusterFailed(state.WorkPurge)}
	if live {
		obstacles = append(obstacles, scope.OutOfScope(b.World, spec.RoleEtcd), scope.Unrequested(b.World),
			removalUnverified(b, leftover))
	}
	if live && h != nil {
		obstacles = append(obstacles, h.OnHold())
	}
	held := b.Blocked(nil, "purge "+name, obstacles...)
	if held {
		b.NoteHeld(name, &op.Purge{})
	}
	return !held
}

// removalUnverified is an obstacle until a quorum of etcd shows that it does without the machine.
func removalUnverified(b *graph.Builder, leftover state.Leftover) obstacle.Obstacle {
	if err := quorum.Present(b.Etcd); err != nil {
		return obstacle.Of(err)
	}
	member, listed := b.Etcd.Member(leftover.Host.Name, leftover.Host.InternalAddress)
	if listed && member.PeerURL == facts.PeerURL(leftover.Host.InternalAddress) {
		return obstacle.WaitingFor("etcd still has it as a member")
	}
	return obstacle.Obstacle{}
}
