package op

import (
	"slices"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Remove takes the target's role off a host, with all that no other role needs. With no role, it takes only the latter.
type Remove struct {
	defaults
	Components []component.Name
	// Unregister deletes the Node.
	Unregister bool
	// Final takes the marker off, and ends the host's record.
	Final bool
	// OnlyStop leaves the cleaning to the step that takes the host's next role.
	OnlyStop bool
	// Teardown is set when all of etcd goes, so that neither it nor Kubernetes need be told.
	Teardown bool
	// CleanLater is set when the machine cannot be cleaned now.
	CleanLater bool
	// Leftover is the etcd data that stays on the machine.
	Leftover *state.Leftover
	// WipesOSDs is set when a name that has OSDs may be left without their disks.
	WipesOSDs bool
}

func (*Remove) Action(on Target) Action {
	if on.Role == "" {
		return "clean"
	}
	return "remove"
}

// Effects count etcd's data as lost, since its purge follows with no further commit. A teardown is followed by none.
func (o *Remove) Effects(on Target) Effects {
	effects := Effects{Sign: Removes, StopsAPI: o.Teardown && on.Role == spec.RoleControlPlane}
	if on.Role == spec.RoleEtcd && !o.Teardown {
		effects.RemovesMember = true
		effects.Deletes.What = etcdData
	}
	return effects
}

func (o *Remove) Begin(on Target, current *state.State) (change state.Change) {
	if on.Role != "" && current.Hosts[on.Host].Roles[on.Role] != state.Aborted {
		change = editHost(on, current, func(host *state.Host) { *host = host.With(on.Role, state.Leaving) })
	}
	if o.WipesOSDs {
		change = wipeOSDs(change, on, current)
	}
	if on.Role == spec.RoleEtcd && !o.Teardown {
		change = endUndo(change, current, membersChanged)
	}
	if !o.Teardown {
		return change
	}
	if destruction := current.Cluster.Destruction; destruction != nil && destruction.From != "" {
		begun := *destruction
		begun.From = ""
		change = editCluster(change, current, func(cluster *state.Cluster) { cluster.Destruction = &begun })
	}
	return beginRestore(change, current)
}

func (o *Remove) Done(on Target, current *state.State, now time.Time) (change state.Change) {
	if host, known := current.Hosts[on.Host]; known {
		change = o.removed(on, host, current, now)
	}
	if o.Leftover == nil {
		return change
	}
	return editCluster(change, current, func(cluster *state.Cluster) { *cluster = cluster.WithLeftover(*o.Leftover) })
}

func (o *Remove) removed(on Target, host state.Host, current *state.State, now time.Time) state.Change {
	host = host.With(on.Role, "")
	host.Node = host.Node && !o.Unregister
	if on.Role == spec.RoleEtcd {
		host.Member = state.Member{}
	}
	if slices.Contains(o.Components, component.KubeProxy) {
		markUnproven(&host)
	}
	if !o.Final {
		return putHost(on, host)
	}
	change := state.Change{Hosts: map[string]*state.Host{on.Host: nil}}
	if failure, failed := host.Failures[state.WorkJoin]; failed {
		// A host that was rolled back keeps its back-off.
		change = putHost(on, state.Host{Entry: host.Entry, Failures: state.Failures{state.WorkJoin: failure}})
	}
	if !o.CleanLater {
		return change
	}
	cleanup := state.Cleanup{
		ClusterID: current.Cluster.ID, Host: host.Entry, DataDirs: on.Layout.Spec.DataDirs, Since: now,
	}
	change = dropCleanup(change, current, cleanup)
	change.Cluster.Cleanups = append(change.Cluster.Cleanups, cleanup)
	return change
}

func dropCleanup(change state.Change, current *state.State, cleanup state.Cleanup) state.Change {
	return editCluster(change, current, func(cluster *state.Cluster) {
		cluster.Cleanups = slices.DeleteFunc(slices.Clone(cluster.Cleanups), cleanup.Same)
	})
}

// FinishCleanup cleans a machine that was removed while it was out of reach. Another host may have its name by now.
type FinishCleanup struct {
	Remove
	Cleanup state.Cleanup
	// StaysPending is set when no API can tell whether the machine has registered a Node, so that a later plan must
	// look.
	StaysPending bool
}

func (o *FinishCleanup) Done(_ Target, current *state.State, _ time.Time) (change state.Change) {
	if !o.StaysPending {
		change = dropCleanup(change, current, o.Cleanup)
	}
	if o.Leftover == nil {
		return change
	}
	return editCluster(change, current, func(cluster *state.Cluster) {
		*cluster = cluster.WithLeftoverMoved(o.Cleanup.Host, *o.Leftover)
	})
}

// RemovalIn gives the Remove that an operation is or contains, or nil.
func RemovalIn(operation Op) *Remove {
	switch o := operation.(type) {
	case *Remove:
		return o
	case *FinishCleanup:
		return &o.Remove
	}
	return nil
}

// Purge deletes the etcd data and snapshots that a machine kept when it lost that role.
type Purge struct {
	defaults
	Leftover state.Leftover
}

func (*Purge) Action(Target) Action { return "purge" }

func (*Purge) Effects(Target) Effects { return Effects{Sign: Removes, Deletes: Loss{What: etcdData}} }

// Begin notes that the purge of a cluster that has ended can no longer be cancelled.
func (*Purge) Begin(_ Target, current *state.State) state.Change {
	if current.Cluster.Phase.Exists() || current.Cluster.Destruction == nil {
		return state.Change{}
	}
	return editCluster(state.Change{}, current, func(cluster *state.Cluster) { cluster.Destruction = nil })
}

func (o *Purge) Done(_ Target, current *state.State, _ time.Time) state.Change {
	cluster := current.Cluster.WithoutLeftover(o.Leftover)
	return state.Change{Cluster: &cluster}
}
