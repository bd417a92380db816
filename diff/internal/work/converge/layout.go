package converge

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
)

// Relayout points later steps at the servers and routes that there will be by then.
func Relayout(b *graph.Builder) {
	routes := map[netip.Prefix]netip.Addr{}
	for _, h := range b.Hosts {
		if h.PodCIDR.IsValid() && (h.Record.Node || len(h.Joins) > 0) {
			routes[h.PodCIDR] = h.Entry.InternalAddress
			part, via := b.Spec.Network.NodeRanges(h.PodCIDR).IPv6, h.Entry.InternalAddressIPv6
			if part.IsValid() && via.IsValid() {
				routes[part] = via
			}
		}
	}
	setLayout(b, routes)
}

// Repoint is Relayout for when the routes are the same. A layout
// renders what all hosts share only once, so one that is still right is kept.
func Repoint(b *graph.Builder) {
	old := b.Layout
	setLayout(b, old.Routes)
	next := b.Layout
	if next.Spec == old.Spec && next.OldAllocator == old.OldAllocator && next.Transport == old.Transport &&
		slices.Equal(next.Etcd, old.Etcd) && slices.Equal(next.APIServers, old.APIServers) &&
		slices.Equal(next.OnOwnMember, old.OnOwnMember) {
		b.Layout = old
	}
}

func setLayout(b *graph.Builder, routes map[netip.Prefix]netip.Addr) {
	next := &component.Layout{
		Spec: b.Spec, ClusterID: b.State.Cluster.ID, Keys: b.In.Keys, Files: b.In.Target.Files, Secrets: b.In.Secrets,
		Etcd: servers(b, spec.RoleEtcd), APIServers: servers(b, spec.RoleControlPlane),
		Routes: routes, Restored: b.State.Cluster.Restored, AsInstalled: scope.AsInstalled(b.World),
		Transport: b.State.Cluster.Network.Transport,
	}
	next.OnOwnMember = onOwnMember(b, next.Etcd, next.APIServers)
	if adoption := b.State.Cluster.Adoption; adoption != nil {
		next.Adopting, next.UnverifiedKubelets = adoption.Installer, adoption.UnverifiedKubelets
	}
	if move := b.PluginMove; move != nil {
		next.PluginMove, next.Chained = true, move.Chained
	}
	for _, h := range b.Plane {
		if running := h.Record.Versions.ControlPlane; h.HoldsRole(spec.RoleControlPlane) && !running.IsZero() {
			next.OldAllocator = next.OldAllocator || running.Minor < 33
		}
		if h.Wants(spec.RoleLoadBalancer) {
			next.Balancers = append(next.Balancers, h.Entry.Address)
			if h.Entry.InternalAddress.IsValid() {
				next.Balancers = append(next.Balancers, h.Entry.InternalAddress.String())
			}
		}
	}
	b.Layout = next
}

// servers lists the holders of a role that clients are pointed at: those that
// stay, once they have all joined and one of them works, and until then all that run.
func servers(b *graph.Builder, role spec.Role) []component.Server {
	staying, running := map[string]component.Server{}, map[string]component.Server{}
	settled, works := scope.OutOfScope(b.World, role).Kind == "", false
	for _, h := range b.Plane {
		server := component.Server{Name: h.Name(), Address: h.Entry.InternalAddress}
		joins := slices.Contains(h.Joins, role)
		if joins || h.Record.Roles[role].Serves() {
			running[h.Name()] = server
		}
		if h.Wants(role) {
			staying[h.Name()] = server
			settled = settled && (joins || h.Active(role))
			works = works || joins || b.Works(h, role)
		}
	}
	if !settled || !works {
		staying = running
		addLastResort(b, staying, role)
	}
	return slices.SortedFunc(maps.Values(staying), func(a, b component.Server) int {
		return strings.Compare(a.Name, b.Name)
	})
}

// addLastResort adds the holders that work although their join failed, where no other server does.
func addLastResort(b *graph.Builder, servers map[string]component.Server, role spec.Role) {
	var working []*world.Host
	for _, h := range b.Plane {
		serves := h.Record.Roles[role].Serves()
		switch {
		case slices.Contains(h.Joins, role), serves && b.Works(h, role):
			return
		case h.HoldsRole(role) && b.Works(h, role):
			working = append(working, h)
		}
	}
	for _, h := range working {
		servers[h.Name()] = component.Server{Name: h.Name(), Address: h.Entry.InternalAddress}
	}
}
