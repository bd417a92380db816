package world

import (
	"net/netip"
	"slices"

	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// presence is what stands at a host's address.
type presence int

const (
	// Away is a machine that cannot be reached or entered.
	Away presence = iota
	// Blank is a machine without a marker.
	Blank
	// Ours carries this host's marker.
	Ours
	// Occupied is a machine that carries another name of ours, or a pending cleanup.
	Occupied
	// Foreign carries another cluster's marker.
	Foreign
	// Inherited runs another installer's components for this cluster, or is on its way from or to those.
	Inherited
)

// Host is one host's entry, record and facts, side by side.
type Host struct {
	Entry spec.Host
	// Wanted is nil for a host that the commit removes.
	Wanted   []spec.Role
	Record   state.Host
	Presence presence
	// Problem says why the host is away or foreign, or cannot join.
	Problem string
	// noIPv6 says why the machine cannot be a Node of a dual-stack cluster.
	noIPv6 string
	// Seen is carried forward; Found and Recorded stay as they were.
	Seen, Found facts.Host
	Recorded    state.Host
	cloned      bool
	// FoundInherited is set where that was its presence. FoundFailing is set where it, or its etcd member, was down.
	FoundInherited, FoundFailing bool

	PodCIDR  netip.Prefix
	Versions state.Versions
	Image    string

	// RuntimeChanges is set when containerd must restart with new settings.
	RuntimeChanges bool
	// Shrinks is set when the kubelet must restart with too little room for the pods that it has.
	Shrinks bool
	// KeptTaints is not nil while the entry has a taint that would evict pods, and stands in for the entry's until the
	// drain.
	KeptTaints []spec.Taint

	// Predecessor must be gone before this host joins, because they share a name or a machine.
	Predecessor, Successor *Host
	// Joins are the roles that the plan is putting on the host.
	Joins []spec.Role
	// Last is its latest step.
	Last                                 *step.Step
	Drained, LeaveAnnounced, Preflighted bool
	Holds                                []obstacle.Obstacle
}

// Name is also the name of the host's Node, and that by which its etcd member is observed.
func (h *Host) Name() string { return h.Entry.Name }

// Wants reports whether the commit gives the host the role.
func (h *Host) Wants(role spec.Role) bool { return slices.Contains(h.Wanted, role) }

// HoldsRole reports whether the state has the role, in any status.
func (h *Host) HoldsRole(role spec.Role) bool { return h.Record.Roles[role] != "" }

// Active reports whether the role has joined and been verified.
func (h *Host) Active(role spec.Role) bool { return h.Record.Roles[role] == state.Active }

// ActiveRoles lists the roles that have joined and been verified.
func (h *Host) ActiveRoles() []spec.Role { return RolesWhere(h.Active) }

// Unwanted lists the roles that the state has and the commit lacks.
func (h *Host) Unwanted() []spec.Role {
	return RolesWhere(func(role spec.Role) bool { return h.HoldsRole(role) && !h.Wants(role) })
}

// AllRoles are those that it holds or wants.
func (h *Host) AllRoles() []spec.Role {
	return RolesWhere(func(role spec.Role) bool { return h.HoldsRole(role) || h.Wants(role) })
}

// IsNode reports whether the host has joined as a Node.
func (h *Host) IsNode() bool {
	return h.Active(spec.RoleWorker) || h.Active(spec.RoleControlPlane) || h.Active(spec.RoleEtcd)
}

// Machine is the host as its components are rendered when it has these roles.
func (h *Host) Machine(roles []spec.Role) component.Machine {
	machine := component.Machine{
		Entry: h.Entry, Roles: roles, Image: h.Image, System: h.Seen.System, KeptTaints: h.KeptTaints,
	}
	machine.OffRoutes = h.OffRoutes()
	if slices.Contains(roles, spec.RoleEtcd) {
		machine.EtcdVersion, machine.Member = h.Versions.Etcd, h.Record.Member
	}
	if slices.Contains(roles, spec.RoleControlPlane) {
		machine.ControlPlaneVersion = h.Versions.ControlPlane
	}
	if spec.IsNode(roles) || h.Record.Node {
		machine.AgentVersion, machine.PodCIDR = h.Versions.Node, h.PodCIDR
	}
	return machine
}

// Editable gives the facts for carrying forward, without changing the observation.
func (h *Host) Editable() *facts.Host {
	if !h.cloned {
		h.Seen, h.cloned = h.Seen.Clone(), true
	}
	return &h.Seen
}

// Forget treats components as removed, for the rest of the plan.
func (h *Host) Forget(names ...component.Name) {
	for _, name := range names {
		component.Forget(h.Editable(), name)
	}
}

// Installed reports whether the host carries the component's stamp.
func (h *Host) Installed(name component.Name) bool {
	_, stamped := h.Seen.Stamps[string(name)]
	return stamped
}

// Down reports whether a component is stopped or fails its health check.
func (h *Host) Down(name component.Name) bool {
	return name.Unit() != "" && (!h.Seen.Units[name.Unit()].Running || h.Seen.Unhealthy[string(name)] != "")
}

// AwaitsFirstSysctls reports whether the component is the unit that a load balancer gets for its sysctls, and has yet
// to run there. That is a change to roll out, and no repair.
func (h *Host) AwaitsFirstSysctls(name component.Name) bool {
	return name == component.System && !h.IsNode() && h.Seen.Stamps[string(name)].Digest == ""
}

// ShedsPods reports whether the commit takes the host's pods from it for good.
func (h *Host) ShedsPods() bool {
	return h.Record.Node && (!spec.IsNode(h.Wanted) || h.HoldsRole(spec.RoleWorker) && !h.Wants(spec.RoleWorker))
}

// JoinImage is the image that a host counts as having: a machine that was claimed before keeps its own.
func (h *Host) JoinImage() string {
	if h.Presence == Ours {
		return h.Image
	}
	return h.Entry.Image
}

// LostEtcdData reports whether an initial member has started and then lost its data. Only a new creation fixes that.
func (h *Host) LostEtcdData() bool {
	return h.Record.Roles[spec.RoleEtcd].Serves() && h.Presence != Away && !h.Seen.EtcdData
}

// WayOut lists the removals that clear a host. One without a role still needs cleaning.
func (h *Host) WayOut() []spec.Role {
	if roles := h.Record.Held(); len(roles) > 0 {
		return GoingDown(roles)
	}
	return []spec.Role{""}
}

// InstalledOf keeps the components that are installed.
func (h *Host) InstalledOf(names ...component.Name) []component.Name {
	return slices.DeleteFunc(slices.Clone(names), func(name component.Name) bool { return !h.Installed(name) })
}
