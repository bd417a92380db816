package diff

import (
	"fmt"
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// goingDown lists roles in the order in which they leave.
func goingDown(roles []spec.Role) []spec.Role {
	roles = slices.Clone(roles)
	slices.Reverse(roles)
	return roles
}

// remove takes off the roles that the commit no longer gives: workers
// together, then the control plane and etcd, one host at a time.
func (p *planner) remove() {
	unverified := p.unverifiedRoles(func(*host) bool { return true })
	arriving := p.unverifiedRoles(func(h *host) bool { return h.predecessor == nil })
	leavers := slices.DeleteFunc(slices.Clone(p.hosts), func(h *host) bool {
		roles, unverified := h.unwanted(), unverified
		if p.ceph(h.name()).hasOSDDown() {
			// A storage host cannot make way for its successor until Ceph is rid of these.
			unverified = arriving
		}
		return len(roles) == 0 || h.successor != nil ||
			p.blocked(h, "remove "+roleList(roles), slices.Concat(p.cannotLeave(h, roles), p.stillNeeded(h, roles, unverified))...)
	})
	// Ceph is not healthy enough to spare a living host until it is rid of the dead ones. One that was begun comes next.
	slices.SortStableFunc(leavers, func(a, b *host) int { return p.cephTurn(a) - p.cephTurn(b) })
	// The leader goes last, so that leadership moves once.
	slices.SortStableFunc(leavers, func(a, b *host) int { return p.leads(a) - p.leads(b) })
	for _, role := range goingDown(spec.Roles()) {
		var together []*step.Step
		for _, h := range leavers {
			if !slices.Contains(h.unwanted(), role) || !p.mayLose(h, role) {
				continue
			}
			if s := p.takeOff(h, role, removalReason(h), true); role == spec.RoleWorker {
				together = append(together, s)
			} else {
				p.chain = s
			}
		}
		p.await(together...)
	}
	p.tidy()
	p.followRoutes()
}

func (p *planner) cephTurn(h *host) int {
	switch {
	case !p.ceph(h.name()).stores():
		return 0
	case p.dead(h):
		return 1
	case !p.state.Cluster.Storage[h.name()].IsZero():
		return 2
	}
	return 3
}

func (p *planner) leads(h *host) int {
	if member, _ := p.member(h); member.Leader {
		return 1
	}
	return 0
}

func removalReason(h *host) string {
	if h.wanted == nil {
		return "the commit removes this host"
	}
	return "the commit takes this role from it"
}

// unverifiedRoles names, for each role, a host that counts and has yet to join with it.
func (p *planner) unverifiedRoles(counts func(*host) bool) map[spec.Role]string {
	unverified := map[spec.Role]string{}
	for _, h := range p.hosts {
		for _, role := range h.wanted {
			if !h.active(role) && unverified[role] == "" && counts(h) {
				unverified[role] = h.name()
			}
		}
	}
	return unverified
}

// cannotLeave lists what stands in the way of any removal of these roles.
func (p *planner) cannotLeave(h *host, roles []spec.Role) []obstacle {
	obstacles := []obstacle{h.onHold(), p.outOfScope(roles...), p.failed(h, state.WorkRemove)}
	if h.record.Node {
		obstacles = append(obstacles, p.nodesUnknown())
	}
	if h.shedsPods() {
		obstacles = append(obstacles, p.storageUnknown(h), p.storageBusy(h))
	}
	obstacles = append(obstacles, p.betweenRoles(h), p.busy(h))
	if slices.Contains(roles, spec.RoleEtcd) && obstacles[1].kind == "" {
		obstacles = append(obstacles, p.canRemoveMember(h), p.clusterFailed(state.WorkSnapshot))
	}
	if slices.Contains(roles, spec.RoleControlPlane) && obstacles[1].kind == "" {
		obstacles = append(obstacles, p.lastAPIServer(h))
	}
	return append(obstacles, p.outsideWindow(h))
}

// busy is an obstacle on a host that answers, and only counts as out of reach while an earlier pass's script
// runs there. To remove it as a dead one would skip its hooks.
func (p *planner) busy(h *host) obstacle {
	if h.presence == away && p.in.Seen.Hosts[facts.EndpointOf(h.entry)].Busy {
		return waiting("%s", h.problem)
	}
	return obstacle{}
}

// stillNeeded keeps a host whole until what replaces it has joined, and all others point there.
func (p *planner) stillNeeded(h *host, roles []spec.Role, unverified map[spec.Role]string) (obstacles []obstacle) {
	for _, role := range roles {
		switch {
		case !h.record.Roles[role].Serves():
		case unverified[role] != "":
			obstacles = append(obstacles, waiting("%s has not joined as %s yet", unverified[role], role))
		case p.pointedAt(h, role):
			obstacles = append(obstacles, waiting("no %s host that stays is healthy", role))
		case p.behind[role] != "" && !p.dead(h):
			obstacles = append(obstacles, waiting("%s is not yet pointed at the %s hosts that stay", p.behind[role], role))
		}
	}
	return obstacles
}

// lastAPIServer is an obstacle when no other API server that stays is working.
func (p *planner) lastAPIServer(h *host) obstacle {
	arriving := false
	for _, other := range p.plane {
		// One that is to leave stays until h's successor has joined.
		stays := other.wants(spec.RoleControlPlane)
		if other == h || !stays && (h.successor == nil || !h.successor.wants(spec.RoleControlPlane)) {
			continue
		}
		if other.active(spec.RoleControlPlane) && p.servesAPI(other) {
			return obstacle{}
		}
		arriving = arriving || stays && !other.active(spec.RoleControlPlane) && other.predecessor == nil
	}
	if !h.record.Roles[spec.RoleControlPlane].Serves() && p.api {
		return obstacle{}
	}
	if !arriving && p.nodes != nil {
		p.hazards.api = append(p.hazards.api, h.name())
		return waiting("no other API server that stays is working; mend one, or add a controlplane host under a new name")
	}
	return waiting("no other API server that stays is working")
}

// mayLose checks etcd again, since the removals before this one have changed its sums.
func (p *planner) mayLose(h *host, role spec.Role) bool {
	return role != spec.RoleEtcd || !p.blocked(h, "remove etcd", p.canRemoveMember(h))
}

// takeOff removes a role, after a drain if the host's pods must go. A rollback runs no hooks, and purges no OSD.
func (p *planner) takeOff(h *host, role spec.Role, reason string, byCommit bool) *step.Step {
	leaving := append(h.unwanted(), role)
	staying := slices.DeleteFunc(h.record.Held(), func(held spec.Role) bool { return slices.Contains(leaving, held) })
	// A removal that began by handing its OSDs to a successor has not dealt with them.
	vacated := h.record.Roles[role] == state.Leaving && len(p.doomed[h.name()]) == 0
	if (role == spec.RoleWorker || !spec.IsNode(staying)) && !vacated {
		drain := func() *step.Step {
			return p.drain(h, &op.Drain{IgnoresCeph: !byCommit}, "its pods must move before it leaves", state.WorkRemove)
		}
		switch {
		case byCommit:
			if first := p.vacate(h, drain); first != nil {
				p.announceLeave(h, first)
			}
		case h.isNode() && p.ceph(h.name()).stores():
			// It stays a Node, and its daemons were there before the join that failed.
		default:
			drain()
		}
	}
	if member, listed := p.member(h); role == spec.RoleEtcd && listed && !member.Learner && byCommit {
		p.snapshotFirst()
	}
	s := p.removal(h, role, reason)
	if byCommit {
		p.announceLeave(h, s)
	}
	if p.cephLeft[h.name()] {
		p.cephChain = s
	}
	return p.emitRemoval(h, s, p.chain)
}

// removal is the step that takes off a role, and all that the remaining roles do not need.
// Without a role, it takes off only the latter.
func (p *planner) removal(h *host, role spec.Role, reason string) *step.Step {
	remaining := slices.DeleteFunc(h.record.Held(), func(held spec.Role) bool { return held == role })
	remove := &op.Remove{
		Components: without(component.All(), component.Names(p.spec, remaining)...),
		Unregister: h.record.Node && !spec.IsNode(remaining), Final: len(remaining) == 0,
	}
	s := &step.Step{
		Op: remove, Target: op.Target{Role: role, Machine: h.machine(remaining)}, Reason: reason, Work: state.WorkRemove,
	}
	if remove.Unregister {
		s.Machine.PodCIDR, s.Machine.AgentVersion = h.podCIDR, h.versions.Node
	}
	if remove.Final {
		remove.Components, remove.CleanLater = component.All(), h.presence == away
	}
	if remove.CleanLater {
		s.Reason += "; it cannot be reached, so its clean-up stays owed"
	}
	return s
}

// removalOf is for the steps that removal has made.
func removalOf(s *step.Step) *op.Remove { return s.Op.(*op.Remove) }

// announceLeave gives the remove hooks to the first and the last step of a host's removal.
func (p *planner) announceLeave(h *host, s *step.Step) {
	s.Roles = rolesWhere(func(role spec.Role) bool {
		return !h.wants(role) && (h.recorded.Roles[role] != "" || h.wanted == nil && h.recorded.Entry.Has(role))
	})
	if !h.leaveAnnounced {
		s.Pre, h.leaveAnnounced = []spec.Event{spec.PreRemove}, true
	}
	if remove, is := s.Op.(*op.Remove); is && (remove.Final || s.Role != "" && h.wanted != nil && len(h.unwanted()) == 1) {
		s.Post = []spec.Event{spec.PostRemove}
	}
}

func (p *planner) emitRemoval(h *host, s *step.Step, after *step.Step) *step.Step {
	if s.Role == spec.RoleEtcd {
		p.dropMember(h)
	}
	remove := removalOf(s)
	remove.Leftover = p.leftoverOf(h, s)
	p.emit(h, s, after)
	if h.presence == ours {
		h.forget(remove.Components...)
		if !remove.Final {
			p.settle(h, p.drifts(h, s.Machine, []component.Name{component.Identity}))
		}
	}
	if remove.Unregister {
		delete(p.nodes, h.name())
	}
	if remove.Final && h.presence == ours {
		h.presence = blank
	}
	return s
}

// tidy cleans what is left on hosts when no role goes with it.
func (p *planner) tidy() {
	var steps []*step.Step
	for _, h := range p.hosts {
		switch roles := h.allRoles(); {
		case !h.record.Claimed || h.successor != nil:
		case len(roles) == 0 || h.record.Node && !spec.IsNode(roles):
			if !p.blocked(h, "clean", append(p.cannotLeave(h, nil), p.workersOnly(h.record.Entry.Roles...))...) {
				steps = append(steps, p.takeOff(h, "", removalReason(h), true))
			}
		case h.presence == ours:
			steps = append(steps, p.cleanStrays(h))
		}
	}
	p.await(steps...)
}

func (p *planner) cleanStrays(h *host) *step.Step {
	strays := slices.DeleteFunc(without(component.All(), component.Names(p.spec, h.allRoles())...), func(name component.Name) bool {
		return !h.installed(name)
	})
	if len(strays) == 0 || p.blocked(h, "clean", h.onHold(), h.masked(), p.outOfScope(h.allRoles()...), p.failed(h, state.WorkRemove)) {
		return nil
	}
	s := &step.Step{
		Op:     &op.Remove{Components: strays},
		Target: op.Target{Machine: h.machine(h.record.Held())},
		Reason: fmt.Sprintf("it no longer needs %v", strays),
		Work:   state.WorkRemove,
	}
	return p.emitRemoval(h, s, p.chain)
}
