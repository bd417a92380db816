package diff

import (
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// rollBackJoins takes off the roles whose join failed. Each host goes alone.
func (p *planner) rollBackJoins() {
	var steps []*step.Step
	for _, h := range p.hosts {
		roles := rolesWhere(func(role spec.Role) bool { return h.record.Roles[role] == state.Aborted })
		if len(roles) == 0 || h.wanted != nil && !p.failedIn(h, state.WorkJoin) {
			continue
		}
		// A failed join is no doing of the newest commit, so it trips no guard.
		hazards := p.hazards
		obstacles := []obstacle{p.keptAfterFailure(h), h.onHold(), p.workersOnly(roles...), p.failed(h, state.WorkRemove)}
		if slices.Contains(roles, spec.RoleEtcd) {
			obstacles = append(obstacles, p.canRemoveMember(h))
		}
		if slices.Contains(roles, spec.RoleControlPlane) {
			obstacles = append(obstacles, p.lastAPIServer(h))
		}
		if h.record.Node {
			obstacles = append(obstacles, p.nodesUnknown())
		}
		p.hazards = hazards
		if p.blocked(h, "roll back", obstacles...) {
			continue
		}
		for _, role := range goingDown(roles) {
			s := p.takeOff(h, role, "its join failed, and is rolled back", false)
			if role == spec.RoleEtcd {
				p.chain = s
			}
			steps = append(steps, s)
		}
	}
	if len(steps) > 0 {
		p.await(steps...)
		p.relayout()
	}
}

func (p *planner) keptAfterFailure(h *host) obstacle {
	if p.in.KeepFailed && p.failedIn(h, state.WorkJoin) {
		return obstacle{Suspended, "--keep-failed leaves it for debugging"}
	}
	return obstacle{}
}

// tearDown takes the whole cluster off its hosts: workers, control plane, etcd, load balancers.
func (p *planner) tearDown() {
	destroying := p.state.Cluster.Phase == state.Destroying
	reason := "the creation is rolled back"
	if destroying {
		reason = "the cluster is destroyed"
	}
	// The hosts were set up by the accepted commit, whatever the newest says.
	p.spec = p.state.Accepted.Spec
	p.repoint()
	p.payDebts()
	hosts := slices.DeleteFunc(slices.Clone(p.hosts), func(h *host) bool { return !h.record.Claimed })
	if destroying && !p.announceDestruction(hosts) {
		return
	}
	for _, role := range append(goingDown(spec.Roles()), "") {
		var together []*step.Step
		stuck := false
		for _, h := range hosts {
			if !h.holdsRole(role) && (role != "" || !h.record.Claimed) {
				continue
			}
			if p.blocked(h, "clean", p.failed(h, state.WorkRemove)) {
				stuck = true
				continue
			}
			s := p.removal(h, role, reason)
			s.Teardown = true
			if destroying {
				p.hookDestruction(h, s)
			}
			together = append(together, p.emitRemoval(h, s, p.chain))
		}
		if stuck && destroying {
			return
		}
		p.await(together...)
	}
}

// announceDestruction runs the pre-destroy hooks on all hosts while the cluster is whole.
func (p *planner) announceDestruction(hosts []*host) bool {
	if slices.ContainsFunc(hosts, func(h *host) bool { return p.blocked(h, "destroy", p.failed(h, state.WorkHooks)) }) {
		return false
	}
	var steps []*step.Step
	for _, h := range hosts {
		if roles := h.record.Entry.Roles; p.hasHooks(roles, spec.PreDestroy) && !slices.Contains(h.record.Owes, spec.PostDestroy) {
			steps = append(steps, p.emit(h, &step.Step{
				Action: step.Hook, Reason: "the cluster is about to be destroyed", Work: state.WorkHooks, Roles: roles, Pre: []spec.Event{spec.PreDestroy},
			}))
		}
	}
	p.await(steps...)
	return true
}

func (p *planner) hookDestruction(h *host, s *step.Step) {
	s.Roles, s.Owes = h.record.Entry.Roles, spec.PostDestroy
	if !h.leaveAnnounced {
		s.Pre, h.leaveAnnounced = []spec.Event{spec.PreRemove}, true
	}
	if s.Final {
		s.Post = []spec.Event{spec.PostRemove, spec.PostDestroy}
	}
}

// payDebts cleans machines that left while they could not be reached, and have come back.
func (p *planner) payDebts() {
	for _, debt := range p.state.Cluster.Owed {
		name := debt.Host.Name
		entry, tenant := p.whereIs(debt)
		node, registered := p.nodes[name]
		// Its Node is its own only while no host has taken the name.
		ghost := registered && debt.ClusterID == p.state.Cluster.ID && !p.state.Hosts[name].Claimed && p.state.Cluster.Phase == state.Running
		// A Node that it left must go with it, unless the API itself may be waiting for this machine.
		var noAPI obstacle
		if debt.ClusterID == p.state.Cluster.ID && p.state.Cluster.Phase == state.Running &&
			(tenant == nil || tenant.name() != name && p.state.Cluster.Restore == nil) {
			noAPI = p.nodesUnknown()
		}
		answers := p.in.Seen.Hosts[facts.EndpointOf(entry)].Access == facts.Reachable
		if answers && !p.blocked(tenant, "clean the former "+name, p.backingOff(name, debt.Failures, state.WorkRemove), p.workersOnly(debt.Host.Roles...), noAPI) {
			p.payDebt(debt, entry, tenant, ghost)
		} else if ghost && !node.Cordoned && !p.blocked(nil, "cordon "+name, p.clusterFailed(state.WorkRepair)) {
			p.emit(nil, &step.Step{Action: step.Cordon, Host: name, Absent: true, Work: state.WorkRepair, Reason: "a Node has registered under the name of a host that was removed"})
		}
	}
}

// whereIs finds a debt's machine, with the wanted host that is now at its address, if there is one.
func (p *planner) whereIs(debt state.Debt) (spec.Host, *host) {
	for _, h := range p.hosts {
		if h.presence != occupied {
			continue
		}
		if owed := p.debtAt(h.entry); owed != nil && owed.Same(debt) {
			entry := debt.Host
			entry.Address, entry.SSH = h.entry.Address, h.entry.SSH
			return entry, h
		}
	}
	return debt.Host, nil
}

func (p *planner) payDebt(debt state.Debt, entry spec.Host, tenant *host, ghost bool) {
	s := p.emit(nil, &step.Step{
		Action: step.Clean, Host: entry.Name, Reason: "it has come back, and its clean-up is owed", Work: state.WorkRemove,
		Machine: component.Machine{Entry: entry}, Components: component.All(),
		Removal: step.Removal{Unregister: ghost, Final: true, Debt: &debt},
		Ceph:    step.Ceph{Wiped: p.state.Hosts[entry.Name].Claimed && len(p.boundOSDs(entry.Name)) > 0},
	})
	if s.Ceph.Wiped {
		p.cephChain = s
	}
	if ghost {
		delete(p.nodes, entry.Name)
	}
	if tenant != nil {
		tenant.vacated(s)
	}
}

// vacated carries a host past the cleaning of its machine under another name.
func (h *host) vacated(by *step.Step) {
	if h.presence == occupied {
		h.problem = h.unfit()
		h.forget(component.All()...)
		h.presence = blank
	}
	h.last = by
}
