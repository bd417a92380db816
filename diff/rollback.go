package diff

import (
	"slices"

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
