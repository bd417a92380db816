package diff

import (
	"maps"
	"slices"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// surveyStorage brings the records of work on Ceph up to date, and finds the OSDs that are to be purged.
func (p *planner) surveyStorage() {
	if p.state.Cluster.Phase != state.Running {
		return
	}
	byNode, known := p.in.Seen.Storage.Daemons.Get()
	if !known && p.nodes != nil && p.spec.Storage.Ceph.On() {
		p.blocked(nil, "check Ceph's daemons", waiting("they are unknown (%s)", p.in.Seen.Storage.Daemons.Why()))
	}
	for name, daemons := range byNode {
		// Lost state, or a restore of etcd, leaves them scaled down with no record.
		if parked := slices.DeleteFunc(slices.Clone(daemons), func(d facts.Daemon) bool { return !d.Parked }); len(parked) > 0 {
			p.recordCluster(*op.Parking(parked).On(p.state, name).Cluster)
		}
	}
	for name, work := range p.state.Cluster.Storage {
		_, wanted := p.spec.Host(name)
		switch {
		case !p.spec.Storage.Ceph.On():
			if len(work.Out) > 0 {
				p.plan.Warnings = append(p.plan.Warnings, name+": storage.ceph is off, so "+osdNames(work.Out)+" stay marked out; `ceph osd in` takes them back")
			}
			work = state.Storage{Parked: work.Parked}
		case p.nodes == nil || p.in.Seen.Storage.Problem() != "":
		case !wanted && !p.state.Hosts[name].Claimed:
			// It was rolled back, and then taken out of the file.
			p.doomed[name] = p.ceph(name).bound
			work.Awaited, work.Lost, work.Wiped = nil, nil, work.Wiped && len(p.doomed[name]) > 0
		default:
			p.doomed[name] = slices.DeleteFunc(slices.Clone(work.Lost), p.ceph(name).runs)
		}
		p.recordCluster(p.state.Cluster.WithStorage(name, work))
	}
	for _, h := range p.hosts {
		if h.shedsPods() && !p.handsOverOSDs(h) && !p.rolledBack(h) {
			p.doomed[h.name()] = p.ceph(h.name()).bound
		}
	}
	maps.DeleteFunc(p.doomed, func(_ string, osds []state.OSD) bool { return len(osds) == 0 })
}

// rolledBack reports whether the host only ever failed to join.
func (p *planner) rolledBack(h *host) bool {
	held := h.record.Held()
	return len(held) > 0 && !slices.ContainsFunc(held, func(role spec.Role) bool { return h.record.Roles[role] != state.Aborted })
}

// unfinished is a host whose work on Ceph no step of the plan goes on with.
type unfinished struct {
	name string
	// host is nil when the name is all that is left of it.
	host   *host
	leaves bool
}

// finishStorage ends such work. Ceph is not healthy while any host has an OSD
// that is lost, so all of those are found, and then purged, before health is waited for.
func (p *planner) finishStorage() {
	all := p.unfinishedStorage()
	all = slices.DeleteFunc(all, func(u unfinished) bool { return !p.restartCeph(u) || u.leaves && u.host != nil })
	for _, u := range all {
		// The wait tells which of a wiped host's OSDs are lost.
		if c := p.ceph(u.name); c.Wiped && c.hasOSDDown() && len(p.doomed[u.name]) == 0 {
			p.resumeWait(u)
		}
	}
	all = slices.DeleteFunc(all, func(u unfinished) bool { return !p.purgeLost(u) })
	for _, u := range all {
		p.resumeWait(u)
	}
}

func (p *planner) unfinishedStorage() (all []unfinished) {
	for _, name := range slices.Sorted(maps.Keys(p.state.Cluster.Storage)) {
		_, wanted := p.spec.Host(name)
		u := unfinished{name: name, leaves: !wanted}
		if i := slices.IndexFunc(p.hosts, func(h *host) bool { return h.name() == name && h.record.Claimed }); i >= 0 {
			u.host, u.leaves = p.hosts[i], p.hosts[i].shedsPods()
		}
		if !p.cephLeft[name] {
			all = append(all, u)
		}
	}
	return all
}

func (p *planner) cephBlocked(u unfinished, work string, more ...obstacle) bool {
	return p.blocked(u.host, work, append([]obstacle{p.nodesUnknown(), p.clusterFailed(state.WorkStorage)}, more...)...)
}

// restartCeph puts back what is scaled down or out, and reports whether nothing is left so.
func (p *planner) restartCeph(u unfinished) bool {
	// OSDs that are still to go stay out, so that the data that has moved need not move again.
	work, markIn := p.state.Cluster.Storage[u.name], len(p.doomed[u.name]) == 0
	if len(work.Parked) == 0 && (!markIn || len(work.Out) == 0) {
		return true
	}
	if p.cephBlocked(u, "start Ceph's daemons") {
		return false
	}
	p.putBack(u.host, u.name, &op.CephStart{ForGood: u.leaves, MarkIn: markIn})
	return true
}

// purgeLost reports whether the host has no lost OSD left.
func (p *planner) purgeLost(u unfinished) bool {
	doomed := p.doomed[u.name]
	if len(doomed) == 0 {
		return true
	}
	if p.cephBlocked(u, "purge "+osdNames(doomed), p.unapproved()) {
		return false
	}
	p.purge(u.host, u.name, state.WorkStorage, &op.CephPurge{OSDs: doomed, ForGood: u.leaves})
	return true
}

func (p *planner) resumeWait(u unfinished) {
	if p.ceph(u.name).awaited() && !p.cephBlocked(u, "wait for Ceph", p.notBack(u.host)) {
		p.awaitCeph(u.host)
	}
}

// unapproved is an obstacle to a loss of data in a plan that only repairs, since the guards do not see such a plan.
func (p *planner) unapproved() obstacle {
	if p.in.RepairOnly {
		return onlyRepairs()
	}
	return obstacle{}
}

// notBack is an obstacle to waiting for the pods of a host that cannot run them.
func (p *planner) notBack(h *host) obstacle {
	if h == nil || !h.isNode() || p.unavailable(h) {
		return waiting("its Node is not ready for pods")
	}
	return obstacle{}
}
