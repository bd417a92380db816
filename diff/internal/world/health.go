package world

import (
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Drainable reports whether the host has a Node that is not dead. With SSH alone gone, it is still drained.
func (w *World) Drainable(h *Host) bool {
	_, exists := w.Nodes[h.Name()]
	return exists && h.Record.Node && !h.Drained && !w.Dead(h)
}

// Dead reports whether SSH, the Node's lease and etcd all say that the host is gone. One that is unknown says nothing.
func (w *World) Dead(h *Host) bool {
	member, _ := w.Member(h)
	if h.Presence != Away {
		return h.Presence != Ours && h.Presence != Inherited && !member.Healthy
	}
	node, exists := w.Nodes[h.Name()]
	leaseEnded := node.Silent || !exists && (w.Nodes != nil || !h.Record.Node)
	memberGone := member.Down() && (w.Etcd.Quorum.Known() || !h.HoldsRole(spec.RoleEtcd))
	return leaseEnded && memberGone
}

// FailedIn reports whether the host's work is backing off.
func (w *World) FailedIn(h *Host, work state.Work) bool {
	return h.Record.Failures[work].RetryAt.After(w.In.Began)
}

// Settle carries the host's facts past a step that fixes these drifts.
func (w *World) Settle(h *Host, drifts []component.Drift) {
	for _, drift := range drifts {
		drift.Settle(h.Editable(), w.In.Keys, w.In.Now)
	}
}

// NodeReady carries the host's Node past a step that registers or labels it.
func (w *World) NodeReady(h *Host, roles []spec.Role) {
	if w.Nodes != nil {
		node, meta := w.Nodes[h.Name()], h.Machine(roles).NodeMeta()
		node.Meta = meta
		node.Managed = meta.Keys()
		node.PodCIDR = h.PodCIDR
		node.Ready, node.Silent = true, false
		w.Nodes[h.Name()] = node
	}
}

// Works reports whether the host's etcd member or API server is healthy.
func (w *World) Works(h *Host, role spec.Role) bool {
	if role == spec.RoleEtcd {
		member, _ := w.Member(h)
		return member.Healthy
	}
	return w.ServesAPI(h)
}

// PointedAt reports whether clients of a role are told to use the host.
func (w *World) PointedAt(h *Host, role spec.Role) bool {
	server := component.Server{Name: h.Name(), Address: h.Entry.InternalAddress}
	switch role {
	case spec.RoleEtcd:
		return slices.Contains(w.Layout.Etcd, server)
	case spec.RoleControlPlane:
		return slices.Contains(w.Layout.APIServers, server)
	}
	return false
}

// Unavailable reports whether the host's Node is down, cordoned by Keelson, or has its OSDs stopped.
func (w *World) Unavailable(h *Host) bool {
	node := w.Nodes[h.Name()]
	return h.Record.Node &&
		(node.OurCordon || !node.Joined(w.Spec.Network.Plugin) || len(w.State.Cluster.Storage[h.Name()].Parked) > 0)
}

// TakesNoPods reports whether the host's Node is unavailable, or someone else has cordoned it.
func (w *World) TakesNoPods(h *Host) bool {
	seen := w.In.Seen.Nodes[h.Name()]
	return w.Unavailable(h) || h.Record.Node && w.Nodes[h.Name()].Cordoned && !seen.OurCordon
}
