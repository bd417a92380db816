package diff

import (
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func onlyRepairs() obstacle {
	return obstacle{LeftOut, "only repairs are made until a commit can be applied"}
}

func notRequested() obstacle {
	return obstacle{LeftOut, "it is no part of this request, and follows in a full pass"}
}

// frozen reports whether the unfinished work of the accepted commit must stay unfinished: the commit that
// cannot be applied may be meant to undo it, and a request for something else has not asked for it.
func (p *planner) frozen() bool {
	if p.in.Request != "" {
		return !p.forRestore() && p.in.Request != state.RequestDestroy
	}
	completed := p.in.State.Completed
	return p.in.RepairOnly && (completed == nil || completed.Digest != p.in.Target.Digest ||
		completed.Render != component.RenderVersion)
}

// forRestore reports whether the pass is for a restore, which also joins and repairs hosts until the cluster works.
func (p *planner) forRestore() bool {
	return p.in.Request == state.RequestRestore || p.in.Request == state.RequestRecoverEtcd
}

// restoring reports whether a restore has yet to leave a cluster that works.
func (p *planner) restoring() bool {
	cluster := p.in.State.Cluster
	return cluster.Restore != nil || cluster.PruneNodes || cluster.Refresh != nil
}

// outOfScope is an obstacle to a change of these roles in a pass that is limited.
func (p *planner) outOfScope(roles ...spec.Role) obstacle {
	switch {
	case !p.frozen():
		return p.workersOnly(roles...)
	case p.in.Request != "":
		return notRequested()
	}
	return onlyRepairs()
}

// outOfScopeUnless is outOfScope for work that a request of this kind asks for.
func (p *planner) outOfScopeUnless(kind state.RequestKind, roles ...spec.Role) obstacle {
	if p.in.Request == kind {
		return p.workersOnly(roles...)
	}
	return p.outOfScope(roles...)
}

// unrequested is an obstacle to a repair that can wait, in a pass for a request.
func (p *planner) unrequested() obstacle {
	if p.in.Request != "" {
		return notRequested()
	}
	return obstacle{}
}

func (p *planner) workersOnly(roles ...spec.Role) obstacle {
	if p.in.WorkersOnly && inPlane(roles) {
		return obstacle{LeftOut, "--workers-only"}
	}
	return obstacle{}
}

// cannotChange lists what keeps components from restarting with new inputs.
func (p *planner) cannotChange(h *host, drifts []component.Drift) []obstacle {
	scope := p.outOfScope()
	if len(p.in.Keys.Rotating()) > 0 || p.state.Cluster.Rotation != nil {
		scope = p.outOfScopeUnless(state.RequestRotate)
	}
	window := p.outsideWindow(h)
	// After a restore, everything that watches the API must restart at once.
	if p.restoring() && slices.ContainsFunc(drifts, func(d component.Drift) bool { return d.Restored != "" }) {
		window = obstacle{}
	}
	return []obstacle{scope, p.rolloutStopped(h), window}
}
