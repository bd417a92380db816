package op

import (
	"net/netip"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/state"
)

// Unpack puts a snapshot beside a member's data. It is what can fail in a restore, so it runs while etcd does.
type Unpack struct {
	defaults
	Snapshot string
	// InitialCluster are the members of the restored etcd.
	InitialCluster map[string]netip.Addr
}

func (*Unpack) Action(Target) Action { return "unpack" }

func (*Unpack) Effects(Target) Effects { return Effects{} }

// Stop stops etcd and what uses it.
type Stop struct {
	defaults
	Components []component.Name
}

func (*Stop) Action(Target) Action { return "stop" }

func (o *Stop) Effects(Target) Effects { return Effects{Restarts: o.Components, StopsAPI: true} }

func (*Stop) Begin(_ Target, current *state.State) state.Change {
	return beginRestore(state.Change{}, current)
}

// Recover makes a one-member etcd of a copy of a survivor's data.
type Recover struct{ defaults }

func (*Recover) Action(Target) Action { return "recover" }

func (*Recover) Effects(Target) Effects { return Effects{Sign: Changes} }

func (*Recover) Begin(_ Target, current *state.State) state.Change {
	return beginRestore(state.Change{}, current)
}

// Restore puts what Unpack or Recover has made in the place of a member's data.
type Restore struct {
	defaults
	// InitialCluster are the members of the restored etcd.
	InitialCluster map[string]netip.Addr
}

func (*Restore) Action(Target) Action { return "restore" }

func (*Restore) Effects(Target) Effects {
	return Effects{Sign: Changes, Deletes: Loss{What: "the writes that etcd's restored data lacks"}}
}

func (*Restore) Begin(_ Target, current *state.State) state.Change {
	return beginRestore(state.Change{}, current)
}

func (*Restore) Done(on Target, current *state.State, _ time.Time) state.Change {
	return editHost(on, current, func(host *state.Host) {
		host.Rewound = false
		host.Member = state.Member{}
	})
}

// Downgrade stops components of a newer minor release, and has them start next at the machine's versions.
type Downgrade struct {
	defaults
	Components []component.Name
}

func (*Downgrade) Action(Target) Action { return "downgrade" }

func (o *Downgrade) Effects(Target) Effects { return Effects{Sign: Changes, Restarts: o.Components} }

func (*Downgrade) Begin(_ Target, current *state.State) state.Change {
	return beginRestore(state.Change{}, current)
}

func (*Downgrade) Done(on Target, current *state.State, _ time.Time) state.Change {
	return pinVersions(on, current)
}

// ResetTrust takes out of restored data what names retired CAs or former members, before an API server reads it.
type ResetTrust struct{ defaults }

func (*ResetTrust) Action(Target) Action { return "reset-trust" }

func (*ResetTrust) Effects(Target) Effects { return Effects{Sign: Changes} }

// EndRestore hands etcd back to the ordinary plans.
type EndRestore struct{ defaults }

func (*EndRestore) Action(Target) Action { return ActionGate }

func (*EndRestore) Effects(Target) Effects { return Effects{} }

func (*EndRestore) Done(_ Target, current *state.State, now time.Time) state.Change {
	// Add-ons' objects have the snapshot's values, in fields that Keelson still owns. A release's revision shows that.
	var change state.Change
	for _, entry := range current.Objects {
		if entry.Release == "" && !entry.Expires {
			entry.Digest = ""
			change.Inventory.Put = append(change.Inventory.Put, entry)
		}
	}
	return editCluster(change, current, func(cluster *state.Cluster) {
		staleCaches := cluster.Restore.Bump == 0 || cluster.Refresh != nil && cluster.Refresh.StaleCaches
		cluster.Refresh = &state.Refresh{Since: now, StaleCaches: staleCaches}
		cluster.Restored = cluster.Restore.Token
		cluster.Restore = nil
		cluster.PruneNodes = true
	})
}

// RefreshPods replaces the pods that a restore has left with dead credentials or stale caches.
type RefreshPods struct{ defaults }

func (*RefreshPods) Action(Target) Action { return "refresh-pods" }

func (*RefreshPods) Effects(Target) Effects {
	return Effects{Sign: Changes, Pauses: "pods that the restore has left with old credentials or caches"}
}

func (*RefreshPods) Done(_ Target, current *state.State, _ time.Time) state.Change {
	return editCluster(state.Change{}, current, func(cluster *state.Cluster) { cluster.Refresh = nil })
}

// beginRestore notes that a restore has disturbed the cluster, and so must be finished.
func beginRestore(change state.Change, current *state.State) state.Change {
	restore := current.Cluster.Restore
	switch {
	case restore == nil:
		return change
	case restore.From != "":
		change = endUndo(change, current, "etcd was recovered from "+restore.From)
	default:
		change = endUndo(change, current, "a snapshot was restored")
	}
	if !restore.Cancellable {
		return change
	}
	return editCluster(change, current, func(cluster *state.Cluster) {
		begun := *cluster.Restore
		begun.Cancellable, begun.Previous = false, nil
		cluster.Restore = &begun
	})
}
