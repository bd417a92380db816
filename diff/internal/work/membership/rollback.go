package membership

import (
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/work/converge"
	"keelson.dev/keelson/diff/internal/work/etcdcare"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// RollBackJoins takes off the roles whose join failed. Each host goes alone.
func RollBackJoins(b *graph.Builder) {
	var steps []*step.Step
	for _, h := range b.Hosts {
		roles := world.RolesWhere(func(role spec.Role) bool { return h.Record.Roles[role] == state.Aborted })
		if len(roles) == 0 || h.Wanted != nil && !b.FailedIn(h, state.WorkJoin) {
			continue
		}
		// A failed join is no doing of the newest commit, so it trips no guard.
		hazards := b.Hazards
		obstacles := []obstacle.Obstacle{
			keptAfterFailure(b, h), h.OnHold(), scope.WorkersOnly(b.World, roles...), b.Failed(h, state.WorkRemove),
		}
		if slices.Contains(roles, spec.RoleEtcd) {
			obstacles = append(obstacles, etcdcare.CanRemoveMember(b, h))
		}
		if slices.Contains(roles, spec.RoleControlPlane) {
			obstacles = append(obstacles, lastAPIServer(b, h))
		}
		if h.Record.Node {
			obstacles = append(obstacles, scope.NodesUnknown(b.World))
		}
		b.Hazards = hazards
		if b.Blocked(h, "roll back", obstacles...) {
			continue
		}
		for _, role := range world.GoingDown(roles) {
			s := takeOff(b, h, role, "its join failed, and is rolled back", false)
			if role == spec.RoleEtcd {
				b.Chain = s
			}
			steps = append(steps, s)
		}
	}
	if len(steps) > 0 {
		b.Await(steps...)
		converge.Relayout(b)
	}
}

func keptAfterFailure(b *graph.Builder, h *world.Host) obstacle.Obstacle {
	if b.In.KeepFailed && b.FailedIn(h, state.WorkJoin) {
		return obstacle.Obstacle{Kind: obstacle.Suspended, Reason: "--keep-failed leaves it for debugging"}
	}
	return obstacle.Obstacle{}
}
