package membership

import (
	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/work/kubenode"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// FinishCleanups cleans machines that left while they could not be reached, and have come back.
func FinishCleanups(b *graph.Builder) {
	for _, cleanup := range b.State.Cluster.Cleanups {
		name := cleanup.Host.Name
		entry, occupant := whereIs(b, cleanup)
		if occupant == nil && b.Replaced(cleanup) {
			freesName(b, kubenode.DeleteNode(b, name,
				"its machine registered a Node after the removal, and has been wiped since"))
			continue
		}
		node, registered := b.Nodes[name]
		staleNode := registered && b.OwnsName(cleanup)
		// A Node that it left must go with it, unless the API itself may be waiting for this machine.
		awaited := occupant != nil && (occupant.Wants(spec.RoleEtcd) || occupant.Wants(spec.RoleControlPlane)) &&
			(occupant.Name() == name || b.State.Cluster.Restore != nil)
		var noAPI obstacle.Obstacle
		if cleanup.ClusterID == b.State.Cluster.ID && b.State.Cluster.Phase == state.Running && !awaited {
			noAPI = scope.NodesUnknown(b.World)
		}
		answers := b.In.Seen.Hosts[facts.EndpointOf(entry)].Access == facts.Reachable
		if answers && !b.Blocked(occupant, "clean the former "+name, b.BackingOff(name, cleanup.Failures,
			state.WorkRemove), scope.WorkersOnly(b.World, cleanup.Host.Roles...), noAPI) {
			finishCleanup(b, cleanup, entry, occupant, staleNode)
		} else if staleNode && !node.Cordoned && !b.Blocked(nil, "cordon "+name, b.ClusterFailed(state.WorkRepair)) {
			b.Emit(nil, &step.Step{
				Op:     &op.Cordon{},
				Target: op.Target{Host: name, Absent: true},
				Work:   state.WorkRepair,
				Reason: "a Node has registered under the name of a host that was removed",
			})
		}
	}
}

// freesName has a host that wants a name wait for the step, if any, that deletes the Node of that name.
func freesName(b *graph.Builder, s *step.Step) {
	for _, h := range b.Hosts {
		if s != nil && h.Name() == s.Host && h.Last != s {
			h.Last = b.Gate(h.Last, s)
		}
	}
}

// whereIs finds a pending cleanup's machine, with the wanted host that is now at its address, if there is one.
func whereIs(b *graph.Builder, cleanup state.Cleanup) (spec.Host, *world.Host) {
	for _, h := range b.Hosts {
		if h.Presence != world.Occupied {
			continue
		}
		if pending := b.CleanupAt(h.Entry); pending != nil && pending.Same(cleanup) {
			entry := cleanup.Host
			entry.Address, entry.SSH = h.Entry.Address, h.Entry.SSH
			return entry, h
		}
	}
	return cleanup.Host, nil
}

func finishCleanup(b *graph.Builder, cleanup state.Cleanup, entry spec.Host, occupant *world.Host, staleNode bool) {
	// A pending cleanup at an address that its machine has left could never be found void.
	keep := b.Nodes == nil && b.OwnsName(cleanup) && facts.EndpointOf(entry) == facts.EndpointOf(cleanup.Host)
	finish := &op.FinishCleanup{Cleanup: cleanup, StaysPending: keep, Remove: op.Remove{
		Components: component.All(), Unregister: staleNode, Final: true, Leftover: leftoverOfCleanup(b, cleanup, entry),
		WipesOSDs: b.State.Hosts[entry.Name].Claimed && len(b.Ceph(entry.Name).Bound) > 0,
	}}
	s := b.Emit(nil, &step.Step{
		Op: finish, Target: op.Target{Host: entry.Name, Machine: component.Machine{Entry: entry}},
		Reason: "it has come back, and its cleanup is pending", Work: state.WorkRemove,
	})
	if finish.WipesOSDs {
		b.CephChain = s
	}
	if occupant != nil {
		Vacated(b, occupant, s)
	}
	if staleNode {
		delete(b.Nodes, entry.Name)
		freesName(b, s)
	}
}

// Vacated carries a host past the cleaning of its machine under another name.
func Vacated(b *graph.Builder, h *world.Host, by *step.Step) {
	if h.Presence == world.Occupied {
		h.Problem = h.Unfit()
		h.Forget(component.All()...)
		h.Presence = world.Blank
	}
	// It may have two to wait for: a pending cleanup, and its predecessor.
	h.Last = b.Gate(h.Last, by)
}
