package state

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"keelson.dev/keelson/spec"
)

// Host is a machine that Keelson has claimed, or is about to.
type Host struct {
	// Entry is the host as the file last had it, with its internal address filled in.
	Entry spec.Host `json:"entry"`
	// Roles are the roles that it holds, which trail those of Entry.
	Roles    map[spec.Role]RoleStatus `json:"roles"`
	PodCIDR  netip.Prefix             `json:"podCIDR,omitzero"`
	Versions Versions                 `json:"versions"`
	// Image is the image that the host joined with.
	Image string `json:"image,omitempty"`
	// Claimed is set from just before the marker is written until it is gone again. An inherited host has it
	// too, and no marker.
	Claimed bool `json:"claimed,omitempty"`
	// Node is set while the host may have a Node.
	Node bool `json:"node,omitempty"`
	// Takeover is its part in the adoption that is under way.
	Takeover Takeover `json:"takeover,omitzero"`
	// Member is set for as long as it has an etcd member that another installer added.
	Member Member `json:"member,omitzero"`
	// PendingHooks lists the events whose hooks are still to run.
	PendingHooks []spec.Event `json:"owes,omitempty"`
	// Reboot is set while a requested reboot is due. RebootFrom is the boot ID that it ends, once it has begun.
	Reboot     bool   `json:"reboot,omitempty"`
	RebootFrom string `json:"rebootFrom,omitempty"`
	// RebootRequest is the ID of the request for the reboot.
	RebootRequest string `json:"rebootRequest,omitempty"`
	// RebootedUnasked is when Keelson last rebooted it with no request, because its system asked for that.
	RebootedUnasked time.Time `json:"rebootedUnasked,omitzero"`
	// Unproven is what has happened to its Node since pods were last shown to work there.
	Unproven Unproven `json:"unproven,omitempty"`
	// Plugin is its stage in a move to another network plugin.
	Plugin NodePlugin `json:"plugin,omitzero"`
	// Defragmented is when Keelson last defragmented its etcd member.
	Defragmented time.Time `json:"defragmented,omitzero"`
	// Rewound is set when its disk was put back to an earlier time, until its etcd member is sound again.
	Rewound  bool     `json:"rewound,omitempty"`
	Failures Failures `json:"failures,omitempty"`
}

// Held lists the roles that the host holds, whatever their status, in the order of spec.Roles.
func (h Host) Held() []spec.Role {
	return slices.DeleteFunc(spec.Roles(), func(role spec.Role) bool { return h.Roles[role] == "" })
}

// ImageDiffers reports whether an entry asks for another image than the host has. The first that it names is taken for
// that.
func (h Host) ImageDiffers(entry spec.Host) bool {
	return h.Image != "" && entry.Image != "" && entry.Image != h.Image
}

// With returns the host with a role's status set, or without the role for an empty status.
func (h Host) With(role spec.Role, status RoleStatus) Host {
	roles := make(map[spec.Role]RoleStatus, len(h.Roles)+1)
	maps.Copy(roles, h.Roles)
	roles[role] = status
	if status == "" {
		delete(roles, role)
	}
	h.Roles = roles
	return h
}

// Unproven is why a Node is due for the proof that pods work.
type Unproven string

// The reasons.
const (
	UnprovenJoin   Unproven = "join"
	UnprovenChange Unproven = "change"
)

// RoleStatus is how far a host has come with a role.
type RoleStatus string

// The statuses, in the order of a role's life.
const (
	// Founding is Joining for the hosts that a cluster is created with.
	Founding RoleStatus = "founding"
	Joining  RoleStatus = "joining"
	// Up means that the role's services have started; Active, that the join was verified.
	Up      RoleStatus = "up"
	Active  RoleStatus = "active"
	Leaving RoleStatus = "leaving"
	// Aborted means that the join failed, and is to be rolled back or tried again.
	Aborted RoleStatus = "aborted"
)

// Serves reports whether the role's services have started and are not on their way out.
func (s RoleStatus) Serves() bool { return s == Up || s == Active }

// Versions are the releases that a host runs.
type Versions struct {
	Etcd         spec.Version `json:"etcd,omitzero"`
	ControlPlane spec.Version `json:"controlPlane,omitzero"`
	Node         spec.Version `json:"node,omitzero"`
}
