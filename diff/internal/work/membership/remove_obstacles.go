package membership

import (
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/work/etcdcare"
	"keelson.dev/keelson/diff/internal/work/kubenode"
	"keelson.dev/keelson/diff/internal/work/storage"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// unverifiedRoles names, for each role, a host that counts and has yet to join with it.
func unverifiedRoles(b *graph.Builder, counts func(*world.Host) bool) map[spec.Role]string {
	unverified := map[spec.Role]string{}
	for _, h := range b.Hosts {
		for _, role := range h.Wanted {
			if !h.Active(role) && unverified[role] == "" && counts(h) {
				unverified[role] = h.Name()
			}
		}
	}
	return unverified
}

// cannotLeave lists what stands in the way of any removal of these roles.
func cannotLeave(b *graph.Builder, h *world.Host, roles []spec.Role) []obstacle.Obstacle {
	limit := scope.OutOfScope(b.World, roles...)
	obstacles := []obstacle.Obstacle{h.OnHold(), limit, b.Failed(h, state.WorkRemove)}
	if h.Record.Node {
		obstacles = append(obstacles, scope.NodesUnknown(b.World))
	}
	if h.ShedsPods() {
		obstacles = append(obstacles, kubenode.CannotEvict(b, h, limit), storage.Unknown(b, h),
			storage.Busy(b, h))
	}
	obstacles = append(obstacles, storage.BetweenRoles(b, h), busy(b, h))
	if slices.Contains(roles, spec.RoleEtcd) && limit.Kind == "" {
		obstacles = append(obstacles, etcdcare.CanRemoveMember(b, h), b.ClusterFailed(state.WorkSnapshot))
	}
	if slices.Contains(roles, spec.RoleControlPlane) && limit.Kind == "" {
		obstacles = append(obstacles, lastAPIServer(b, h))
	}
	return append(obstacles, scope.OutsideWindow(b.World, h))
}

// busy is an obstacle on a host that answers, and only counts as out of reach while an earlier pass's script
// runs there. To remove it as a dead one would skip its hooks.
func busy(b *graph.Builder, h *world.Host) obstacle.Obstacle {
	if h.Presence == world.Away && b.In.Seen.Hosts[facts.EndpointOf(h.Entry)].Busy {
		return obstacle.WaitingFor("%s", h.Problem)
	}
	return obstacle.Obstacle{}
}

// stillNeeded keeps a host whole until what replaces it has joined, and all others point there.
func stillNeeded(
	b *graph.Builder, h *world.Host, roles []spec.Role, unverified map[spec.Role]string,
) (obstacles []obstacle.Obstacle) {
	for _, role := range roles {
		switch {
		case !h.Record.Roles[role].Serves():
		case unverified[role] != "":
			obstacles = append(obstacles, obstacle.WaitingFor("%s has not joined as %s yet", unverified[role], role))
		case b.PointedAt(h, role):
			obstacles = append(obstacles, obstacle.WaitingFor("no %s host that stays is healthy", role))
		case b.Behind[role] != "" && !b.Dead(h):
			obstacles = append(obstacles,
				obstacle.WaitingFor("%s is not yet pointed at the %s hosts that stay", b.Behind[role], role))
		case role == spec.RoleEtcd && h.Presence == world.Away && !b.Dead(h) && h.Active(spec.RoleControlPlane) &&
			h.Wants(spec.RoleControlPlane):
			// Even the only one may still use this member alone, from when there were several.
			obstacles = append(obstacles,
				obstacle.WaitingFor("its API server has to be pointed at the other members first: %s", h.Problem))
		}
	}
	return obstacles
}

// lastThatWorks keeps a living worker while pods fail on one that has joined, and that may be meant to replace it.
func lastThatWorks(b *graph.Builder, h *world.Host) obstacle.Obstacle {
	if _, failed := b.State.Cluster.Failures[state.WorkProof]; !failed || !h.ShedsPods() || b.Dead(h) ||
		!h.Active(spec.RoleWorker) || h.Record.Unproven != "" {
		return obstacle.Obstacle{}
	}
	for _, other := range b.Hosts {
		if other.Wants(spec.RoleWorker) && b.State.Hosts[other.Name()].Unproven == state.UnprovenJoin {
			return obstacle.WaitingFor("pods have yet to work on %s", other.Name())
		}
	}
	return obstacle.Obstacle{}
}

// lastAPIServer is an obstacle when no other API server that stays is working.
func lastAPIServer(b *graph.Builder, h *world.Host) obstacle.Obstacle {
	arriving := false
	for _, other := range b.Plane {
		// One that is to leave stays until h's successor has joined.
		stays := other.Wants(spec.RoleControlPlane)
		if other == h || !stays && (h.Successor == nil || !h.Successor.Wants(spec.RoleControlPlane)) {
			continue
		}
		if b.HasWorkingAPI(other) {
			return obstacle.Obstacle{}
		}
		arriving = arriving || stays && !other.Active(spec.RoleControlPlane) && other.Predecessor == nil
	}
	if !h.Record.Roles[spec.RoleControlPlane].Serves() && b.API {
		return obstacle.Obstacle{}
	}
	if !arriving && b.Nodes != nil {
		b.Hazards.API = append(b.Hazards.API, h.Name())
		return obstacle.WaitingFor(
			"no other API server that stays is working; fix one, or add a controlplane host under a new name")
	}
	return obstacle.WaitingFor("no other API server that stays is working")
}

// mayLose checks etcd again, since the removals before this one have changed its quorum.
func mayLose(b *graph.Builder, h *world.Host, role spec.Role) bool {
	return role != spec.RoleEtcd || !b.Blocked(h, "remove etcd", etcdcare.CanRemoveMember(b, h))
}
