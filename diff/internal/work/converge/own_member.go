package converge

import (
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// onOwnMember names the hosts whose API servers use only their own member, so that no change of the others restarts
// them. That takes several members, and another API server to stand in.
func onOwnMember(b *graph.Builder, members, apiServers []component.Server) (names []string) {
	if len(members) < 2 || len(apiServers) < 2 && !apiServerDue(b) {
		return nil
	}
	for _, member := range members {
		if !cannotWaitForMember(b, member.Name) {
			names = append(names, member.Name)
		}
	}
	return names
}

// apiServerDue keeps a host that has failed to join again from costing the only other API server a restart.
func apiServerDue(b *graph.Builder) bool {
	const role = spec.RoleControlPlane
	completed := b.State.Completed
	return completed != nil && slices.ContainsFunc(b.Plane, func(h *world.Host) bool {
		missing := h.Wants(role) && !h.Record.Roles[role].Serves() && !slices.Contains(h.Joins, role)
		return missing && slices.Contains(completed.Roles[h.Name()], role)
	})
}

// cannotWaitForMember reports whether the host's member cannot serve, while etcd has quorum and no API server works.
func cannotWaitForMember(b *graph.Builder, name string) bool {
	serves := func(h *world.Host) bool { return h.HoldsRole(spec.RoleControlPlane) && b.ServesAPI(h) }
	if b.State.Cluster.Phase != state.Running || !b.Etcd.HasQuorum() || slices.ContainsFunc(b.Plane, serves) {
		return false
	}
	return slices.ContainsFunc(b.Plane, func(h *world.Host) bool {
		return h.Name() == name && b.MemberDown(h).Kind != "" && !slices.Contains(h.Joins, spec.RoleEtcd)
	})
}
