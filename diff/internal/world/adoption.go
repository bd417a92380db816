package world

import (
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Halfway reports whether the host may be down for its adoption, so that it must go on or back before all else.
func (w *World) Halfway(h *Host) bool {
	switch h.Record.Takeover.Stage {
	case state.Returning:
		return true
	case state.Swapping:
		return h.Seen.Saved != "" || h.FormerMember() || w.State.Cluster.Adoption.Is(state.Undoing)
	default:
		return h.FormerMember()
	}
}

// FormerMember reports whether the host runs an old etcd that the cluster has gone on without. It can never work again
// as it is, and with others like it could form a second cluster.
func (h *Host) FormerMember() bool {
	return h.Presence == Inherited && h.Wants(spec.RoleEtcd) && h.Recorded.Entry.Has(spec.RoleEtcd) &&
		!h.HoldsRole(spec.RoleEtcd)
}

// DueHandover is what an adoption has yet to begin on the host, if anything: Adopt or GiveBack.
func (w *World) DueHandover(h *Host) Disruption {
	adoption, takeover := w.State.Cluster.Adoption, h.Record.Takeover
	switch {
	case takeover.Stage == "" || h.Wanted == nil || h.Presence == Blank || w.Halfway(h):
	case adoption.Is(state.Undoing) && !h.Record.Inherited():
		return GiveBack
	case adoption.Is(state.Adopting) && h.Record.Inherited() && (takeover.Asked || takeover.Stage == state.Swapping):
		return Adopt
	}
	return ""
}

// WentBack reports whether the host's swap has failed, and neither a person nor a commit has asked for another try.
func (h *Host) WentBack() bool {
	return h.Record.Takeover.WentBack && !h.Record.Failures[state.WorkRollout].RetryAt.IsZero()
}

// Unanswered is OutOfReach for work that may be done on an inherited host too.
func (h *Host) Unanswered() obstacle.Obstacle {
	if h.Presence == Inherited {
		return obstacle.Obstacle{}
	}
	return h.OutOfReach()
}

// Swapped lists the services that stop and start again when the host changes hands.
func (w *World) Swapped(h *Host) []component.Name {
	names := Only(component.Names(w.Spec, h.Record.Held()), component.Etcd, component.APIServer,
		component.ControllerManager, component.Scheduler, component.Kubelet, component.KubeProxy)
	if !h.Record.Node {
		return Only(names, component.Etcd)
	}
	return names
}

// failing reports whether the cluster is the better for losing the host. Only an adoption asks that.
func (w *World) failing(h *Host) bool {
	if w.State.Cluster.Adoption == nil {
		return false
	}
	member, _ := w.Member(h)
	return w.Dead(h) || h.HoldsRole(spec.RoleEtcd) && w.Etcd.Quorum.Known() && member.Down()
}
