package diff

import (
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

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
		s := &step.Step{Action: step.Label, Work: state.WorkRepair, Machine: h.machine(roles)}
		obstacles := []obstacle{h.onHold(), p.failed(h, state.WorkRepair)}
		differences := node.Differences(component.NodeMeta(h.entry, roles))
		switch {
		case !exists:
			s.Action, s.Reason, s.Machine = step.Register, "its Node was deleted", h.machine(h.record.Held())
			obstacles = append(obstacles, h.outOfReach(), h.masked())
		case h.podCIDR.IsValid() && !node.PodCIDR.IsValid():
			s.Reason = strings.Join(append(differences, "set its pod range"), ", ")
		case len(differences) > 0:
			s.Reason = strings.Join(differences, ", ")
		default:
			continue
		}
		if !p.blocked(h, string(s.Action), obstacles...) {
			p.emit(h, s, p.chain)
		}
	}
}

// rotateKeys moves a rotation on once every host has what the present stage gave it.
func (p *planner) rotateKeys() {
	if len(p.in.Keys.Rotating()) == 0 {
		return
	}
	obstacles := []obstacle{p.outOfScope(spec.Roles()...), p.clusterFailed(state.WorkRotate), p.nodesUnknown()}
	for _, h := range p.hosts {
		if h.record.Claimed && (h.presence != ours || len(h.holds) > 0) {
			obstacles = append(obstacles, waiting("%s does not have the new keys yet", h.name()))
		}
	}
	if !p.blocked(nil, "rotate keys", obstacles...) && len(p.plan.Steps) == 0 {
		p.emit(nil, &step.Step{Action: step.Rotate, Reason: "every host has this stage of the rotation, so the next can begin", Work: state.WorkRotate})
	}
}
