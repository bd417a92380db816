package podnet

import (
	"cmp"
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/guard"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// PluginOf is a host's stage in a move to another plugin. It believes the host over the record, which a recovery
// lacks, and which may be ahead of a disk that was put back.
func PluginOf(b *graph.Builder, h *world.Host) state.NodePlugin {
	recorded := h.Record.Plugin
	if b.PluginMove == nil || h.Presence == world.Blank || !h.Record.Node {
		return state.NodePlugin{}
	}
	if h.Presence != world.Ours {
		return recorded
	}
	unrecorded := recorded.Stage == "" && h.Seen.Marker.Network.Plugin == spec.PluginNone
	switch {
	case !unrecorded && recorded.Stage != state.PluginMoved:
		return recorded
	case h.Installed(component.Routes), unrecorded && (b.Nodes == nil || b.Nodes[h.Name()].OurCordon):
		return state.NodePlugin{Stage: state.PluginLeaving}
	}
	return state.NodePlugin{Stage: state.PluginMoved}
}

// Gate keeps the other plugin's agents to the Nodes that have left the routed plugin, but for closing, which may be
// nil. On any other Node, an agent would take over routes and addresses that pods still use.
func Gate(b *graph.Builder, closing *world.Host) obstacle.Obstacle {
	gate := &op.GatePlugin{Agents: b.PluginMove.AgentIDs(), Restored: b.State.Cluster.Restored}
	if b.PluginMove.Towards(spec.PluginRouted) {
		// Those that a revert keeps run beside the routed plugin.
		gate.Agents, gate.Spared = nil, gate.Agents
	}
	for _, h := range b.Hosts {
		switch stage := h.Record.Plugin.Stage; {
		case h.Presence == world.Blank && h.Record.Node:
			gate.Emptied = append(gate.Emptied, h.Name())
		case h == closing || h.Successor != nil || h.Installed(component.Routes):
		case stage == state.PluginLeaving || stage == state.PluginMoved:
			gate.Open = append(gate.Open, h.Name())
		}
	}
	if gate.Key() == b.State.Cluster.Network.Move.Gate {
		return obstacle.Obstacle{}
	}
	if cause := CannotSteer(b); b.Blocked(nil, "keep the network plugin to the Nodes that have moved", cause) {
		return cause
	}
	reason := "keep the other network plugin's pods off every Node"
	if len(gate.Open) > 0 {
		reason += " but " + guard.List(gate.Open)
	}
	var last *step.Step
	if closing != nil {
		last = closing.Last
	}
	b.Chain = b.Emit(nil, &step.Step{Op: gate, Work: state.WorkNetwork, Reason: reason}, b.Chain, last)
	return obstacle.Obstacle{}
}

// CannotSteer is an obstacle to setting the gate, and so to moving any Node.
func CannotSteer(b *graph.Builder) obstacle.Obstacle {
	return cmp.Or(
		scope.OutOfScope(b.World, spec.Roles()...), scope.NodesUnknown(b.World), b.ClusterFailed(state.WorkNetwork))
}

// AdmitPlugin sets the gate, and gives what keeps the other plugin from coming. A move does not begin while some
// Node could not follow, since it would leave the cluster in two parts.
func AdmitPlugin(b *graph.Builder) obstacle.Obstacle {
	if cause := Gate(b, nil); cause.Kind != "" || slices.ContainsFunc(b.Hosts, (*world.Host).OffRoutes) {
		return cause
	}
	defer b.EndTurns()
	// A Node that an earlier pass has drained goes first, and gives its place in the budget back.
	drained := slices.ContainsFunc(b.Hosts, func(h *world.Host) bool { return b.Nodes[h.Name()].OurCordon })
	for _, h := range b.Hosts {
		if !h.Record.Node || !spec.IsNode(h.Wanted) {
			continue
		}
		cause := cmp.Or(b.Admission(h, obstacle.Obstacle{})...)
		if !drained {
			cause = cmp.Or(cause, b.OverBudget(h))
		}
		if cause.Kind != "" {
			cause.Reason = "the move begins only when every Node can follow, and " + h.Name() + " cannot: " +
				cause.Reason
			return cause
		}
	}
	return scope.OutsideWindow(b.World, nil)
}

// EndPluginMove comes in a plan of its own, since the next is made for another plugin. lingers names an add-on that
// has yet to be pruned.
func EndPluginMove(b *graph.Builder, lingers string) {
	end := &op.EndPluginMove{To: b.PluginMove.To}
	obstacles := []obstacle.Obstacle{CannotSteer(b)}
	reason := "check that pods work on all Nodes, and end the move; there is no way back from then on"
	if end.To == spec.PluginRouted {
		reason = "set the other plugin's CNI files aside, and end the move"
		if lingers != "" {
			obstacles = append(obstacles, obstacle.WaitingFor("%s has yet to be pruned", lingers))
		}
	} else if b.In.Preview {
		b.Plan.Unplanned = append(b.Plan.Unplanned, "Once pods work on the new plugin on all Nodes, the move ends, "+
			"and the controller managers restart to hand out pod CIDRs.")
	}
	for _, h := range b.Hosts {
		switch untouchable := cmp.Or(h.OnHold(), h.OutOfReach()); {
		case b.OnWrongPlugin(h) && len(h.Holds) > 0:
			// Its own held work says why, and whether that is a fault.
			return
		case b.OnWrongPlugin(h):
			obstacles = append(obstacles, obstacle.WaitingFor("%s has yet to follow", h.Name()))
		case !h.Record.Node:
		case untouchable.Kind == "":
			end.Hosts = append(end.Hosts, h.Entry)
		default:
			untouchable.Reason = h.Name() + ": " + untouchable.Reason
			obstacles = append(obstacles, untouchable)
		}
	}
	if len(b.Plan.Steps) == 0 && !b.Blocked(nil, "end the move between network plugins", obstacles...) {
		b.Emit(nil, &step.Step{Op: end, Work: state.WorkNetwork, Reason: reason})
	}
}
