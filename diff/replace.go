package diff

import (
	"slices"

	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// replaceMachines handles a name that moves to a blank machine, and a machine
// that takes a new name. Old and new cannot be members side by side, so the old leaves first.
func (p *planner) replaceMachines() {
	leavers := slices.DeleteFunc(slices.Clone(p.hosts), func(h *host) bool { return h.successor == nil })
	if len(leavers) == 0 {
		return
	}
	// Every Node's routes follow each batch, so a plan with all batches would grow with the square of the hosts.
	const batchesInAPlan = 8
	batches, missing := 0, p.unverifiedRoles(func(h *host) bool { return h.predecessor == nil })
	successors := make([]*host, len(leavers))
	for i, h := range leavers {
		successors[i] = h.successor
	}
	unfit := p.preflight(successors)
	p.inTurns(leavers, func(h *host) string {
		return "make way for " + h.successor.name() + " at " + h.successor.entry.Address
	}, func(h *host) []obstacle {
		if batches >= batchesInAPlan {
			return []obstacle{waiting("its turn comes later in the same pass")}
		}
		return p.cannotMakeWay(h, missing, unfit[h.successor])
	}, func(batch []*host) {
		batches++
		p.replaceBatch(batch)
	})
}

func (p *planner) cannotMakeWay(h *host, missing map[spec.Role]string, unfit obstacle) []obstacle {
	next := h.successor
	obstacles := []obstacle{next.onHold(), next.cannotBeClaimed(), unfit, p.outOfScope(next.wanted...), p.clusterFailed(state.WorkFetch), p.noAPIToCome(h)}
	// One replacement that failed is enough to doubt the rest.
	for _, role := range h.activeRoles() {
		if name := missing[role]; name != "" {
			obstacles = append(obstacles, waiting("%s has not joined as %s yet", name, role))
		}
	}
	if obstructed(obstacles) {
		return obstacles
	}
	obstacles = append(obstacles, p.cannotLeave(h, h.record.Held())...)
	if h.holdsRole(spec.RoleEtcd) {
		obstacles = append(obstacles, p.cannotReimage(h)...)
	}
	return obstacles
}

// noAPIToCome is an obstacle when a Node cannot leave for want of an API, and every API server to be waits for such a leaver.
func (p *planner) noAPIToCome(h *host) obstacle {
	free := func(other *host) bool { return other.wants(spec.RoleControlPlane) && other.predecessor == nil }
	if p.nodes != nil || !h.record.Node || slices.ContainsFunc(p.plane, free) {
		return obstacle{}
	}
	return waiting("it cannot leave without an API server; bring one back, or add a controlplane host under a new name")
}

// wayOut lists the removals that clear a host. One without a role still needs cleaning.
func (h *host) wayOut() []spec.Role {
	if roles := h.record.Held(); len(roles) > 0 {
		return goingDown(roles)
	}
	return []spec.Role{""}
}

func (p *planner) replaceBatch(leavers []*host) {
	var successors []*host
	plane := false
	for _, h := range leavers {
		next, reason := h.successor, "the name now stands for another machine, which has no marker of ours"
		if next.name() != h.name() {
			reason = "its machine is now named " + next.name()
		}
		plane = plane || inPlane(h.record.Held()) || inPlane(next.wanted)
		// The old host stays until its successor's machine is clean.
		p.await(next.last)
		var last *step.Step
		for _, role := range h.wayOut() {
			last = p.takeOff(h, role, reason, true)
		}
		// Until the successor is claimed, nothing else would remember the OSDs that it takes over.
		removalOf(last).WipesOSDs = p.handsOverOSDs(h) && len(p.ceph(h.name()).bound) > 0
		p.vacated(next, last)
		successors = append(successors, next)
	}
	if plane {
		p.await(successors[0].last)
	}
	p.join(successors)
	var last []*step.Step
	for _, next := range successors {
		last = append(last, next.last)
	}
	p.await(last...)
	// The old routes carry the pods' traffic until the drain is over.
	p.joined = p.chain
	first := len(p.plan.Steps)
	p.configure()
	// Each batch gives a host the same step. Without this, it would look like a repair that does not hold.
	for _, s := range p.plan.Steps[first:] {
		if step.Is[*op.Configure](s) {
			s.Reason += " (" + successors[0].name() + " was replaced)"
		}
	}
}
