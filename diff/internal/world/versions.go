package world

import (
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
)

// FirstVersion is the first version that is set. There must be one.
func FirstVersion(versions ...spec.Version) spec.Version {
	return versions[slices.IndexFunc(versions, func(v spec.Version) bool { return !v.IsZero() })]
}

// Oldest is the lowest version among the running holders of a role that count, or zero if there are none.
func (w *World) Oldest(role spec.Role, counts func(*Host) bool) (oldest spec.Version) {
	for _, h := range w.Plane {
		version := h.Version(role)
		if h.Record.Roles[role].Serves() && h.Presence != Blank && counts(h) &&
			(oldest.IsZero() || version.Compare(oldest) < 0) {
			oldest = version
		}
	}
	return oldest
}

// Version is what the host runs for a role. For a worker, that is its kubelet.
func (h *Host) Version(role spec.Role) spec.Version {
	switch role {
	case spec.RoleEtcd:
		return h.Versions.Etcd
	case spec.RoleControlPlane:
		return h.Versions.ControlPlane
	}
	return h.Versions.Node
}

// TargetVersion is the version that the commit wants for a role's programs, or for a worker, every Node's.
func (w *World) TargetVersion(role spec.Role) spec.Version {
	if role == spec.RoleEtcd {
		return w.Spec.Etcd.Version
	}
	return w.Spec.Kubernetes.Version
}

// Outdated reports whether a host that stays runs another version than the commit's.
func (w *World) Outdated(h *Host, role spec.Role) bool {
	stays := h.Wants(role) && h.Active(role)
	if role == spec.RoleWorker {
		stays = spec.IsNode(h.Wanted) && h.IsNode()
	}
	return stays && h.Presence != Blank && !h.Record.Inherited() && !w.TargetVersion(role).IsZero() &&
		h.Trailing(role, w.TargetVersion(role)) != w.TargetVersion(role)
}

// Trailing is a role's version on the host, or that of a controller which an upgrade has left short of the target.
func (h *Host) Trailing(role spec.Role, target spec.Version) spec.Version {
	if role == spec.RoleControlPlane && h.Version(role) == target {
		for _, name := range component.OfRole(role) {
			if version := h.Seen.Stamps[string(name)].Version; !version.IsZero() && version != target {
				return version
			}
		}
	}
	return h.Version(role)
}

// SetVersion treats a role as upgraded, for the rest of the plan.
func (h *Host) SetVersion(role spec.Role, version spec.Version) {
	switch role {
	case spec.RoleEtcd:
		h.Versions.Etcd = version
	case spec.RoleControlPlane:
		h.Versions.ControlPlane = version
	default:
		h.Versions.Node = version
	}
}
