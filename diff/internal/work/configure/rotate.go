package configure

import (
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// RotateKeys moves a rotation on once every host has what the present stage gave it.
func RotateKeys(b *graph.Builder) {
	reason := "every host has this stage of the rotation, so the next can begin"
	if len(b.In.Keys.Rotating()) == 0 {
		reason = "no host has the old keys any more, so the rotation can end"
		if b.State.Cluster.Rotation == nil {
			return
		}
	}
	obstacles := []obstacle.Obstacle{
		scope.OutOfScopeUnless(b.World, state.RequestRotate, spec.Roles()...),
		b.ClusterFailed(state.WorkRotate),
		scope.NodesUnknown(b.World),
		scope.OutsideWindow(b.World, nil),
	}
	if b.State.Cluster.Adoption != nil {
		obstacles = append(obstacles, obstacle.WaitingFor("the adoption is not finished"))
	}
	for _, h := range b.Hosts {
		held := slices.ContainsFunc(h.Holds, func(o obstacle.Obstacle) bool { return o != obstacle.NotRequested() })
		if h.Record.Claimed && (h.Presence != world.Ours || held) {
			obstacles = append(obstacles, obstacle.WaitingFor("%s does not have the new keys yet", h.Name()))
		}
	}
	if !b.Blocked(nil, "rotate keys", obstacles...) && len(b.Plan.Steps) == 0 {
		b.Emit(nil, &step.Step{Op: &op.Rotate{}, Reason: reason, Work: state.WorkRotate})
	}
}
