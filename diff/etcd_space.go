package diff

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"keelson.dev/keelson/diff/internal/guard"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const (
	// A defragmentation stalls its member, so it must give back half of the file and this much.
	leastGain = 100 << 20
	// A busy etcd soon grows back, so a member is left alone for a time afterwards: a shorter one near its quota.
	defragmentEvery, defragmentNearQuotaEvery = 24 * time.Hour, time.Hour
)

// noWrites is an obstacle to work that needs etcd to take writes, as all changes through the API do.
func (p *planner) noWrites() obstacle { return waitingOn(quorum.Writable(p.etcd)) }

// freeSpace has an etcd that is out of space take writes again, in or out of a maintenance window. It
// returns what the control plane must wait for, since an API server cannot start without a write.
func (p *planner) freeSpace(after *step.Step) *step.Step {
	if !p.etcd.OutOfSpace() || !p.etcd.HasQuorum() || p.etcd.Corrupt() {
		return after
	}
	const work = "free etcd's space"
	p.await(after)
	if p.blocked(nil, work, p.workersOnly(spec.RoleEtcd)) {
		return p.chain
	}
	p.raiseQuotas()
	cramped := p.membersWhere(func(_ *host, member facts.Member) bool { return member.NearQuota() })
	_, tried := p.state.Cluster.Failures[state.WorkEtcd]
	compacted := facts.Is(p.etcd.Compacted, true)
	if tried && compacted && !slices.ContainsFunc(p.etcd.Members, worthNearQuota) {
		// Nothing was deleted since the last attempt, so another would end the same way.
		cramped = nil
		p.due[task{"", state.WorkEtcd}] = true
	}
	obstacles := []obstacle{p.clusterFailed(state.WorkEtcd)}
	cramped = slices.DeleteFunc(cramped, func(h *host) bool {
		member, _ := p.member(h)
		size, quota, _ := member.Space()
		own := p.cannotDefragment(h)
		if !size.Fits(quota) {
			obstacles = append(obstacles, own...)
		}
		return obstructed(own)
	})
	if len(cramped) == 0 {
		obstacles = append(obstacles, waitingOn(quorum.CanDisarm(p.etcd)))
	}
	if p.blocked(nil, work, obstacles...) {
		return p.chain
	}
	if len(cramped) > 0 && !compacted {
		const reason = "etcd is out of space, so drop the history of its keys"
		p.chain = p.emit(nil, &step.Step{Op: &op.Compact{}, Reason: reason, Work: state.WorkEtcd}, p.chain)
	}
	for _, h := range cramped {
		p.defragment(h, "etcd is out of space")
	}
	const reason = "lift etcd's alarm NOSPACE, once every member has room"
	p.chain = p.emit(nil, &step.Step{Op: &op.Disarm{}, Reason: reason, Work: state.WorkEtcd}, p.chain)
	p.etcd.Alarms = nil
	return p.chain
}

// raiseQuotas restarts the members that the commit gives more room, as a revert of too small a quota does.
func (p *planner) raiseQuotas() {
	for _, h := range p.membersWhere(func(h *host, _ facts.Member) bool { return h.presence == ours && h.wants(spec.RoleEtcd) }) {
		member, _ := p.member(h)
		wanted := component.EtcdQuota(p.spec, h.entry)
		if running, known := member.Quota.Get(); known && !tighter(running, wanted) {
			continue
		}
		drifts := p.permittedDrifts(h, []component.Name{component.Etcd})
		if len(drifts) == 0 || !drifts[0].Restart ||
			p.blocked(h, "configure etcd", p.outOfScope(), p.rolloutStopped(h), p.canStopMember(h), p.unfetched(drifts)) {
			continue
		}
		s := &step.Step{
			Op:     &op.Configure{Components: namesOf(drifts), StopsMember: true, Readdress: p.moved(h)},
			Target: op.Target{Role: spec.RoleEtcd},
			Work:   state.WorkRollout,
		}
		p.chain = p.mend(h, s, drifts, p.chain)
		s.Reason += p.outage(h)
		p.editMember(h, func(member *facts.Member) { member.Quota = facts.Known(wanted) })
	}
}

// tighter compares quotas, of which one below zero is none.
func tighter(quota, other int64) bool { return quota > 0 && (other < 0 || quota < other) }

