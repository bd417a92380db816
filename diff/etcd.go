package diff

import (
	"fmt"
	"slices"

	"keelson.dev/keelson/diff/internal/guard"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// removeDeadMembers comes first, because etcd takes no new member while one is down.
// A member whose host has lost its data is as dead as one whose host is gone.
func (p *planner) removeDeadMembers() {
	for _, h := range p.plane {
		member, listed := p.member(h)
		status, reason := h.record.Roles[spec.RoleEtcd], ""
		var mask obstacle
		switch {
		case status == "" || !listed || !p.etcd.HasQuorum():
		case h.wants(spec.RoleEtcd):
			if p.lostData(h) {
				// Whoever masked a unit may have moved the data for a while.
				reason, mask = "the host has lost its etcd data, so its member leaves and joins afresh", h.masked()
			} else if member.Learner && h.presence == ours && p.moved(h) {
				reason, mask = "its learner cannot catch up at the old address, so it leaves and joins afresh", h.masked()
			}
		case member.Down() && (h.successor == nil || h.successor.presence != away):
			reason = "the commit removes this member, and it is down, which would block additions"
		}
		if reason == "" || p.blocked(h, "remove etcd", h.onHold(), mask, p.outOfScope(spec.RoleEtcd), p.keptAfterFailure(h),
			p.failed(h, state.WorkRemove), p.canRemoveMember(h), p.clusterFailed(state.WorkSnapshot)) {
			continue
		}
		p.removeMember(h, reason, state.WorkRemove)
	}
}

// removeMember takes off the etcd role and nothing else, for which it needs no API.
func (p *planner) removeMember(h *host, reason string, work state.Work) {
	p.snapshotFirst()
	s := p.memberRemoval(h, reason, work)
	if !h.wants(spec.RoleEtcd) {
		p.announceLeave(h, s)
	}
	p.chain = p.emitRemoval(h, s, p.chain)
}

func (p *planner) memberRemoval(h *host, reason string, work state.Work) *step.Step {
	s := p.removal(h, spec.RoleEtcd, reason)
	s.Op = &op.Remove{Components: component.OfRole(spec.RoleEtcd)}
	s.Reason, s.Work = reason, work
	return s
}

// lostData reports whether the host's member may have started once, and so cannot start again.
// etcd names a founder before its first start, so one that comes late joins afresh too.
func (p *planner) lostData(h *host) bool {
	member, listed := p.member(h)
	gone := h.presence == blank || h.presence == ours && !h.seen.EtcdData
	return listed && gone && member.Name != ""
}

// canRemoveMember is an obstacle when etcd cannot spare the host's member.
func (p *planner) canRemoveMember(h *host) obstacle {
	if member, listed := p.member(h); listed {
		return p.quorumHazard(h, "remove", p.canRemove(p.etcd, member.ID))
	}
	return p.quorumHazard(h, "remove", quorum.Present(p.etcd))
}

// canStopMember is an obstacle when etcd cannot do without the host for a while.
func (p *planner) canStopMember(h *host) obstacle {
	if !h.holdsRole(spec.RoleEtcd) {
		return obstacle{}
	}
	member, _ := p.member(h)
	err := p.canRestart(p.etcd, member.ID)
	if err == nil && p.mayRegainQuorum {
		return waiting("the members that start now may bring quorum back")
	}
	return p.quorumHazard(h, "restart", err)
}

func (p *planner) quorumHazard(h *host, verb string, err error) obstacle {
	if err != nil {
		p.hazards.quorum = append(p.hazards.quorum, guard.Hazard{Verb: verb, Host: h.name(), Cause: err.Error()})
	}
	return waitingOn(err)
}

// outage is what a step's reason says of a restart that etcd is too small to hide.
func (p *planner) outage(h *host) string {
	if member, _ := p.member(h); member.Healthy && quorum.Outage(p.etcd) {
		return " (etcd has fewer than three members, so the API is down meanwhile)"
	}
	return ""
}

// memberUp carries etcd past the start of the host's member.
func (p *planner) memberUp(h *host) {
	member, listed := p.member(h)
	if !listed {
		for _, other := range p.etcd.Members {
			member.ID = max(member.ID, other.ID%(1<<32))
		}
		member.ID++
	}
	p.dropMember(h)
	p.etcd.Members = append(p.etcd.Members, facts.Member{
		ID: member.ID, Name: h.name(), PeerURL: facts.PeerURL(h.entry.InternalAddress), Healthy: true, Leader: member.Leader,
		Size: member.Size, Quota: member.Quota,
	})
	h.editable().EtcdData = true
}

func (p *planner) dropMember(h *host) {
	if member, listed := p.member(h); listed {
		p.etcd.Members = slices.DeleteFunc(p.etcd.Members, func(m facts.Member) bool { return m.ID == member.ID })
	}
}

// snapshotFirst makes what follows wait for a snapshot. One serves the whole plan.
func (p *planner) snapshotFirst() {
	if p.snapshot == nil {
		p.snapshot = p.emit(nil, &step.Step{
			Op:     &op.Snapshot{},
			Reason: "save etcd's data before it is changed",
			Work:   state.WorkSnapshot,
		}, p.chain)
		p.chain = p.snapshot
	}
}

// takeSnapshots takes those that were asked for.
func (p *planner) takeSnapshots() {
	for _, name := range p.in.Snapshots {
		if !p.blocked(nil, "snapshot "+name, waitingOn(quorum.Present(p.etcd)), p.clusterFailed(state.WorkSnapshot)) {
			p.chain = p.emit(nil, &step.Step{
				Op:     &op.Snapshot{Name: name},
				Reason: "save " + name + ", as requested",
				Work:   state.WorkSnapshot,
			}, p.chain)
		}
	}
}

// etcdWarnings reports what is wrong with etcd that no step mends.
func (p *planner) etcdWarnings() (warnings []string) {
	known := map[uint64]bool{}
	for _, h := range p.plane {
		if member, listed := p.in.Seen.Etcd.Member(h.name(), h.entry.InternalAddress); listed && h.recorded.Claimed {
			known[member.ID] = true
		}
		if h.installed(component.Snapshots) && h.found.Units[component.SnapshotService].Failed {
			warnings = append(warnings, fmt.Sprintf("the last scheduled snapshot on %s failed; `journalctl -u %s` there says why", h.name(), component.SnapshotService))
		}
	}
	for _, member := range p.in.Seen.Etcd.Members {
		if !known[member.ID] {
			warnings = append(warnings, fmt.Sprintf(
				"etcd has a member that Keelson does not know, %s (%x), and it counts towards quorum; if it is not wanted, run `etcdctl member remove %[2]x`",
				member.Label(), member.ID))
		}
	}
	return append(warnings, p.spaceWarnings()...)
}
