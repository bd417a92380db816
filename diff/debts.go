package diff

import (
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// payDebts cleans machines that left while they could not be reached, and have come back.
func (p *planner) payDebts() {
	for _, debt := range p.state.Cluster.Owed {
		name := debt.Host.Name
		entry, tenant := p.whereIs(debt)
		if tenant == nil && p.replaced(debt) {
			p.freesName(p.deleteNode(name, "its machine registered a Node after the removal, and has been wiped since"))
			continue
		}
		node, registered := p.nodes[name]
		ghost := registered && p.ownsName(debt)
		// A Node that it left must go with it, unless the API itself may be waiting for this machine.
		awaited := tenant != nil && (tenant.wants(spec.RoleEtcd) || tenant.wants(spec.RoleControlPlane)) && (tenant.name() == name || p.state.Cluster.Restore != nil)
		var noAPI obstacle
		if debt.ClusterID == p.state.Cluster.ID && p.state.Cluster.Phase == state.Running && !awaited {
			noAPI = p.nodesUnknown()
		}
		answers := p.in.Seen.Hosts[facts.EndpointOf(entry)].Access == facts.Reachable
		if answers && !p.blocked(tenant, "clean the former "+name, p.backingOff(name, debt.Failures, state.WorkRemove), p.workersOnly(debt.Host.Roles...), noAPI) {
			p.payDebt(debt, entry, tenant, ghost)
		} else if ghost && !node.Cordoned && !p.blocked(nil, "cordon "+name, p.clusterFailed(state.WorkRepair)) {
			p.emit(nil, &step.Step{
				Op:     &op.Cordon{},
				Target: op.Target{Host: name, Absent: true},
				Work:   state.WorkRepair,
				Reason: "a Node has registered under the name of a host that was removed",
			})
		}
	}
}

// ownsName reports whether a Node of the debt's name is its machine's: no other Node has taken the name.
func (p *planner) ownsName(debt state.Debt) bool {
	cluster, heir := p.state.Cluster, p.state.Hosts[debt.Host.Name]
	return debt.ClusterID == cluster.ID && cluster.Phase == state.Running && !heir.Node && !spec.IsNode(heir.Held())
}

// freesName has a host that wants a name wait for the step, if any, that deletes the Node of that name.
func (p *planner) freesName(s *step.Step) {
	for _, h := range p.hosts {
		if s != nil && h.name() == s.Host && h.last != s {
			h.last = p.gate(h.last, s)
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
	// A debt at an address that its machine has left could never be found void.
	keep := p.nodes == nil && p.ownsName(debt) && facts.EndpointOf(entry) == facts.EndpointOf(debt.Host)
	finish := &op.FinishCleanup{Cleanup: debt, StaysPending: keep, Remove: op.Remove{
		Components: component.All(), Unregister: ghost, Final: true, Leftover: p.leftoverOfDebt(debt, entry),
		WipesOSDs: p.state.Hosts[entry.Name].Claimed && len(p.ceph(entry.Name).bound) > 0,
	}}
	s := p.emit(nil, &step.Step{
		Op: finish, Target: op.Target{Host: entry.Name, Machine: component.Machine{Entry: entry}},
		Reason: "it has come back, and its clean-up is owed", Work: state.WorkRemove,
	})
	if finish.WipesOSDs {
		p.cephChain = s
	}
	if tenant != nil {
		p.vacated(tenant, s)
	}
	if ghost {
		delete(p.nodes, entry.Name)
		p.freesName(s)
	}
}

// vacated carries a host past the cleaning of its machine under another name.
func (p *planner) vacated(h *host, by *step.Step) {
	if h.presence == occupied {
		h.problem = h.unfit()
		h.forget(component.All()...)
		h.presence = blank
	}
	// It may have two to wait for: a clean-up that is owed, and its predecessor.
	h.last = p.gate(h.last, by)
}

// debtAt finds the clean-up that is owed to the machine at an entry's address.
func (p *planner) debtAt(entry spec.Host) *state.Debt {
	endpoint := facts.EndpointOf(entry)
	seen := p.in.Seen.Hosts[endpoint]
	var moved *state.Debt
	for i, debt := range p.in.State.Cluster.Owed {
		switch {
		case !p.owes(seen, debt):
		case facts.EndpointOf(debt.Host) == endpoint:
			return &p.in.State.Cluster.Owed[i]
		case p.in.State.Hosts[debt.Host.Name].Claimed:
			// The marker alone cannot tell a replaced machine from another that took its name.
		case moved == nil || seen.Marker.Address == debt.Host.InternalAddress:
			// Several machines may be owed under one name.
			moved = &p.in.State.Cluster.Owed[i]
		}
	}
	return moved
}

// owes reports whether a machine has the marker of the one that was removed. The host
// that took its name may take its address too, and is known by the address in its own marker.
func (p *planner) owes(seen facts.Host, debt state.Debt) bool {
	if !seen.Is(debt.ClusterID, debt.Host.Name) {
		return false
	}
	heir, markedAt := p.in.State.Hosts[debt.Host.Name], seen.Marker.Address
	isHeir := heir.Claimed && debt.ClusterID == p.in.State.Cluster.ID && markedAt == heir.Entry.InternalAddress
	return !isHeir || markedAt == debt.Host.InternalAddress
}

// replaced reports whether the machine has answered, and is no longer the one that was removed.
func (p *planner) replaced(debt state.Debt) bool {
	seen := p.in.Seen.Hosts[facts.EndpointOf(debt.Host)]
	return seen.Access == facts.Reachable && !p.owes(seen, debt)
}

// debtIsVoid reports whether nothing is left to clean: neither the machine, nor a Node that it may have registered.
func (p *planner) debtIsVoid(debt state.Debt) bool {
	_, registered := p.nodes[debt.Host.Name]
	return p.replaced(debt) && (!p.ownsName(debt) || p.nodes != nil && !registered)
}
