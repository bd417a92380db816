package rollout

import (
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/work/addons"
	"keelson.dev/keelson/diff/internal/work/converge"
	"keelson.dev/keelson/diff/internal/work/podnet"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// AddonsAndPlugin plans the add-ons, and a move between network plugins. The other plugin's add-on comes before
// the first Node moves to it, and goes after the last has come back.
func AddonsAndPlugin(b *graph.Builder) {
	if b.PluginMove.Towards(spec.PluginRouted) {
		movePlugin(b, addons.Plugin{})
	}
	plugin := addons.Apply(b)
	if b.PluginMove.Towards(spec.PluginNone) {
		b.Await(plugin.Applied)
		movePlugin(b, plugin)
	}
}

// EndPluginMove ends a move that has no Node left.
func EndPluginMove(b *graph.Builder) {
	if b.PluginMove != nil {
		podnet.EndPluginMove(b, addons.Lingering(b))
	}
}

// movePlugin takes one Node at a time, whatever rollout.maxUnavailable leaves room for.
func movePlugin(b *graph.Builder, plugin addons.Plugin) {
	hosts := pluginOrder(b)
	behind, stranded := planeBehind(b), stranded(b, hosts)
	var unfinished obstacle.Obstacle
	for _, h := range hosts {
		b.Rollout([]*world.Host{h}, func(h *world.Host) string {
			return describe(b.DueDisruptions(h))
		}, func(h *world.Host) []obstacle.Obstacle {
			return append(cannotDisrupt(b, h, behind, stranded, obstacle.Obstacle{}),
				plugin.Obstacle, podnet.CannotSteer(b), unregistered(b, h), unfinished)
		}, func(batch []*world.Host) {
			DisruptBatch(b, batch, changePlugin(plugin))
		})
		if h.Record.Plugin.Halfway() && b.PluginMove.Towards(spec.PluginNone) {
			unfinished = obstacle.WaitingFor("pods have yet to work on the new plugin on %s", h.Name())
		}
	}
}

// unregistered is an obstacle on a host whose Node was deleted, and so could not be drained.
func unregistered(b *graph.Builder, h *world.Host) obstacle.Obstacle {
	if _, exists := b.Nodes[h.Name()]; exists {
		return obstacle.Obstacle{}
	}
	return obstacle.WaitingFor("its Node has yet to register again")
}

// pluginOrder begins with one worker, so that a plugin which does not work cuts no API server off from its webhooks.
// The control plane follows, since evicted pods gather on the Nodes that have moved.
func pluginOrder(b *graph.Builder) []*world.Host {
	hosts := slices.DeleteFunc(slices.Clone(b.Hosts), func(h *world.Host) bool {
		return !world.ChangesPlugin(b.DueDisruptions(h))
	})
	var first *world.Host
	if i := slices.IndexFunc(hosts, isOnlyWorker); i >= 0 && !slices.ContainsFunc(b.Hosts, (*world.Host).OffRoutes) {
		first = hosts[i]
	}
	rank := func(h *world.Host) int {
		classes := []bool{h.Record.Plugin.Halfway(), b.TakesNoPods(h), h == first, !isOnlyWorker(h), true}
		return slices.Index(classes, true)
	}
	slices.SortStableFunc(hosts, func(one, other *world.Host) int { return rank(one) - rank(other) })
	return hosts
}

func isOnlyWorker(h *world.Host) bool { return !world.InPlane(h.AllRoles()) }

func changePlugin(plugin addons.Plugin) func(*graph.Builder, *world.Host, world.Disruption) {
	return func(b *graph.Builder, h *world.Host, a world.Disruption) {
		switch a {
		case world.LeaveRoutes:
			leaveRoutes(b, h, plugin)
		case world.ReturnToRoutes:
			returnToRoutes(b, h)
		default:
			act(b, h, a)
		}
	}
}

func leaveRoutes(b *graph.Builder, h *world.Host, plugin addons.Plugin) {
	machine := h.Machine(h.Record.Held())
	machine.OffRoutes = true
	if h.Record.Plugin.Stage != state.PluginLeaving || h.Installed(component.Routes) {
		emitOnNode(b, h, machine, &op.LeaveRoutes{}, "take Keelson's network off it", component.Identity)
		h.Forget(component.Routes)
	}
	b.Await(h.Last)
	podnet.Gate(b, nil)
	emitOnNode(b, h, machine, &op.TakePlugin{Agents: b.PluginMove.AgentIDs(), Timeout: plugin.Timeout},
		"wait for the new plugin, give the pods that have stayed new sandboxes, and check that pods work")
}

// returnToRoutes reboots, since only that takes any plugin's devices, routes, rules and programs out of the kernel.
func returnToRoutes(b *graph.Builder, h *world.Host) {
	machine := h.Machine(h.Record.Held())
	if h.Record.Plugin.Boot == "" {
		podnet.Gate(b, h)
		emitOnNode(b, h, machine, &op.LeavePlugin{BootID: h.Seen.BootID},
			"end the other plugin's pods, set its CNI files aside, and put Keelson's network back", component.Routes)
	}
	if h.Record.Plugin.Boot == h.Seen.BootID {
		rebootFor(b, h, "the other plugin's devices, routes and rules must go")
	}
	machine.OffRoutes = false
	emitOnNode(b, h, machine, &op.TakeRoutes{}, "check Keelson's network", component.Routes, component.Identity)
}

// emitOnNode emits an operation that also makes these components equal to what is rendered for the machine.
func emitOnNode(
	b *graph.Builder, h *world.Host, machine component.Machine, o op.Op, reason string, names ...component.Name,
) {
	s := &step.Step{Op: o, Target: op.Target{Machine: machine}, Reason: reason, Work: state.WorkRollout}
	converge.Apply(b, h, s, converge.Drifts(b, h, machine, names), b.Chain)
}
