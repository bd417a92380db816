package diff

import (
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/preflight"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// lacks lists the roles that a host must join with.
func (p *planner) lacks(h *host) []spec.Role {
	return rolesWhere(func(role spec.Role) bool {
		if !h.wants(role) {
			return false
		}
		if role == spec.RoleEtcd && h.presence == ours {
			if member, listed := p.member(h); !h.seen.EtcdData || member.Learner || !listed && p.etcd.HasQuorum() {
				return true
			}
		}
		return !h.active(role) || h.presence == blank
	})
}

// admit picks the hosts that can join now, and holds the others.
func (p *planner) admit(hosts []*host) []*joiner {
	var joiners []*joiner
	unfit := p.preflight(hosts)
	for _, h := range hosts {
		roles := p.lacks(h)
		if p.blocked(h, "add "+roleList(roles), append(p.cannotJoin(h, roles), unfit[h])...) {
			continue
		}
		h.joins = roles
		joiners = append(joiners, &joiner{host: h, reason: p.joinReason(h)})
	}
	// What a role rests on may itself be among the joiners, so these checks come after.
	if p.state.Cluster.Phase == state.Creating {
		joiners = p.holdJoiners(joiners, p.cannotFound(joiners), func(*joiner) bool { return true })
	} else if !slices.ContainsFunc(joiners, joinsAs(spec.RoleEtcd)) {
		joiners = p.holdJoiners(joiners, waitingOn(quorum.Present(p.etcd)), joinsAs(spec.RoleControlPlane))
	}
	if !p.api && !slices.ContainsFunc(joiners, joinsAs(spec.RoleControlPlane)) {
		joiners = p.holdJoiners(joiners, waiting("no API server answers"), func(j *joiner) bool { return spec.IsNode(j.joins) })
	}
	return joiners
}

func joinsAs(role spec.Role) func(*joiner) bool {
	return func(j *joiner) bool { return slices.Contains(j.joins, role) }
}

func (p *planner) holdJoiners(joiners []*joiner, why obstacle, concerned func(*joiner) bool) []*joiner {
	return slices.DeleteFunc(joiners, func(j *joiner) bool {
		held := concerned(j) && p.blocked(j.host, "add "+roleList(j.joins), why)
		if held {
			j.joins = nil
		}
		return held
	})
}

// cannotJoin lists what could stand in a host's way. The first that is set counts.
func (p *planner) cannotJoin(h *host, roles []spec.Role) []obstacle {
	obstacles := []obstacle{h.onHold(), p.outOfScope(roles...), h.cannotBeClaimed(), p.failed(h, state.WorkJoin), p.failed(h, state.WorkRemove), h.masked()}
	if h.presence != blank && h.presence != ours {
		return append(obstacles, h.outOfReach())
	}
	obstacles = append(obstacles, p.clusterFailed(state.WorkFetch))
	if spec.IsNode(roles) && p.spec.Network.Plugin == spec.PluginRouted && !h.podCIDR.IsValid() {
		obstacles = append(obstacles, waiting("every pod range of %s is in use; remove a Node first", p.spec.Network.PodCIDR))
	}
	if slices.Contains(roles, spec.RoleEtcd) && p.state.Cluster.Phase != state.Creating && h.onHold().kind == "" {
		obstacles = append(obstacles, p.cannotAddMember(h))
	}
	return obstacles
}

// cannotBeClaimed is an obstacle on a machine that is not there, not ours to take, not fit, or still to be cleaned.
func (h *host) cannotBeClaimed() obstacle {
	if h.presence == away || h.presence == foreign {
		return h.outOfReach()
	}
	if problem := h.unfit(); problem != "" {
		return obstacle{Failed, problem}
	}
	if h.presence == occupied && h.problem != "" {
		return h.outOfReach()
	}
	return obstacle{}
}

// unfit says why a machine that answered cannot be a host.
func (h *host) unfit() string {
	switch err := preflight.Platform(h.seen.System).Err(); {
	case err != nil:
		return err.Error()
	case h.presence == occupied && slices.Contains(h.seen.Addresses, h.entry.InternalAddress):
		return ""
	}
	return h.problem
}

func (p *planner) cannotAddMember(h *host) obstacle {
	member, listed := p.member(h)
	switch {
	case p.lostData(h) && p.etcd.HasQuorum():
		return waiting("its old member has yet to be removed")
	case listed && !member.Learner && !p.lostData(h):
		// It votes already, and only has to start.
		return obstacle{}
	}
	if failure := p.clusterFailed(state.WorkSnapshot); failure.kind != "" {
		return failure
	}
	err := p.canAdd(p.withFounders(), facts.PeerURL(h.entry.InternalAddress))
	if err != nil && !p.etcd.HasQuorum() {
		p.quorumHazard(h, "add", err)
		return waiting("%v; %s", err, quorum.Advice(p.etcd.Quorum))
	}
	return waitingOn(err)
}

// withFounders is etcd once the members that this plan starts are up.
func (p *planner) withFounders() facts.Etcd {
	etcd := p.etcd
	etcd.Members = slices.Clone(etcd.Members)
	for _, h := range p.plane {
		if member, listed := p.member(h); listed && slices.Contains(h.joins, spec.RoleEtcd) {
			i := slices.Index(etcd.Members, member)
			etcd.Members[i].Healthy, etcd.Members[i].Learner = true, false
		}
	}
	return etcd
}

// cannotFound is an obstacle to a creation while too few of etcd's first members can start.
func (p *planner) cannotFound(joiners []*joiner) obstacle {
	able := 0
	for _, j := range joiners {
		if joinsAs(spec.RoleEtcd)(j) {
			able++
		}
	}
	for _, h := range p.plane {
		if h.wants(spec.RoleEtcd) && !h.record.Claimed && len(h.joins) == 0 {
			// etcd would list a member that the state has no record of.
			return waiting("%s, one of etcd's first members, has yet to be claimed", h.name())
		}
		if h.active(spec.RoleEtcd) && h.presence == ours && !h.down(component.Etcd) {
			able++
		}
	}
	if founders := len(p.state.Cluster.Founders); able < quorum.Of(founders) {
		return waiting("only %d of etcd's %d first members can start", able, founders)
	}
	return obstacle{}
}

func (p *planner) joinReason(h *host) string {
	unfinished := func(role spec.Role) bool { return h.holdsRole(role) && !h.active(role) }
	switch {
	case h.predecessor != nil:
		return "it takes the place of " + h.predecessor.name() + " at " + h.predecessor.entry.Address
	case h.recorded.Claimed && h.presence == blank:
		return "the machine is blank, and joins afresh"
	case slices.ContainsFunc(h.joins, unfinished):
		return "its join was not finished"
	case h.recorded.Roles[spec.RoleEtcd] != "" && slices.Equal(h.joins, []spec.Role{spec.RoleEtcd}):
		return "it is no longer a member of etcd"
	case h.recorded.Claimed:
		return "the commit gives it this role"
	}
	return "the commit adds this host"
}
