package world

import (
	"slices"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// PluginMove is a move between the routed plugin and another, as it stands before the plan.
type PluginMove struct {
	state.PluginMove
	// To is the commit's plugin.
	To spec.NetworkPlugin
	// Agents are those of the commit.
	Agents []addon.Agent
}

// Towards reports whether there is a move, and it goes to this plugin.
func (m *PluginMove) Towards(plugin spec.NetworkPlugin) bool { return m != nil && m.To == plugin }

// AgentIDs names the agents' DaemonSets.
func (m *PluginMove) AgentIDs() (ids []state.ObjectID) {
	for _, agent := range m.Agents {
		ids = append(ids, agent.ObjectID)
	}
	return ids
}

// findPluginMove takes up the state's move, or begins one. Until its end the cluster is planned as a routed one,
// from which some Nodes are excepted. So joins, removals and repairs need no code for it.
func (w *World) findPluginMove() {
	cluster, accepted, target := w.State.Cluster, w.State.Accepted, w.Spec.Network
	begins := cluster.Network.Move == nil && cluster.Phase == state.Running && cluster.Restore == nil &&
		accepted != nil && accepted.Spec.Network.Plugin == spec.PluginRouted && target.Plugin == spec.PluginNone
	if !begins && cluster.Network.Move == nil {
		return
	}
	move := &PluginMove{To: target.Plugin, Agents: addon.Agents(w.In.Target.Wanted)}
	if begins {
		inventory := w.State.Inventory()
		move.KeepsKubeProxy = *accepted.Spec.Network.KubeProxy
		move.Chained = slices.ContainsFunc(move.Agents, func(agent addon.Agent) bool {
			_, runs := inventory[agent.ObjectID]
			return runs
		})
	} else {
		move.PluginMove = *cluster.Network.Move
	}
	routed := *w.Spec
	routed.Network.Plugin, routed.Network.Encapsulation = spec.PluginRouted, spec.EncapsulationNone
	way := cluster.Network.Transport.Send
	// A state that was recovered after the last Node had left does not know the way.
	if move.To == spec.PluginRouted && way == state.Direct && w.routesAreGone() {
		way = cluster.Network.Wanted(target)
	}
	if way != state.Direct {
		routed.Network.Encapsulation, routed.Network.VXLAN.Port = spec.EncapsulationVXLAN, int(way)
	}
	routed.Network.KubeProxy = new(*target.KubeProxy || move.KeepsKubeProxy)
	w.Spec, w.PluginMove = &routed, move
}

// routesAreGone reports whether every Node has been seen without the routed plugin.
func (w *World) routesAreGone() bool {
	for _, record := range w.State.Hosts {
		have := w.In.Seen.Hosts[facts.EndpointOf(record.Entry)]
		_, routed := have.Stamps[string(component.Routes)]
		if record.Node && (routed || have.Access != facts.Reachable) {
			return false
		}
	}
	return true
}

// OffRoutes reports whether an unfinished move has begun to take the routed plugin off the host.
func (h *Host) OffRoutes() bool { return h.Record.Plugin.Stage != "" }

// Names lists the components of the host when it has these roles.
func (w *World) Names(h *Host, roles []spec.Role) []component.Name {
	names := component.Names(w.Spec, roles)
	if h.OffRoutes() {
		return Without(names, component.Routes)
	}
	return names
}

// OnWrongPlugin reports whether the host is a Node that lacks the plugin which a move goes to.
func (w *World) OnWrongPlugin(h *Host) bool {
	if w.PluginMove.Towards(spec.PluginNone) {
		return h.Record.Node && h.Record.Plugin.Stage != state.PluginMoved
	}
	return h.OffRoutes()
}

// withPluginChange adds the move to what is due on a host. It comes after what the plugin may need, such as a
// registry's mirror, and its way back has a reboot of its own.
func (w *World) withPluginChange(h *Host, acts []Disruption) []Disruption {
	switch {
	case !w.OnWrongPlugin(h) || !spec.IsNode(h.Wanted):
		return acts
	case w.PluginMove.Towards(spec.PluginNone):
		return append(acts, LeaveRoutes)
	}
	return append(slices.DeleteFunc(acts, func(a Disruption) bool { return a == Reboot }), ReturnToRoutes)
}

// ChangesPlugin reports whether the acts take a Node to another plugin, or back.
func ChangesPlugin(acts []Disruption) bool {
	return slices.Contains(acts, LeaveRoutes) || slices.Contains(acts, ReturnToRoutes)
}
