package diff

import (
	"slices"

	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// rotateKeys moves a rotation on once every host has what the present stage gave it.
func (p *planner) rotateKeys() {
	reason := "every host has this stage of the rotation, so the next can begin"
	if len(p.in.Keys.Rotating()) == 0 {
		if reason = "no host has the old keys any more, so the rotation can end"; p.state.Cluster.Rotation == nil {
			return
		}
	}
	obstacles := []obstacle{p.outOfScopeUnless(state.RequestRotate, spec.Roles()...), p.clusterFailed(state.WorkRotate), p.nodesUnknown(), p.outsideWindow(nil)}
	for _, h := range p.hosts {
		held := slices.ContainsFunc(h.holds, func(o obstacle) bool { return o != notRequested() })
		if h.record.Claimed && (h.presence != ours || held) {
			obstacles = append(obstacles, waiting("%s does not have the new keys yet", h.name()))
		}
	}
	if !p.blocked(nil, "rotate keys", obstacles...) && len(p.plan.Steps) == 0 {
		p.emit(nil, &step.Step{Op: &op.Rotate{}, Reason: reason, Work: state.WorkRotate})
	}
}
