package op

import (
	"fmt"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const (
	actionDetach Action = "detach"
	actionAttach Action = "attach"
)

// cutByMove is what neither plugin carries.
const cutByMove = "all traffic between a Node that has changed its network plugin and pods on one that has not, " +
	"including Services, DNS and webhooks, until the last Node has followed"

// GatePlugin lets the pods of another plugin's agents onto some Nodes, and keeps them off all others.
type GatePlugin struct {
	// Agents are added to those that the gate has from earlier commits, and Spared are taken from them.
	Agents, Spared []state.ObjectID
	Open           []string
	// Emptied are Nodes whose machines are blank. Pods that are bound to them would start when they join again.
	Emptied []string
	// Restored names the last restore, which may have taken the gate away.
	Restored string
}

func (*GatePlugin) Action(Target) Action { return actionNetwork }

func (*GatePlugin) Effects(Target) Effects { return Effects{Sign: Changes} }

func (o *GatePlugin) Key() string {
	return component.Sum(fmt.Appendln(nil, o.Agents, o.Spared, o.Open, o.Restored))[:16]
}

// Begin forgets how the gate stands, so that it is set again after a kill, whatever is wanted then.
func (*GatePlugin) Begin(_ Target, current *state.State) state.Change { return recordGate("", current) }

func (o *GatePlugin) Done(_ Target, current *state.State, _ time.Time) state.Change {
	return recordGate(o.Key(), current)
}

func recordGate(gate string, current *state.State) state.Change {
	return editCluster(state.Change{}, current, func(cluster *state.Cluster) {
		move := *cluster.Network.Move
		move.Gate = gate
		cluster.Network.Move = &move
	})
}

// LeaveRoutes takes the routed plugin off a drained Node.
type LeaveRoutes struct{ defaults }

func (*LeaveRoutes) Action(Target) Action { return actionDetach }

func (*LeaveRoutes) Effects(Target) Effects {
	return Effects{Sign: Changes, Interrupts: true, Pauses: cutByMove}
}

func (*LeaveRoutes) Begin(on Target, current *state.State) state.Change {
	return recordPlugin(on, current, state.NodePlugin{Stage: state.PluginLeaving})
}

// TakePlugin waits for the other plugin on a drained Node, gives the pods that have stayed new sandboxes,
// and proves that pods work.
type TakePlugin struct {
	defaults
	Agents []state.ObjectID
	// Timeout is how long the plugin may take to come.
	Timeout time.Duration
}

func (*TakePlugin) Action(Target) Action { return actionAttach }

func (*TakePlugin) Effects(Target) Effects {
	return Effects{Sign: Changes, Interrupts: true, Waits: true, Pauses: "the pods of DaemonSets, and static pods"}
}

func (*TakePlugin) Done(on Target, current *state.State, _ time.Time) state.Change {
	return recordPlugin(on, current, state.NodePlugin{Stage: state.PluginMoved})
}

// LeavePlugin keeps the other plugin from starting on a drained Node again. What it has put into the kernel goes
// with the reboot that follows.
type LeavePlugin struct {
	defaults
	BootID string
}

func (*LeavePlugin) Action(Target) Action { return actionDetach }

func (*LeavePlugin) Effects(Target) Effects {
	return Effects{Sign: Changes, Interrupts: true, Pauses: cutByMove}
}

func (*LeavePlugin) Begin(on Target, current *state.State) state.Change {
	return recordPlugin(on, current, state.NodePlugin{Stage: state.PluginReturning})
}

func (o *LeavePlugin) Done(on Target, current *state.State, _ time.Time) state.Change {
	return recordPlugin(on, current, state.NodePlugin{Stage: state.PluginReturning, Boot: o.BootID})
}

// TakeRoutes ends a Node's way back to the routed plugin.
type TakeRoutes struct{ defaults }

func (*TakeRoutes) Action(Target) Action { return actionAttach }

func (*TakeRoutes) Effects(Target) Effects { return Effects{Sign: Changes} }

func (*TakeRoutes) Done(on Target, current *state.State, _ time.Time) state.Change {
	return editHost(on, current, func(host *state.Host) {
		host.Plugin = state.NodePlugin{}
		markUnproven(host)
	})
}

func recordPlugin(on Target, current *state.State, plugin state.NodePlugin) state.Change {
	return editHost(on, current, func(host *state.Host) { host.Plugin = plugin })
}

// EndPluginMove lifts the gate, once all Nodes have the same plugin.
type EndPluginMove struct {
	defaults
	To spec.NetworkPlugin
	// Hosts are the Nodes on which the other plugin is proved, or from which its CNI files are taken.
	Hosts []spec.Host
}

func (*EndPluginMove) Action(Target) Action { return actionNetwork }

func (*EndPluginMove) Effects(Target) Effects { return Effects{Sign: Changes} }

func (o *EndPluginMove) Done(_ Target, current *state.State, _ time.Time) state.Change {
	if o.To == spec.PluginRouted {
		return editCluster(state.Change{}, current, func(cluster *state.Cluster) { cluster.Network.Move = nil })
	}
	change := state.Change{Hosts: map[string]*state.Host{}}
	for name, host := range current.Hosts {
		change.Hosts[name] = new(host.OnOtherPlugin())
	}
	return editCluster(change, current, func(cluster *state.Cluster) { cluster.Network = state.PodNetwork{} })
}
