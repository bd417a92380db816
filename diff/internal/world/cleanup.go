package world

import (
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// OwnsName reports whether a Node of the debt's name is its machine's: no other Node has taken the name.
func (w *World) OwnsName(debt state.Debt) bool {
	cluster, heir := w.State.Cluster, w.State.Hosts[debt.Host.Name]
	return debt.ClusterID == cluster.ID && cluster.Phase == state.Running && !heir.Node && !spec.IsNode(heir.Held())
}

// CleanupAt finds the clean-up that is owed to the machine at an entry's address.
func (w *World) CleanupAt(entry spec.Host) *state.Debt {
	endpoint := facts.EndpointOf(entry)
	seen := w.In.Seen.Hosts[endpoint]
	var moved *state.Debt
	for i, debt := range w.In.State.Cluster.Owed {
		switch {
		case !awaitsCleanup(w, seen, debt):
		case facts.EndpointOf(debt.Host) == endpoint:
			return &w.In.State.Cluster.Owed[i]
		case w.In.State.Hosts[debt.Host.Name].Claimed:
			// The marker alone cannot tell a replaced machine from another that took its name.
		case moved == nil || seen.Marker.Address == debt.Host.InternalAddress:
			// Several machines may be owed under one name.
			moved = &w.In.State.Cluster.Owed[i]
		}
	}
	return moved
}

// awaitsCleanup reports whether a machine has the marker of the one that was removed. The host
// that took its name may take its address too, and is known by the address in its own marker.
func awaitsCleanup(w *World, seen facts.Host, debt state.Debt) bool {
	if !seen.Is(debt.ClusterID, debt.Host.Name) {
		return false
	}
	heir, markedAt := w.In.State.Hosts[debt.Host.Name], seen.Marker.Address
	isHeir := heir.Claimed && debt.ClusterID == w.In.State.Cluster.ID && markedAt == heir.Entry.InternalAddress
	return !isHeir || markedAt == debt.Host.InternalAddress
}

// Replaced reports whether the machine has answered, and is no longer the one that was removed.
func (w *World) Replaced(debt state.Debt) bool {
	seen := w.In.Seen.Hosts[facts.EndpointOf(debt.Host)]
	return seen.Access == facts.Reachable && !awaitsCleanup(w, seen, debt)
}

// CleanupIsVoid reports whether nothing is left to clean: neither the machine, nor a Node that it may have registered.
func (w *World) CleanupIsVoid(debt state.Debt) bool {
	_, registered := w.Nodes[debt.Host.Name]
	return w.Replaced(debt) && (!w.OwnsName(debt) || w.Nodes != nil && !registered)
}
