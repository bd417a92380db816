package spec

import (
	"net/netip"
	"slices"
)

// Host is one machine. Parse has merged its pool into it, and the cluster's ssh, image and sysctls.
type Host struct {
	// The host's identity and its Node's name: up to 63 letters, digits, dashes and dots.
	Name string `json:"name"`
	// Where SSH goes: a name, an alias from `~/.ssh/config`, or an IPv4 or IPv6 address.
	Address string `json:"address"`
	// The IPv4 address that the cluster uses. Learnt from the host when `address` is a name; required when it is IPv6
	// or loopback.
	// Default: the `address`
	//
	// Parse sets it where Address is an IPv4 address.
	InternalAddress netip.Addr `json:"internalAddress,omitzero"`
	// The Node's IPv6 address, in a dual-stack cluster.
	// Default: found on the host
	InternalAddressIPv6 netip.Addr `json:"internalAddressIPv6,omitzero"`
	// The host's jobs, in any mix.
	Roles []Role `json:"roles"`
	// Overrides the cluster's `ssh`, key by key.
	// Default: the cluster's
	SSH SSH `json:"ssh,omitzero"`
	// Labels to set on the Node. Keys under `keelson.dev/` are reserved.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations to set on the Node. Keys under `keelson.dev/` are reserved.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Taints to set on the Node.
	Taints []Taint `json:"taints,omitempty"`
	// Overrides the cluster's `components`, key by key.
	// Default: the cluster's
	Components Components `json:"components,omitempty"`
	// [Kernel parameters](#sysctls), which override the cluster's, key by key.
	// Default: the cluster's
	Sysctls Sysctls `json:"sysctls,omitempty"`
	// [System packages](#packages) to install, beside the cluster's.
	Packages Packages `json:"packages,omitzero"`
	// Overrides the cluster's `image`.
	// Default: the cluster's
	Image string `json:"image,omitempty"`
	// Keeps Keelson off the host, so that you can work on it.
	// Default: `false`
	Hold bool `json:"hold,omitempty"`
}

// Has reports whether the host has the role.
func (h Host) Has(role Role) bool { return slices.Contains(h.Roles, role) }

// Anonymous leaves out what differs within a pool. Every other key, also one that is added later, tells hosts apart.
func (h Host) Anonymous() Host {
	h.Name, h.Address, h.SSH = "", "", SSH{}
	h.InternalAddress, h.InternalAddressIPv6 = netip.Addr{}, netip.Addr{}
	h.Labels, h.Annotations = nil, nil
	return h
}

// Role is a job that a host does.
type Role string

// The roles.
const (
	RoleLoadBalancer Role = "loadbalancer"
	RoleEtcd         Role = "etcd"
	RoleControlPlane Role = "controlplane"
	RoleWorker       Role = "worker"
)

// Roles lists the roles in the order in which they come up.
func Roles() []Role {
	return []Role{RoleLoadBalancer, RoleEtcd, RoleControlPlane, RoleWorker}
}

// IsNode reports whether a host with these roles is a Kubernetes Node.
func IsNode(roles []Role) bool {
	return slices.ContainsFunc(roles, func(role Role) bool { return role != RoleLoadBalancer })
}

// Taint is a Node taint.
type Taint struct {
	// The key that a toleration must match.
	Key string `json:"key"`
	// The value that a toleration may match.
	Value string `json:"value,omitempty"`
	// What the taint does to pods that do not tolerate it.
	Effect TaintEffect `json:"effect"`
}

// TaintEffect is what a taint does to pods that do not tolerate it.
type TaintEffect string

// The taint effects.
const (
	NoSchedule       TaintEffect = "NoSchedule"
	PreferNoSchedule TaintEffect = "PreferNoSchedule"
	NoExecute        TaintEffect = "NoExecute"
)
