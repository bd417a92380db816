package diff

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
)

// relayout points later steps at the servers and routes that there will be by then.
func (p *planner) relayout() {
	routes := map[netip.Prefix]netip.Addr{}
	for _, h := range p.hosts {
		if h.podCIDR.IsValid() && (h.record.Node || len(h.joins) > 0) {
			routes[h.podCIDR] = h.entry.InternalAddress
		}
	}
	p.setLayout(routes)
}

// repoint is relayout for when only the servers can have changed. A layout
// renders what all hosts share only once, so one that is still right is kept.
func (p *planner) repoint() {
	old := p.layout
	p.setLayout(old.Routes)
	if next := p.layout; next.Spec == old.Spec && slices.Equal(next.Etcd, old.Etcd) && slices.Equal(next.APIServers, old.APIServers) {
		p.layout = old
	}
}

func (p *planner) setLayout(routes map[netip.Prefix]netip.Addr) {
	next := &component.Layout{
		Spec: p.spec, ClusterID: p.state.Cluster.ID, Keys: p.in.Keys, Files: p.in.Target.Files, Secrets: p.in.Secrets,
		Etcd: p.servers(spec.RoleEtcd), APIServers: p.servers(spec.RoleControlPlane),
		Routes: routes, Restored: p.state.Cluster.Restored, AsInstalled: p.asInstalled(),
	}
	for _, h := range p.plane {
		if h.wants(spec.RoleLoadBalancer) {
			next.Balancers = append(next.Balancers, h.entry.Address)
			if h.entry.InternalAddress.IsValid() {
				next.Balancers = append(next.Balancers, h.entry.InternalAddress.String())
			}
		}
	}
	p.layout = next
}

// servers lists the holders of a role that clients are pointed at: those that
// stay, once they have all joined and one of them works, and until then all that run.
func (p *planner) servers(role spec.Role) []component.Server {
	staying, running := map[string]component.Server{}, map[string]component.Server{}
	settled, works := p.outOfScope(role).kind == "", false
	for _, h := range p.plane {
		server, joins := component.Server{Name: h.name(), Address: h.entry.InternalAddress}, slices.Contains(h.joins, role)
		if joins || h.record.Roles[role].Serves() {
			running[h.name()] = server
		}
		if h.wants(role) {
			staying[h.name()] = server
			settled = settled && (joins || h.active(role))
			works = works || joins || p.works(h, role)
		}
	}
	if !settled || !works {
		staying = running
		p.addLastResort(staying, role)
	}
	return slices.SortedFunc(maps.Values(staying), func(a, b component.Server) int { return strings.Compare(a.Name, b.Name) })
}

// addLastResort adds the holders that work although their join failed, where no other server does.
func (p *planner) addLastResort(servers map[string]component.Server, role spec.Role) {
	var working []*host
	for _, h := range p.plane {
		serves := h.record.Roles[role].Serves()
		switch {
		case slices.Contains(h.joins, role), serves && p.works(h, role):
			return
		case h.holdsRole(role) && p.works(h, role):
			working = append(working, h)
		}
	}
	for _, h := range working {
		servers[h.name()] = component.Server{Name: h.name(), Address: h.entry.InternalAddress}
	}
}

func (p *planner) works(h *host, role spec.Role) bool {
	if role == spec.RoleEtcd {
		member, _ := p.member(h)
		return member.Healthy
	}
	return p.servesAPI(h)
}

// pointedAt reports whether clients of a role are told to use the host.
func (p *planner) pointedAt(h *host, role spec.Role) bool {
	server := component.Server{Name: h.name(), Address: h.entry.InternalAddress}
	switch role {
	case spec.RoleEtcd:
		return slices.Contains(p.layout.Etcd, server)
	case spec.RoleControlPlane:
		return slices.Contains(p.layout.APIServers, server)
	}
	return false
}
