package virtualip

import (
	"net/netip"
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
)

// Machine is the host with its peers: every other machine on which the cluster's keepalived may run, now or when it
// comes back. One that the holder does not send to would take the address too.
func Machine(b *graph.Builder, h *world.Host) component.Machine {
	machine := h.Machine(h.Record.Held())
	if !b.Spec.API.VirtualIP.IsValid() || !h.HoldsRole(spec.RoleControlPlane) {
		return machine
	}
	var peers []netip.Addr
	for _, other := range candidates(b) {
		peers = append(peers, other.Entry.InternalAddress)
	}
	for _, cleanup := range b.State.Cluster.Cleanups {
		if cleanup.ClusterID == b.State.Cluster.ID && cleanup.Host.Has(spec.RoleControlPlane) {
			peers = append(peers, cleanup.Host.InternalAddress)
		}
	}
	peers = slices.DeleteFunc(peers, func(peer netip.Addr) bool {
		return !peer.IsValid() || peer == h.Entry.InternalAddress
	})
	slices.SortFunc(peers, netip.Addr.Compare)
	machine.Peers = slices.Compact(peers)
	return machine
}

// candidates are the hosts that have the controlplane role, also those on their way in or out.
func candidates(b *graph.Builder) []*world.Host {
	return slices.DeleteFunc(slices.Clone(b.Plane), func(h *world.Host) bool {
		return !h.HoldsRole(spec.RoleControlPlane)
	})
}

// given reports whether a host has been told of the address that the commit wants.
func given(b *graph.Builder, h *world.Host) bool {
	return h.Presence == world.Ours && h.Seen.System.VirtualIP == b.Spec.API.VirtualIP
}

// withdrawn reports whether a removal has stopped and disabled the host's keepalived, and left its files. The others
// may have stopped sending to it since.
func withdrawn(h *world.Host) bool {
	unit := h.Seen.Units[component.VirtualIP.Unit()]
	return !unit.Running && !unit.Enabled && !unit.Masked
}

func runs(h *world.Host) bool { return h.Presence == world.Ours && !h.Down(component.VirtualIP) }

// unseen is an obstacle while a host that cannot be asked may hold the address.
func unseen(b *graph.Builder) obstacle.Obstacle {
	for _, h := range candidates(b) {
		if h.Presence == world.Away && h.Record.Roles[spec.RoleControlPlane].Serves() && !b.Dead(h) {
			return obstacle.WaitingFor("%s may hold the floating address, and cannot be reached", h.Name())
		}
	}
	return obstacle.Obstacle{}
}

// LastHolder is an obstacle to taking the control plane from a host while none that stays could take the address over.
func LastHolder(b *graph.Builder, h *world.Host) obstacle.Obstacle {
	if !b.Spec.API.VirtualIP.IsValid() || h.Wants(spec.RoleControlPlane) || !runs(h) || !b.ServesAPI(h) ||
		slices.ContainsFunc(candidates(b), func(other *world.Host) bool {
			return other.Wants(spec.RoleControlPlane) && runs(other)
		}) {
		return obstacle.Obstacle{}
	}
	return obstacle.WaitingFor("no controlplane host that stays can hold the floating address yet")
}
