package diff

import (
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// revive starts what is down, on all hosts at once: nothing that is down can be made worse.
func (p *planner) revive() {
	members := p.freeSpace(p.gate(p.reviveMembers(p.plane)...))
	p.repoint()
	var revived []*step.Step
	for _, h := range p.hosts {
		if h.presence != ours {
			continue
		}
		names := slices.DeleteFunc(without(p.components(h), component.Etcd), func(name component.Name) bool { return !h.down(name) })
		if len(names) == 0 {
			continue
		}
		if p.nodes == nil {
			// It is healthy only once it has read from the API, so it follows the control plane.
			names = without(names, component.KubeProxy)
		}
		plane := only(names, component.OfRole(spec.RoleControlPlane)...)
		revived = append(revived, p.reviveComponents(h, without(names, plane...), nil))
		if len(plane) > 0 && !p.blocked(h, "start the control plane", waitingOn(quorum.Present(p.etcd))) {
			revived = append(revived, p.reviveComponents(h, plane, members))
			p.api = p.api || p.servesAPI(h)
		}
	}
	p.await(append(revived, members)...)
}

func (p *planner) reviveComponents(h *host, names []component.Name, after *step.Step) *step.Step {
	drifts := p.permittedDrifts(h, names)
	if len(drifts) == 0 || p.blocked(h, "repair", p.failed(h, state.WorkRepair), p.unfetched(drifts)) {
		return nil
	}
	return p.mend(h, &step.Step{Op: &op.Configure{Components: namesOf(drifts)}, Work: state.WorkRepair}, drifts, after)
}

func (p *planner) reviveMembers(hosts []*host) (steps []*step.Step) {
	// Without a list of members, those that the state knows stand in for it.
	guessed := len(p.etcd.Members) == 0
	var revived []*host
	missing := p.missingForQuorum()
	for _, h := range hosts {
		member, listed := p.member(h)
		if h.presence != ours || !h.holdsRole(spec.RoleEtcd) || !h.seen.EtcdData || !h.installed(component.Etcd) ||
			member.Learner || !listed && !guessed || member.Healthy && !h.down(component.Etcd) {
			continue
		}
		drifts := p.permittedDrifts(h, []component.Name{component.Etcd})
		// Without quorum every member looks ill. One that runs is left running, for the others to come back to.
		unproven := !p.etcd.HasQuorum() || member.Unknown
		if len(drifts) == 0 || unproven && drifts[0].Running && !p.expired(h, drifts[0]) ||
			p.blocked(h, "repair", p.failed(h, state.WorkRepair), p.unfetched(drifts)) {
			continue
		}
		s := &step.Step{
			Op:     &op.Configure{Components: namesOf(drifts), Readdress: p.moved(h)},
			Target: op.Target{Role: spec.RoleEtcd},
			Work:   state.WorkRepair,
		}
		var first []*step.Step
		if len(steps) >= missing {
			first = steps[:missing]
		}
		steps = append(steps, p.mend(h, s, drifts, first...))
		revived = append(revived, h)
	}
	for _, h := range revived {
		if !guessed {
			p.memberUp(h)
		}
	}
	if len(revived) > 0 && !p.etcd.HasQuorum() {
		p.regainQuorum()
		p.mayRegainQuorum = !p.etcd.HasQuorum()
	}
	return steps
}

// missingForQuorum counts the members that must start for those that run to have quorum, if any run and lack it.
// Only so many start at first. More could elect one of themselves, and their disks may be older than a running member's.
func (p *planner) missingForQuorum() int {
	voters := p.voters()
	running := len(runningOf(voters))
	if p.etcd.HasQuorum() || running == 0 {
		return 0
	}
	return max(0, quorum.Of(len(voters))-running)
}

func runningOf(members []*host) []*host {
	return slices.DeleteFunc(slices.Clone(members), func(h *host) bool {
		return h.presence != ours || !h.seen.EtcdData || h.down(component.Etcd)
	})
}

// reviveFounders starts the members that have joined a creation and stopped since. The others start by joining.
func (p *planner) reviveFounders() {
	joined := slices.DeleteFunc(slices.Clone(p.plane), func(h *host) bool { return !h.active(spec.RoleEtcd) })
	p.await(p.reviveMembers(joined)...)
}

// expired reports whether a certificate alone can explain a running member's silence.
func (p *planner) expired(h *host, drift component.Drift) bool {
	return slices.ContainsFunc(drift.Renew, func(leaf component.Leaf) bool {
		return !h.seen.Certificates[leaf.CertificatePath()].NotAfter.After(p.in.Now)
	})
}

// moved reports whether etcd knows the host's member at another address.
func (p *planner) moved(h *host) bool {
	member, listed := p.member(h)
	return listed && member.PeerURL != facts.PeerURL(h.entry.InternalAddress)
}

// regainQuorum carries etcd forward when enough of its members will be running.
func (p *planner) regainQuorum() {
	voters := p.voters()
	running := runningOf(voters)
	if len(running) < quorum.Of(len(voters)) {
		return
	}
	if len(p.etcd.Members) == 0 {
		p.guessMembers(voters)
	}
	for _, h := range running {
		p.memberUp(h)
	}
	p.etcd.Quorum = facts.Known(true)
}

// guessMembers makes etcd's list from the state, with every member down. A join that was cut short may have left a learner.
func (p *planner) guessMembers(voters []*host) {
	for i, h := range p.plane {
		member := facts.Member{ID: 1<<32 + uint64(i), PeerURL: facts.PeerURL(h.entry.InternalAddress)}
		switch status := h.record.Roles[spec.RoleEtcd]; {
		case slices.Contains(voters, h):
			member.Name = h.name()
		case status == "" || status == state.Leaving:
			continue
		default:
			member.Learner = true
		}
		p.etcd.Members = append(p.etcd.Members, member)
	}
}

// voters goes by the state where etcd gives no list.
func (p *planner) voters() []*host {
	serves := func(h *host) bool { return h.record.Roles[spec.RoleEtcd].Serves() }
	return slices.DeleteFunc(slices.Clone(p.plane), func(h *host) bool {
		switch member, listed := p.member(h); {
		case len(p.etcd.Members) > 0:
			return !listed || member.Learner
		case slices.ContainsFunc(p.plane, serves):
			return !serves(h)
		}
		// Founders vote even if their hosts then fail to join.
		return !h.holdsRole(spec.RoleEtcd)
	})
}
