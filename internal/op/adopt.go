package op

import (
	"maps"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Swap takes another installer's components down, and starts Keelson's on the same data.
type Swap struct {
	defaults
	Components []component.Name
	// Replaced are the old components that run.
	Replaced    []component.Name
	StopsMember bool
	// Added is what the Node lacks of its entry.
	Added state.NodeKeys
}

func (*Swap) Action(Target) Action { return "adopt" }

func (o *Swap) Effects(Target) Effects {
	return Effects{Sign: Changes, Interrupts: true, StopsMember: o.StopsMember, Restarts: o.Replaced}
}

func (o *Swap) Begin(on Target, current *state.State) state.Change {
	return editHost(on, current, func(host *state.Host) {
		if host.Takeover.Stage == state.Inherited {
			host.Takeover.Added = o.Added
		}
		beginSwap(host)
	})
}

func beginSwap(host *state.Host) {
	host.Takeover.Stage = state.Swapping
	host.Takeover.Asked = true
	host.Takeover.WentBack = false
}

func (*Swap) Done(on Target, current *state.State, _ time.Time) state.Change {
	return editHost(on, current, func(host *state.Host) {
		host.Takeover.Stage = state.Swapped
		host.Node = host.Node || spec.IsNode(on.Machine.Roles)
	})
}

// ProveSwap shows that pods work on a host that has been swapped, and so makes it an adopted one.
type ProveSwap struct{ defaults }

func (*ProveSwap) Action(Target) Action { return "prove" }

func (*ProveSwap) Effects(Target) Effects { return Effects{} }

func (*ProveSwap) Done(on Target, current *state.State, _ time.Time) state.Change {
	return editHost(on, current, func(host *state.Host) {
		host.Takeover.Stage = state.TakenOver
		host.Unproven = ""
	})
}

// Claim writes the marker on an inherited host, and changes nothing else there.
type Claim struct{ defaults }

func (*Claim) Action(Target) Action { return "prepare" }

func (*Claim) Effects(Target) Effects { return Effects{} }

// TakeDown is Stop for an inherited host. A Swap follows when etcd runs again.
type TakeDown struct {
	defaults
	Replaced []component.Name
}

func (*TakeDown) Action(Target) Action { return "stop" }

func (o *TakeDown) Effects(Target) Effects { return Effects{Restarts: o.Replaced, StopsAPI: true} }

func (*TakeDown) Begin(on Target, current *state.State) state.Change {
	return beginRestore(editHost(on, current, beginSwap), current)
}

// GiveBack stops Keelson's components, and starts the old installer's on the same data.
type GiveBack struct {
	defaults
	// Replaced are the components that run.
	Replaced    []component.Name
	StopsMember bool
}

func (*GiveBack) Action(Target) Action { return "give-back" }

func (o *GiveBack) Effects(Target) Effects {
	return Effects{Sign: Changes, Interrupts: true, StopsMember: o.StopsMember, Restarts: o.Replaced}
}

// Begin forgets the host's epoch, which goes with its marker. Its disk would otherwise pass for an old copy.
func (*GiveBack) Begin(on Target, current *state.State) state.Change {
	change := editHost(on, current, func(host *state.Host) { host.Takeover.Stage = state.Returning })
	if _, reached := current.Fence.Reached[on.Host]; reached {
		fence := current.Fence
		fence.Reached = maps.Clone(fence.Reached)
		delete(fence.Reached, on.Host)
		change.Fence = &fence
	}
	return change
}

func (*GiveBack) Done(on Target, current *state.State, _ time.Time) state.Change {
	return editHost(on, current, func(host *state.Host) {
		host.Takeover.Stage = state.Inherited
		host.Takeover.Added = state.NodeKeys{}
		host.Node = !host.Takeover.NoNode
		host.Unproven = ""
		EndRebootRequest(host)
	})
}

// Unstage deletes Keelson's binaries and marker from a host that has kept its old components.
type Unstage struct{ defaults }

func (*Unstage) Action(Target) Action { return "clean" }

func (*Unstage) Effects(Target) Effects { return Effects{} }

// EndUndo records that the cluster is the old installer's again.
type EndUndo struct{ defaults }

func (*EndUndo) Action(Target) Action { return ActionGate }

func (*EndUndo) Effects(Target) Effects { return Effects{} }

func (*EndUndo) Done(_ Target, current *state.State, _ time.Time) state.Change {
	was := current.Cluster
	change := state.Change{
		Cluster: &state.Cluster{
			ID: was.ID, Phase: state.Returned, Generation: was.Generation, Paused: was.Paused, Cleanups: was.Cleanups,
		},
		Hosts: map[string]*state.Host{}, Objects: &[]state.Object{},
	}
	for name := range current.Hosts {
		change.Hosts[name] = nil
	}
	return change
}

// DropSaved deletes what an adopted host has kept of the old installer.
type DropSaved struct{ defaults }

func (*DropSaved) Action(Target) Action { return "clean" }

func (*DropSaved) Effects(Target) Effects {
	return Effects{Sign: Removes, Deletes: Loss{What: "the old installer's files"}}
}

func (*DropSaved) Done(on Target, current *state.State, _ time.Time) state.Change {
	return editHost(on, current, func(host *state.Host) { host.Takeover = state.Takeover{} })
}

// EndAdoption begins the rotation of the keys that are not to stay, and leaves an ordinary cluster.
type EndAdoption struct{ defaults }

func (*EndAdoption) Action(Target) Action { return "rotate" }

func (*EndAdoption) Effects(Target) Effects {
	return Effects{Sign: Changes, Pauses: "each API server in turn, as it takes the new keys"}
}

func (*EndAdoption) Done(_ Target, current *state.State, _ time.Time) state.Change {
	return editCluster(state.Change{}, current, func(cluster *state.Cluster) { cluster.Adoption = nil })
}

// endUndo adds to a change that an adoption, if there is one, can no longer be undone.
func endUndo(change state.Change, current *state.State, cause string) state.Change {
	if !current.CanUndo() {
		return change
	}
	return editCluster(change, current, func(cluster *state.Cluster) { *cluster = cluster.WithUndoEnded(cause) })
}

const membersChanged = "etcd's members changed"
