package diff

import (
	"slices"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// revenants lists Keelson's Nodes that a restore has brought back without their hosts.
func (p *planner) revenants() (names []string) {
	if !p.in.State.Cluster.PruneNodes {
		return nil
	}
	for name, node := range p.nodes {
		if _, wanted := p.spec.Host(name); !wanted && !p.in.State.Hosts[name].Claimed && len(node.Managed.Labels) > 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (p *planner) pruneNodes() {
	for _, name := range p.revenants() {
		p.deleteNode(name, "the restore has brought back its Node, and it is no longer a host", p.chain)
	}
}

// deleteNode deletes a Node that has no host, if it is there.
func (p *planner) deleteNode(name, reason string, needs ...*step.Step) *step.Step {
	if _, registered := p.nodes[name]; !registered || p.blocked(nil, "delete the Node "+name, p.clusterFailed(state.WorkRepair)) {
		return nil
	}
	delete(p.nodes, name)
	return p.emit(nil, &step.Step{
		Op:     &op.DeleteNode{},
		Target: op.Target{Host: name, Absent: true},
		Work:   state.WorkRepair,
		Reason: reason,
	}, needs...)
}

// labelNodes brings back deleted Nodes, and gives each what its entry says.
func (p *planner) labelNodes() {
	if p.nodes == nil {
		return
	}
	for _, h := range p.hosts {
		if !spec.IsNode(h.wanted) || !h.isNode() || h.presence == blank || len(p.lacks(h)) > 0 {
			continue
		}
		roles := h.activeRoles()
		node, exists := p.nodes[h.name()]
		s := &step.Step{
			Op:     &op.Label{},
			Target: op.Target{Machine: h.machine(roles)},
			Work:   state.WorkRepair,
		}
		obstacles := []obstacle{h.onHold(), p.failed(h, state.WorkRepair)}
		differences := node.Differences(component.NodeMeta(h.entry, roles))
		switch {
		case !exists:
			s.Op, s.Reason, s.Machine = &op.Register{}, "its Node was deleted", h.machine(h.record.Held())
			obstacles = append(obstacles, h.outOfReach(), h.masked())
		case h.podCIDR.IsValid() && !node.PodCIDR.IsValid():
			s.Reason = strings.Join(append(differences, "set its pod range"), ", ")
		case len(differences) > 0:
			s.Reason = strings.Join(differences, ", ")
		default:
			continue
		}
		if !p.blocked(h, string(s.Action()), obstacles...) {
			p.emit(h, s, p.chain)
		}
	}
}
