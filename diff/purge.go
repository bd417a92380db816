package diff

import (
	"fmt"
	"slices"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// leftoverOf is what a removal leaves on a machine, if it takes etcd off.
// A creation that is rolled back has stored nothing, and may be tried without end.
func (p *planner) leftoverOf(h *host, s *step.Step) *state.Leftover {
	takesEtcd := s.Role == spec.RoleEtcd || slices.Contains(removalOf(s).Components, component.Etcd) && h.installed(component.Etcd)
	if !takesEtcd || p.state.Cluster.Phase == state.RollingBack {
		return nil
	}
	return &state.Leftover{
		ClusterID: p.state.Cluster.ID, Host: h.entry, EtcdDir: p.spec.DataDirs.Etcd, KeepUntil: p.keepUntil(h.found.Marker),
	}
}

// lostWritesKept is how long people get to notice that a restore or a recovery has lost more than they meant.
const lostWritesKept = 7 * 24 * time.Hour

// keepUntil is zero unless etcd has been started anew, or is being so, without the data of the machine with this marker.
func (p *planner) keepUntil(marker *facts.Marker) time.Time {
	cluster := p.state.Cluster
	if cluster.Restore != nil || marker != nil && marker.Restored != cluster.Restored {
		return p.in.Now.Add(lostWritesKept)
	}
	return time.Time{}
}

// leftoverOfDebt is what a pending cleanup leaves, at the address where its machine is now.
func (p *planner) leftoverOfDebt(debt state.Debt, entry spec.Host) *state.Leftover {
	seen := p.in.Seen.Hosts[facts.EndpointOf(entry)]
	if _, member := seen.Stamps[string(component.Etcd)]; !member && !debt.Host.Has(spec.RoleEtcd) {
		return nil
	}
	return &state.Leftover{ClusterID: debt.ClusterID, Host: entry, EtcdDir: debt.DataDirs.Etcd, KeepUntil: p.keepUntil(seen.Marker)}
}

// purgeLeftovers deletes etcd's data and snapshots from former members. It acts only in a plan
// that has nothing else, so that it goes by what was observed after the removal and not by what
// was assumed. The snapshot comes after that observation, so no clocks need to be compared.
func (p *planner) purgeLeftovers() {
	if len(p.plan.Steps) > 0 || len(p.state.Cluster.Leftovers) == 0 {
		return
	}
	cluster := p.state.Cluster
	cluster.Leftovers = slices.DeleteFunc(slices.Clone(cluster.Leftovers), p.leftoverIsVoid)
	if len(cluster.Leftovers) == 0 {
		cluster.Leftovers = nil
	}
	p.recordCluster(cluster)

	var snapshot *step.Step
	for _, leftover := range cluster.Leftovers {
		live := leftover.ClusterID == cluster.ID && cluster.Phase.Exists()
		if !p.mayPurge(leftover, live) {
			continue
		}
		s := &step.Step{
			Op:     &op.Purge{Leftover: leftover},
			Target: op.Target{Host: leftover.Host.Name, Machine: component.Machine{Entry: leftover.Host}},
			Work:   state.WorkPurge,
			Reason: "delete its etcd data and snapshots, as `destroy --purge` asked",
		}
		if !live {
			p.emit(nil, s)
			continue
		}
		if snapshot == nil {
			const reason = "save etcd's data before a former member's copy is deleted"
			snapshot = p.emit(nil, &step.Step{Op: &op.Snapshot{}, Reason: reason, Work: state.WorkPurge})
		}
		s.Reason = "delete its etcd data and snapshots: it has left etcd, and a newer snapshot is held elsewhere"
		p.emit(nil, s, snapshot)
	}
}

// leftoverIsVoid reports whether the machine is a member again, whose next removal records the
// leftover anew, or whether a later cluster has taken the place of one that was destroyed without --purge.
func (p *planner) leftoverIsVoid(leftover state.Leftover) bool {
	if leftover.ClusterID != p.state.Cluster.ID {
		return !leftover.Purge
	}
	h := p.hostAt(leftover)
	return h != nil && h.active(spec.RoleEtcd)
}

// hostAt finds the host, under any name, that is at the leftover's address.
func (p *planner) hostAt(leftover state.Leftover) *host {
	for _, h := range p.hosts {
		if facts.EndpointOf(h.entry) == facts.EndpointOf(leftover.Host) {
			return h
		}
	}
	return nil
}

// mayPurge says why not, unless the plan says that already. live is set while the leftover's cluster exists.
func (p *planner) mayPurge(leftover state.Leftover, live bool) bool {
	name, h := leftover.Host.Name, p.hostAt(leftover)
	seen := p.in.Seen.Hosts[facts.EndpointOf(leftover.Host)]
	warn := func(format string, args ...any) bool {
		kept := fmt.Sprintf("%s keeps etcd's data in %s and any snapshots in %s; ",
			name, leftover.EtcdDir, component.SnapshotDir(leftover.ClusterID))
		p.plan.Warnings = append(p.plan.Warnings, kept+fmt.Sprintf(format, args...))
		return false
	}
	pendingCleanup := slices.ContainsFunc(p.state.Cluster.Owed, func(debt state.Debt) bool {
		return facts.EndpointOf(debt.Host) == facts.EndpointOf(leftover.Host)
	})
	ownMarker := seen.Marker != nil && seen.Marker.ClusterID == leftover.ClusterID
	_, hasEtcd := seen.Stamps[string(component.Etcd)]
	switch {
	case !live && !leftover.Purge:
		return warn("`keelson destroy --purge` deletes them")
	case pendingCleanup, live && h != nil && (h.wants(spec.RoleEtcd) || h.holdsRole(spec.RoleEtcd)):
		return false
	case live && p.in.Now.Before(leftover.KeepUntil):
		return warn("they may be newer than the data that etcd was started anew from, so copy what you need before %s",
			leftover.KeepUntil.UTC().Format(time.RFC3339))
	case seen.Access != facts.Reachable:
		return warn("they are deleted when it answers again, unless you run `keelson forget %s`", name)
	case seen.Foreign != "", seen.Marker != nil && !ownMarker && seen.Marker.ClusterID != p.state.Cluster.ID:
		return warn("another cluster has the machine now, so delete them yourself and run `keelson forget %s`", name)
	case ownMarker && hasEtcd:
		return warn("they are deleted once etcd has been taken off it")
	}
	obstacles := []obstacle{p.clusterFailed(state.WorkPurge)}
	if live {
		obstacles = append(obstacles, p.outOfScope(spec.RoleEtcd), p.unrequested(), p.removalUnverified(leftover))
	}
	if live && h != nil {
		obstacles = append(obstacles, h.onHold())
	}
	return !p.blocked(nil, "purge "+name, obstacles...)
}

// removalUnverified is an obstacle until a quorum of etcd shows that it does without the machine.
func (p *planner) removalUnverified(leftover state.Leftover) obstacle {
	if err := quorum.Present(p.etcd); err != nil {
		return waitingOn(err)
	}
	member, listed := p.etcd.Member(leftover.Host.Name, leftover.Host.InternalAddress)
	if listed && member.PeerURL == facts.PeerURL(leftover.Host.InternalAddress) {
		return waiting("etcd still has it as a member")
	}
	return obstacle{}
}
