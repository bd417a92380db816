package diff

import (
	"slices"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// recoverEtcd starts etcd anew with one survivor as its only member. It asks nothing of the commit:
// the next plan starts the control plane, and joins or removes the other hosts as the commit has them.
func (p *planner) recoverEtcd() {
	from := p.state.Cluster.Restore.From
	i := slices.IndexFunc(p.plane, func(h *host) bool { return h.name() == from && h.holdsRole(spec.RoleEtcd) })
	if i < 0 {
		p.plan.Problem = "etcd cannot be recovered from " + from + ", which is no etcd host; run `keelson etcd recover` again"
		return
	}
	source := p.plane[i]
	if member, _ := p.member(source); member.Healthy && p.oldQuorumIsBack() {
		p.giveUpRecovery()
		return
	}
	if p.plan.Problem = p.cannotRecover(source); p.plan.Problem != "" {
		return
	}
	var stopped []*step.Step
	for _, h := range p.plane {
		if h == source {
			stopped = append(stopped, p.stopEtcdAndUsers(h, stoppedForRecovery, state.WorkRestore))
		} else if !p.leftAlone(h) {
			stopped = append(stopped, p.stopEtcdAndUsers(h, stoppedForRecovery, state.WorkRepair))
		}
	}
	p.await(stopped...)
	p.chain = p.emit(source, &step.Step{
		Op:     &op.Recover{},
		Target: op.Target{Role: spec.RoleEtcd},
		Work:   state.WorkRestore,
		Reason: "make a cluster of one from a copy of its data, with every entry of its log",
	}, p.chain)
	p.chain = p.emit(source, &step.Step{
		Op:     &op.Restore{},
		Target: op.Target{Role: spec.RoleEtcd},
		Work:   state.WorkRestore,
		Reason: "move its data aside, where it is kept, and put the copy in its place",
	}, p.chain)
	p.dropOtherMembers(source)
	start := &step.Step{
		Op:     &op.Configure{Components: []component.Name{component.Etcd}, Readdress: p.moved(source)},
		Target: op.Target{Role: spec.RoleEtcd},
		Work:   state.WorkRestore,
		Reason: "start on the recovered data",
	}
	if !source.record.Roles[spec.RoleEtcd].Serves() {
		// This records that it serves, so that the API servers are pointed at it.
		start.Op = &op.Add{Components: []component.Name{component.Etcd}}
	}
	p.concludeRestore(p.emit(source, start, p.chain))
}

const stoppedForRecovery = "nothing may use etcd while it is recovered"

// oldQuorumIsBack can tell the old cluster from the recovered one, which has one voter until the recovery is over.
func (p *planner) oldQuorumIsBack() bool {
	voters := slices.DeleteFunc(slices.Clone(p.etcd.Members), func(m facts.Member) bool { return m.Learner })
	return p.etcd.HasQuorum() && len(voters) > 1
}

func (p *planner) giveUpRecovery() {
	cluster := p.state.Cluster
	cluster.Restore = nil
	p.recordCluster(cluster)
	p.plan.Warnings = append(p.plan.Warnings, "etcd has regained its quorum, so it is not recovered")
	// With a step in the plan, the pass plans again, and starts whatever the recovery has stopped.
	p.emit(nil, &step.Step{Op: &op.Gate{}})
}

// leftAlone reports whether a recovery goes on without touching a host. Whatever cost etcd its quorum,
// such as a broken disk, may well make every step there fail.
func (p *planner) leftAlone(h *host) bool {
	return obstructed([]obstacle{h.outOfReach(), h.onHold(), p.failed(h, state.WorkRepair)})
}

func (p *planner) cannotRecover(source *host) string {
	var problems []string
	if failure := p.clusterFailed(state.WorkRestore); failure.kind != "" {
		problems = append(problems, failure.reason)
	}
	for _, o := range []obstacle{source.onHold(), source.outOfReach(), source.masked()} {
		if o.kind != "" {
			problems = append(problems, source.name()+": "+o.reason)
		}
	}
	for _, h := range p.plane {
		if member, _ := p.member(h); h != source && member.Healthy && p.oldQuorumIsBack() && p.leftAlone(h) {
			problems = append(problems, h.name()+": its member is in a quorum again, and Keelson cannot stop it")
		}
	}
	if len(problems) == 0 {
		return ""
	}
	return "the recovery from " + source.name() + " goes on when this is put right; " +
		"`keelson etcd recover --from HOST` starts from another host:\n" + strings.Join(problems, "\n")
}

// dropOtherMembers takes the role from every other host, also from those that are out of reach.
// Without it, a member that comes back is never asked, started or pointed at.
func (p *planner) dropOtherMembers(source *host) {
	var dropped []*step.Step
	for _, h := range p.plane {
		if h == source || !h.holdsRole(spec.RoleEtcd) {
			continue
		}
		untouched := p.leftAlone(h) || h.masked().kind != ""
		reason := "it is no member of the recovered etcd, and its data is moved aside"
		if untouched {
			reason = "it is no member of the recovered etcd; its machine is left for later"
		}
		s := p.memberRemoval(h, reason, state.WorkRepair)
		removalOf(s).Teardown = true
		dropped = append(dropped, p.emitRemoval(h, s, p.chain))
		s.Absent = untouched
	}
	p.await(dropped...)
}

// retireFormerMembers stops the members that were away when etcd was recovered or restored. It waits for no quorum:
// the present cluster tells them to stop, and while that is down, enough of them could form a second one.
func (p *planner) retireFormerMembers() {
	var retired []*step.Step
	for _, h := range p.hosts {
		if h.presence != ours || h.holdsRole(spec.RoleEtcd) || !h.installed(component.Etcd) ||
			h.seen.Marker == nil || h.seen.Marker.Restored == p.state.Cluster.Restored {
			continue
		}
		if !p.blocked(h, "stop its former member", h.onHold(), h.masked(), p.failed(h, state.WorkRepair)) {
			retired = append(retired, p.emitRemoval(h, &step.Step{
				Op:     &op.Remove{Components: component.OfRole(spec.RoleEtcd)},
				Target: op.Target{Machine: h.machine(h.record.Held())},
				Work:   state.WorkRepair,
				Reason: "its member is from before etcd was started anew, so it stops and its data is moved aside",
			}, nil))
		}
	}
	p.await(retired...)
}
