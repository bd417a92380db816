package diff

import (
	"maps"
	"slices"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// surveyStorage brings the records of work on Ceph up to date, and finds the OSDs that are to be purged.
func (p *planner) surveyStorage() {
	if p.state.Cluster.Phase != state.Running {
		return
	}
	for name, daemons := range p.in.Seen.Storage.Daemons {
		// Lost state, or a restore of etcd, leaves them scaled down with no record.
		if parked := slices.DeleteFunc(slices.Clone(daemons), func(d facts.Daemon) bool { return !d.Parked }); len(parked) > 0 {
			p.recordCluster(*step.Parking(parked).On(p.state, name).Cluster)
		}
	}
	for name, work := range p.state.Cluster.Storage {
		_, wanted := p.spec.Host(name)
		switch {
		case !p.spec.Storage.Ceph.On():
			work = state.Storage{Parked: work.Parked}
		case p.nodes == nil || p.in.Seen.Storage.Problem != "":
		case !wanted && !p.state.Hosts[name].Claimed:
			// It was rolled back, and then taken out of the file.
			p.doomed[name] = p.boundOSDs(name)
			work.Awaited, work.Lost, work.Wiped = nil, nil, work.Wiped && len(p.doomed[name]) > 0
		default:
			p.doomed[name] = slices.DeleteFunc(slices.Clone(work.Lost), func(osd state.OSD) bool { return p.runs(name, osd) })
		}
		p.recordCluster(p.state.Cluster.WithStorage(name, work))
	}
	for _, h := range p.hosts {
		if h.shedsPods() && !p.handsOverOSDs(h) && !p.rolledBack(h) {
			p.doomed[h.name()] = p.boundOSDs(h.name())
		}
	}
	maps.DeleteFunc(p.doomed, func(_ string, osds []state.OSD) bool { return len(osds) == 0 })
}

// rolledBack reports whether the host only ever failed to join.
func (p *planner) rolledBack(h *host) bool {
	held := h.record.Held()
	return len(held) > 0 && !slices.ContainsFunc(held, func(role spec.Role) bool { return h.record.Roles[role] != state.Aborted })
}

func (p *planner) runs(name string, osd state.OSD) bool {
	return slices.ContainsFunc(p.daemons(name), func(d facts.Daemon) bool {
		other, isOSD := d.OSD()
		return isOSD && d.Ready && osd.SameID(other)
	})
}

// finishStorage ends the work on Ceph that no step of this plan goes on with.
func (p *planner) finishStorage() {
	for _, name := range slices.Sorted(maps.Keys(p.state.Cluster.Storage)) {
		if p.cephLeft[name] {
			continue
		}
		var h *host
		if i := slices.IndexFunc(p.hosts, func(other *host) bool { return other.name() == name && other.record.Claimed }); i >= 0 {
			h = p.hosts[i]
		}
		_, wanted := p.spec.Host(name)
		leaves := h == nil && !wanted || h != nil && h.shedsPods()
		doomed := p.doomed[name]
		work, stuck := p.state.Cluster.Storage[name], []obstacle{p.nodesUnknown(), p.clusterFailed(state.WorkStorage)}
		// OSDs that are still to go stay out, so that the data that has moved need not move again.
		markIn := len(doomed) == 0
		if len(work.Parked) > 0 || markIn && len(work.Out) > 0 {
			if p.blocked(h, "start Ceph's daemons", stuck...) {
				continue
			}
			p.putBack(h, name, step.Ceph{ForGood: leaves, MarkIn: markIn})
		}
		if h != nil && leaves {
			continue
		}
		if len(doomed) > 0 {
			if p.blocked(h, "purge "+osdNames(doomed), append(stuck, p.unapproved())...) {
				continue
			}
			p.purge(h, name, state.WorkStorage, step.Ceph{OSDs: doomed, ForGood: leaves})
		}
		if work = p.state.Cluster.Storage[name]; len(work.Awaited) > 0 || work.Wiped {
			if !p.blocked(h, "wait for Ceph", append(stuck, p.notBack(h))...) {
				p.awaitCeph(h)
			}
		}
	}
}

// unapproved is an obstacle to a purge in a plan that only repairs, since the guards do not see such a plan.
func (p *planner) unapproved() obstacle {
	if p.in.RepairOnly {
		return obstacle{LeftOut, "only repairs are made until a commit can be applied"}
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
