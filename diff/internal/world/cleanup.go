package world

import (
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// OwnsName reports whether a Node of the pending cleanup's name is its machine's: no other Node has taken the name.
func (w *World) OwnsName(cleanup state.Cleanup) bool {
	cluster, namesake := w.State.Cluster, w.State.Hosts[cleanup.Host.Name]
	return cleanup.ClusterID == cluster.ID && cluster.Phase == state.Running && !namesake.Node &&
		!spec.IsNode(namesake.Held())
}

// CleanupAt finds the pending cleanup of the machine at an entry's address.
func (w *World) CleanupAt(entry spec.Host) *state.Cleanup {
	endpoint := facts.EndpointOf(entry)
	seen := w.In.Seen.Hosts[endpoint]
	var moved *state.Cleanup
	for i, cleanup := range w.In.State.Cluster.Cleanups {
		switch {
		case !awaitsCleanup(w, seen, cleanup):
		case facts.EndpointOf(cleanup.Host) == endpoint:
			return &w.In.State.Cluster.Cleanups[i]
		case w.In.State.Hosts[cleanup.Host.Name].Claimed:
			// The marker alone cannot tell a replaced machine from another that took its name.
		case moved == nil || seen.Marker.Address == cleanup.Host.InternalAddress:
			// Several cleanups may be pending under one name.
			moved = &w.In.State.Cluster.Cleanups[i]
		}
	}
	return moved
}

// awaitsCleanup reports whether a machine has the marker of the one that was removed. The host
// that took its name may take its address too, and is known by the address in its own marker.
func awaitsCleanup(w *World, seen facts.Host, cleanup state.Cleanup) bool {
	if !seen.Is(cleanup.ClusterID, cleanup.Host.Name) {
		return false
	}
	namesake, markedAt := w.In.State.Hosts[cleanup.Host.Name], seen.Marker.Address
	isNamesake := namesake.Claimed && cleanup.ClusterID == w.In.State.Cluster.ID &&
		markedAt == namesake.Entry.InternalAddress
	return !isNamesake || markedAt == cleanup.Host.InternalAddress
}

// Replaced reports whether the machine has answered, and is no longer the one that was removed.
func (w *World) Replaced(cleanup state.Cleanup) bool {
	seen := w.In.Seen.Hosts[facts.EndpointOf(cleanup.Host)]
	return seen.Access == facts.Reachable && !awaitsCleanup(w, seen, cleanup)
}

// CleanupIsVoid reports whether nothing is left to clean: neither the machine, nor a Node that it may have registered.
func (w *World) CleanupIsVoid(cleanup state.Cleanup) bool {
	_, registered := w.Nodes[cleanup.Host.Name]
	return w.Replaced(cleanup) && (!w.OwnsName(cleanup) || w.Nodes != nil && !registered)
}
