package addons

import (
	"cmp"
	"slices"
	"time"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/work/podnet"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
)

// Plugin is how a plan brings the network plugin that Nodes are to move to.
type Plugin struct {
	// Applied is nil where it has been applied before.
	Applied *step.Step
	// Obstacle keeps it from being applied.
	Obstacle obstacle.Obstacle
	// Timeout is how long it may take on a Node.
	Timeout time.Duration
}

// leastPluginTimeout is for a plugin that no add-on brings.
const leastPluginTimeout = 2 * time.Minute

// applyInMove orders the add-ons against a move between network plugins that has Nodes left.
func (s *survey) applyInMove() (plugin Plugin) {
	if s.PluginMove.Towards(spec.PluginRouted) {
		s.keepPlugin()
		s.apply()
		return plugin
	}
	plugin.Obstacle = podnet.AdmitPlugin(s.Builder)
	bringers := s.pluginUnits()
	for _, u := range bringers {
		// It cannot be ready before the last Node has moved.
		u.Wait, u.heldBy = new(false), plugin.Obstacle
		plugin.Timeout = max(plugin.Timeout, u.timeout())
	}
	if len(bringers) == 0 {
		plugin.Timeout = leastPluginTimeout
	}
	s.holdDependents(bringers, cmp.Or(plugin.Obstacle,
		obstacle.WaitingFor("it depends on the network plugin, which some Nodes have yet to move to")))
	done := s.apply()
	var applied []*step.Step
	for _, u := range bringers {
		applied = append(applied, done[u.Name].applied)
		if done[u.Name].stuck && plugin.Obstacle.Kind == "" {
			plugin.Obstacle = obstacle.WaitingFor("the %s has yet to be applied", u.title())
		}
	}
	plugin.Applied = s.Gate(applied...)
	return plugin
}

// pluginUnits are the add-ons with an agent. Where none has, any may bring an operator that makes one.
func (s *survey) pluginUnits() []*unit {
	agents := s.PluginMove.Agents
	return slices.DeleteFunc(s.inOrder(), func(u *unit) bool {
		return len(agents) > 0 && !slices.ContainsFunc(agents, func(a addon.Agent) bool { return a.Addon == u.Name })
	})
}

// holdDependents holds the add-ons that need the plugin to be ready, unless the plugin needs them.
func (s *survey) holdDependents(bringers []*unit, cause obstacle.Obstacle) {
	needed := slices.Clone(bringers)
	for _, u := range slices.Backward(s.inOrder()) {
		switch {
		case slices.Contains(needed, u):
			for _, name := range u.DependsOn {
				needed = append(needed, s.units[name])
			}
		case slices.ContainsFunc(bringers, func(other *unit) bool { return slices.Contains(u.DependsOn, other.Name) }):
			u.heldBy = cause
		}
	}
}

// keepPlugin prunes nothing while a Node has the other plugin. Without its agent, no pod could leave that Node.
func (s *survey) keepPlugin() {
	i := slices.IndexFunc(s.Hosts, (*world.Host).OffRoutes)
	for _, u := range s.units {
		if s.prunes(u) {
			u.heldBy = obstacle.WaitingFor("%s has yet to go back to the routed plugin", s.Hosts[i].Name())
		}
	}
}

func (s *survey) prunes(u *unit) bool {
	prune, _ := s.leaving(u)
	return u.Name != builtin && len(prune)+len(u.former) > 0
}

// Lingering names an add-on that had objects to prune before the plan, if any had.
func Lingering(b *graph.Builder) string {
	s := newSurvey(b)
	for _, u := range s.sorted() {
		if s.prunes(u) {
			return "the " + u.title()
		}
	}
	return ""
}
