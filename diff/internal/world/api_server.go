package world

import (
	"slices"

	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/spec"
)

// ServesAPI reports whether the host's API server works, as far as can be told.
func (w *World) ServesAPI(h *Host) bool {
	if h.Presence == Inherited {
		return h.Seen.Unhealthy[string(component.APIServer)] == "" && h.Seen.Unchecked == ""
	}
	if h.Presence == Ours {
		return !h.Down(component.APIServer) && h.Seen.Unchecked == ""
	}
	return h.Presence == Away && w.Nodes[h.Name()].Ready
}

// APIFollowsMember reports whether the host's API server is stopped and started around its etcd member's start.
// Clients then go to another and do not wait, and one that has long missed its member need not notice its return,
// which can take two minutes. One that could not start again is left to wait.
func (w *World) APIFollowsMember(h *Host) bool {
	unit := h.Seen.Units[component.APIServer.Unit()]
	return h.Presence == Ours && h.Active(spec.RoleControlPlane) && w.Layout.UsesOwnMember(h.Name()) &&
		unit.Running && !unit.Masked && w.Etcd.HasQuorum() && quorum.Writable(w.Etcd) == nil
}

// OwnMemberDown is an obstacle to starting an API server whose only etcd member does not work.
func (w *World) OwnMemberDown(h *Host) obstacle.Obstacle {
	if w.Layout.UsesOwnMember(h.Name()) && !w.Works(h, spec.RoleEtcd) {
		return MemberDown()
	}
	return obstacle.Obstacle{}
}

// MemberDown is that obstacle.
func MemberDown() obstacle.Obstacle {
	return obstacle.WaitingFor("the API server needs this host's etcd member, which is not healthy")
}

// OnlyAPIServer is an obstacle when the host has the only one of several API servers that works.
func (w *World) OnlyAPIServer(h *Host) obstacle.Obstacle {
	others := slices.DeleteFunc(slices.Clone(w.Plane), func(other *Host) bool {
		return other == h || !other.Wants(spec.RoleControlPlane)
	})
	works := func(other *Host) bool { return other.Active(spec.RoleControlPlane) && w.ServesAPI(other) }
	if works(h) && len(others) > 0 && !slices.ContainsFunc(others, works) {
		return obstacle.WaitingFor("no other API server works")
	}
	return obstacle.Obstacle{}
}
