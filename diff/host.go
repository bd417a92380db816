package diff

import (
	"net/netip"
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// presence is what stands at a host's address.
type presence int

const (
	// away is a machine that cannot be reached or entered.
	away presence = iota
	blank
	ours
	// occupied is a machine that carries another name of ours, or a clean-up that is owed.
	occupied
	foreign
)

// host is one host's entry, record and facts, side by side.
type host struct {
	entry spec.Host
	// wanted is nil for a host that the commit removes.
	wanted   []spec.Role
	record   state.Host
	presence presence
	// problem says why the host is away or foreign, or cannot join.
	problem string
	// seen is carried forward; found and recorded stay as they were.
	seen, found facts.Host
	recorded    state.Host
	cloned      bool

	podCIDR  netip.Prefix
	versions state.Versions
	image    string

	// predecessor must be gone before this host joins, because they share a name or a machine.
	predecessor, successor *host
	// joins are the roles that the plan is putting on the host.
	joins []spec.Role
	// last is its latest step.
	last                                 *step.Step
	drained, leaveAnnounced, preflighted bool
	holds                                []obstacle
}

func inPlane(roles []spec.Role) bool {
	return slices.ContainsFunc(roles, func(role spec.Role) bool { return role != spec.RoleWorker })
}

func (h *host) name() string                  { return h.entry.Name }
func (h *host) wants(role spec.Role) bool     { return slices.Contains(h.wanted, role) }
func (h *host) holdsRole(role spec.Role) bool { return h.record.Roles[role] != "" }
func (h *host) active(role spec.Role) bool    { return h.record.Roles[role] == state.Active }

// rolesWhere lists roles in the order in which they come up.
func rolesWhere(keep func(spec.Role) bool) []spec.Role {
	return slices.DeleteFunc(spec.Roles(), func(role spec.Role) bool { return !keep(role) })
}

func (h *host) activeRoles() []spec.Role { return rolesWhere(h.active) }

func (h *host) unwanted() []spec.Role {
	return rolesWhere(func(role spec.Role) bool { return h.holdsRole(role) && !h.wants(role) })
}

// allRoles are those that it holds or wants.
func (h *host) allRoles() []spec.Role {
	return rolesWhere(func(role spec.Role) bool { return h.holdsRole(role) || h.wants(role) })
}

// isNode reports whether the host has joined as a Node.
func (h *host) isNode() bool {
	return h.active(spec.RoleWorker) || h.active(spec.RoleControlPlane) || h.active(spec.RoleEtcd)
}

func (h *host) machine(roles []spec.Role) component.Machine {
	machine := component.Machine{Entry: h.entry, Roles: roles, Image: h.image, System: h.seen.System}
	if slices.Contains(roles, spec.RoleEtcd) {
		machine.EtcdVersion = h.versions.Etcd
	}
	if slices.Contains(roles, spec.RoleControlPlane) {
		machine.ControlPlaneVersion = h.versions.ControlPlane
	}
	if spec.IsNode(roles) || h.record.Node {
		machine.AgentVersion, machine.PodCIDR = h.versions.Node, h.podCIDR
	}
	return machine
}

// editable gives the facts for carrying forward, without changing the observation.
func (h *host) editable() *facts.Host {
	if !h.cloned {
		h.seen, h.cloned = h.seen.Clone(), true
	}
	return &h.seen
}

func (h *host) forget(names ...component.Name) {
	for _, name := range names {
		component.Forget(h.editable(), name)
	}
}

func (h *host) installed(name component.Name) bool {
	_, stamped := h.seen.Stamps[string(name)]
	return stamped
}

// down reports whether a component is stopped or fails its health check.
func (h *host) down(name component.Name) bool {
	return name.Unit() != "" && (!h.seen.Units[name.Unit()].Running || h.seen.Unhealthy[string(name)] != "")
}

// member finds the host in etcd, as it will be by now.
func (p *planner) member(h *host) (facts.Member, bool) {
	if h.predecessor != nil && h.predecessor.record.Claimed {
		return facts.Member{}, false
	}
	return p.etcd.Member(h.name(), h.entry.InternalAddress)
}

// dead reports whether SSH, the Node's lease and etcd all say that the host is gone. One that is unknown says nothing.
func (p *planner) dead(h *host) bool {
	member, _ := p.member(h)
	if h.presence != away {
		return h.presence != ours && !member.Healthy
	}
	node, exists := p.nodes[h.name()]
	leaseEnded := node.Silent || !exists && (p.nodes != nil || !h.record.Node)
	memberGone := member.Down() && (p.etcd.Quorum.Known() || !h.holdsRole(spec.RoleEtcd))
	return leaseEnded && memberGone
}

// servesAPI reports whether the host's API server works, as far as can be told.
func (p *planner) servesAPI(h *host) bool {
	if h.presence == ours {
		return !h.down(component.APIServer) && h.seen.Unchecked == ""
	}
	return h.presence == away && p.nodes[h.name()].Ready
}
