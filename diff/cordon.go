package diff

import (
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// drainable reports whether the host has a Node that is not dead. With SSH alone gone, it is still drained.
func (p *planner) drainable(h *host) bool {
	_, exists := p.nodes[h.name()]
	return exists && h.record.Node && !h.drained && !p.dead(h)
}

func (p *planner) drain(h *host, how *op.Drain, reason string, work state.Work) *step.Step {
	if !p.drainable(h) {
		return nil
	}
	node := p.nodes[h.name()]
	node.OurCordon, h.drained = node.OurCordon || !node.Cordoned, true
	p.nodes[h.name()] = node
	return p.emit(h, &step.Step{Op: how, Reason: reason, Work: work}, p.chain)
}

// release verifies a host, and lets pods back onto it.
func (p *planner) release(h *host, work state.Work) {
	s := &step.Step{
		Op:     &op.Uncordon{Components: p.components(h)},
		Reason: "check its services, and lift Keelson's cordon",
		Work:   work,
	}
	if node, exists := p.nodes[h.name()]; exists {
		node.OurCordon, node.Ready = false, true
		p.nodes[h.name()] = node
	}
	h.drained = false
	p.emit(h, s)
}

// releaseIdle lifts the cordons that an earlier pass left, where their work is done or has been given up.
func (p *planner) releaseIdle() {
	for _, h := range p.hosts {
		node := p.nodes[h.name()]
		if !node.OurCordon {
			continue
		}
		if p.emptying(h) || p.rolling(h) || !h.isNode() || len(p.lacks(h)) > 0 || h.predecessor != nil {
			continue
		}
		var notReady obstacle
		if !node.Joined(p.spec.Network.Plugin) {
			notReady = waiting("its Node is not Ready")
		}
		if !p.blocked(h, "uncordon", h.onHold(), h.outOfReach(), h.masked(), notReady, p.failed(h, state.WorkRepair)) {
			p.release(h, state.WorkRepair)
			p.await(h.last)
		}
	}
}

// emptying reports whether a removal has a use for the cordon. A worker that stays one loses other roles undrained.
func (p *planner) emptying(h *host) bool {
	staysWorker := h.active(spec.RoleWorker) && h.wants(spec.RoleWorker)
	return len(h.unwanted()) > 0 && !staysWorker && !p.failedIn(h, state.WorkRemove) && p.outOfScope(h.unwanted()...).kind == ""
}

// rolling reports whether a drained host's work can go on. Work on other hosts that it has to wait for may itself
// wait for the cordon, which keeps OSDs down and counts towards rollout.maxUnavailable.
func (p *planner) rolling(h *host) bool {
	acts := p.acts(h)
	lastAPI := takesDown(acts) && !p.midReimage(h) && p.canStopAPI(h).kind != ""
	return len(acts) > 0 && p.stopped == "" && p.disruptionScope(h) != onlyRepairs() && p.storageBusy(h).kind == "" && !lastAPI
}
