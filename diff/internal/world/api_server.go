package world

import (
	"slices"

	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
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

// HasWorkingAPI is ServesAPI for a host that has also finished joining the control plane.
func (w *World) HasWorkingAPI(h *Host) bool { return h.Active(spec.RoleControlPlane) && w.ServesAPI(h) }

// APIUsesOwnMember reports whether the host has an API server that is down while the host's etcd member is.
func (w *World) APIUsesOwnMember(h *Host) bool {
	return h.Active(spec.RoleControlPlane) && slices.Contains(w.Layout.OnOwnMember, h.Name())
}

// APIServerFate decides what work with these effects does to the host's API server through its etcd member.
func (w *World) APIServerFate(h *Host, effects op.Effects) op.APIServerFate {
	switch {
	case !w.APIUsesOwnMember(h):
	// The work on a host that is away is held, and this is what it will do.
	case effects.StartsMember && (h.Presence == Away || w.apiFollowsMember(h)):
		return op.APIServerStops
	case effects.RemovesMember && w.Works(h, spec.RoleEtcd) && w.apiFollowsMember(h):
		return op.APIServerStops
	case effects.StopsMember:
		return op.APIServerWaits
	}
	return ""
}

// apiFollowsMember reports whether the host's API server is better stopped and started around its etcd member's start.
// Clients then go to another and do not wait, and one that has long missed its member need not notice its return,
// which can take two minutes. One that could not start again, or not find the member at its new address, is left to
// wait. One that works without the member still has the whole list from before, and is left alone.
func (w *World) apiFollowsMember(h *Host) bool {
	unit := h.Seen.Units[component.APIServer.Unit()]
	canStart := !unit.Masked && w.Etcd.HasQuorum() && quorum.Writable(w.Etcd) == nil && !h.EtcdAddressChanges()
	needsMember := w.Works(h, spec.RoleEtcd) || h.Down(component.APIServer)
	return h.Presence == Ours && unit.Running && canStart && needsMember
}

// LastAPIThroughMember is an obstacle to stopping a member without which no API server would work.
// It does not hold up the work that gets a full etcd to take writes again.
func (w *World) LastAPIThroughMember(h *Host) obstacle.Obstacle {
	if h.Presence == Ours && w.APIUsesOwnMember(h) && w.Works(h, spec.RoleEtcd) && quorum.Writable(w.Etcd) == nil {
		return w.OnlyAPIServer(h)
	}
	return obstacle.Obstacle{}
}

// OwnMemberDown is an obstacle to starting an API server whose only etcd member does not work.
func (w *World) OwnMemberDown(h *Host) obstacle.Obstacle {
	if !slices.Contains(w.Layout.OnOwnMember, h.Name()) {
		return obstacle.Obstacle{}
	}
	return w.MemberDown(h)
}

// MemberDown is the same for an API server that the layout does not have yet. A learner serves no API server.
func (w *World) MemberDown(h *Host) obstacle.Obstacle {
	if member, _ := w.Member(h); member.Down() || member.Learner {
		return obstacle.WaitingFor("the API server needs this host's etcd member, which is not healthy")
	}
	return obstacle.Obstacle{}
}

// OnlyAPIServer is an obstacle when the host has the only one of several API servers that works, or may.
func (w *World) OnlyAPIServer(h *Host) obstacle.Obstacle {
	others := slices.DeleteFunc(slices.Clone(w.Plane), func(other *Host) bool {
		return other == h || !other.Wants(spec.RoleControlPlane)
	})
	unchecked := h.Active(spec.RoleControlPlane) && h.Seen.Unchecked != "" && !h.Down(component.APIServer)
	if (w.HasWorkingAPI(h) || unchecked) && len(others) > 0 && !slices.ContainsFunc(others, w.HasWorkingAPI) {
		return obstacle.WaitingFor("no other API server works")
	}
	return obstacle.Obstacle{}
}