// defragmentEtcd is routine work. It waits for a plan with nothing else in it, for every member to be healthy, and
// for the maintenance window. No commit has asked for it, so its wait is no hold, and leaves the exit code alone.
func (p *planner) defragmentEtcd() {
	ill := slices.ContainsFunc(p.etcd.Members, func(member facts.Member) bool { return !member.Votes() })
	if len(p.plan.Steps) > 0 || ill || obstructed([]obstacle{p.noWrites(), p.outOfScope(spec.RoleEtcd), p.outsideWindow(nil)}) {
		return
	}
	for _, h := range p.membersWhere(p.worthDefragmenting) {
		if obstructed(p.cannotDefragment(h)) || p.blocked(nil, "defragment etcd", p.clusterFailed(state.WorkEtcd)) {
			continue
		}
		member, _ := p.member(h)
		size, _ := member.Size.Get()
		reason := fmt.Sprintf("%s of its database's %s are unused", facts.Bytes(size.Free()), facts.Bytes(size.File))
		p.defragment(h, reason).NotAfter = p.window.closes
	}
}

func (p *planner) worthDefragmenting(h *host, member facts.Member) bool {
	size, _ := member.Size.Get()
	rested := p.in.Now.Sub(h.record.Defragmented)
	return worthNearQuota(member) && rested >= defragmentNearQuotaEvery ||
		size.Free() >= max(leastGain, size.File/2) && rested >= defragmentEvery
}

func worthNearQuota(member facts.Member) bool {
	size, quota, _ := member.Space()
	return member.NearQuota() && size.Free() >= quota/10
}

// cannotDefragment treats it as a restart, since the member serves nothing meanwhile.
func (p *planner) cannotDefragment(h *host) []obstacle {
	member, _ := p.member(h)
	return []obstacle{h.onHold(), h.outOfReach(), h.masked(), waitingOn(p.canRestart(p.etcd, member.ID))}
}

func (p *planner) defragment(h *host, reason string) *step.Step {
	s := &step.Step{
		Op:     &op.Defragment{},
		Target: op.Target{Role: spec.RoleEtcd},
		Reason: reason + p.outage(h),
		Work:   state.WorkEtcd,
	}
	p.chain = p.emit(h, s, p.chain)
	// What is left after a compaction is known only afterwards.
	p.editMember(h, func(member *facts.Member) { member.Size = facts.Unknown[facts.Size]("it is yet to be defragmented") })
	return s
}

// membersWhere picks among the hosts of healthy voters. The leader is last, so that leadership moves once.
func (p *planner) membersWhere(keep func(*host, facts.Member) bool) []*host {
	hosts := slices.DeleteFunc(slices.Clone(p.plane), func(h *host) bool {
		member, _ := p.member(h)
		return !h.active(spec.RoleEtcd) || !member.Votes() || !keep(h, member)
	})
	slices.SortStableFunc(hosts, func(a, b *host) int { return p.leads(a) - p.leads(b) })
	return hosts
}

func (p *planner) editMember(h *host, edit func(*facts.Member)) {
	if member, listed := p.member(h); listed {
		edit(&p.etcd.Members[slices.Index(p.etcd.Members, member)])
	}
}

// tightQuotas lists the hosts to which the commit gives a quota that etcd's data have outgrown.
func (p *planner) tightQuotas() (tight []guard.TightQuota) {
	accepted := p.in.State.Accepted
	if accepted == nil {
		return nil
	}
	var largest facts.Size
	for _, member := range p.in.Seen.Etcd.Members {
		size, _ := member.Size.Get()
		largest.File = max(largest.File, size.File)
	}
	for _, entry := range p.spec.Hosts {
		member, _ := p.in.Seen.Etcd.Member(entry.Name, entry.InternalAddress)
		// A member that is new, or down, gets the others' data.
		size, _ := member.Size.Get()
		size = cmp.Or(size, largest)
		before, known := member.Quota.Get()
		if !known {
			old, _ := accepted.Spec.Host(entry.Name)
			before = component.EtcdQuota(accepted.Spec, old)
		}
		wanted := component.EtcdQuota(p.spec, entry)
		if entry.Has(spec.RoleEtcd) && tighter(wanted, before) && !size.Fits(wanted) {
			tight = append(tight, guard.TightQuota{Host: entry.Name, Quota: wanted, Size: size.File})
		}
	}
	return tight
}

// spaceWarnings name no size, which would make every pass differ from the last.
func (p *planner) spaceWarnings() (warnings []string) {
	if err := quorum.Writable(p.in.Seen.Etcd); err != nil {
		return []string{err.Error()}
	}
	for _, member := range p.in.Seen.Etcd.Members {
		if _, quota, _ := member.Space(); member.NearQuota() {
			warnings = append(warnings, fmt.Sprintf("etcd's database on %s takes over 80%% of its quota of %s, at which all writes "+
				"stop; raise quota-backend-bytes in components.etcd.extraArgs, or delete objects", member.Label(), facts.Bytes(quota)))
		}
	}
	return warnings
}
