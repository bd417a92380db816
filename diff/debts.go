package diff

import (
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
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
			p.deleteNode(name, "its machine registered a Node after the removal, and has been reinstalled since")
			continue
		}
		node, registered := p.nodes[name]
		// Its Node is its own only while no host has taken the name.
		ghost := registered && debt.ClusterID == p.state.Cluster.ID && !p.state.Hosts[name].Claimed && p.state.Cluster.Phase == state.Running
		// A Node that it left must go with it, unless the API itself may be waiting for this machine.
		var noAPI obstacle
		if debt.ClusterID == p.state.Cluster.ID && p.state.Cluster.Phase == state.Running &&
			(tenant == nil || !inPlane(tenant.wanted) || tenant.name() != name && p.state.Cluster.Restore == nil) {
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
		Ceph:    step.Ceph{Wiped: p.state.Hosts[entry.Name].Claimed && len(p.ceph(entry.Name).bound) > 0},
	})
	if s.Ceph.Wiped {
		p.cephChain = s
	}
	if ghost {
		delete(p.nodes, entry.Name)
	}
	if tenant != nil {
		p.vacated(tenant, s)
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
	var moved *state.Debt
	for i, debt := range p.in.State.Cluster.Owed {
		switch {
		case !p.in.Seen.Hosts[endpoint].Is(debt.ClusterID, debt.Host.Name):
		case facts.EndpointOf(debt.Host) == endpoint:
			return &p.in.State.Cluster.Owed[i]
		case moved == nil && !p.in.State.Hosts[debt.Host.Name].Claimed:
			// The marker alone cannot tell a replaced machine from another that took its name.
			moved = &p.in.State.Cluster.Owed[i]
		}
	}
	return moved
}

// replaced reports whether the machine has answered, and is no longer the one that was removed.
func (p *planner) replaced(debt state.Debt) bool {
	seen := p.in.Seen.Hosts[facts.EndpointOf(debt.Host)]
	return seen.Access == facts.Reachable && !seen.Is(debt.ClusterID, debt.Host.Name)
}

// debtIsVoid reports whether nothing is left to clean: neither the machine, nor a Node that it may have registered.
func (p *planner) debtIsVoid(debt state.Debt) bool {
	name, cluster := debt.Host.Name, p.state.Cluster
	_, wanted := p.spec.Host(name)
	_, registered := p.nodes[name]
	ownsName := debt.ClusterID == cluster.ID && cluster.Phase == state.Running && !wanted && !p.state.Hosts[name].Claimed
	return p.replaced(debt) && (!ownsName || p.nodes != nil && !registered)
}
