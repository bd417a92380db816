package spec

import (
	"net/netip"
	"slices"
)

// Host is one machine. Parse has merged the cluster's ssh and image into it.
type Host struct {
	// Name is the host's identity and its Node's name.
	Name string `json:"name"`
	// Address is where SSH goes: a name or an IP address.
	Address string `json:"address"`
	// InternalAddress is the IPv4 address that the cluster uses. Parse sets it
	// from Address where that is one; for a name it is learnt from the host.
	InternalAddress netip.Addr        `json:"internalAddress,omitzero"`
	Roles           []Role            `json:"roles"`
	SSH             SSH               `json:"ssh,omitzero"`
	Labels          map[string]string `json:"labels,omitempty"`
	Annotations     map[string]string `json:"annotations,omitempty"`
	Taints          []Taint           `json:"taints,omitempty"`
	// Components are laid over the cluster's.
	Components Components `json:"components,omitempty"`
	Image      string     `json:"image,omitempty"`
	// Hold keeps Keelson off the host, so that people can work on it.
	Hold bool `json:"hold,omitempty"`
}

// Has reports whether the host has the role.
func (h Host) Has(role Role) bool { return slices.Contains(h.Roles, role) }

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
	Key    string      `json:"key"`
	Value  string      `json:"value,omitempty"`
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
