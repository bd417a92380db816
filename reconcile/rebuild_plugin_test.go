package reconcile

import (
	"testing"

	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

// mark rewrites the markers, as a move does.
func mark(recovered *executor.Recovered, moving bool, plugin func(host string) spec.NetworkPlugin) {
	for name, have := range recovered.Hosts {
		if have.Marker != nil {
			have.Marker.PluginMove, have.Marker.Network.Plugin = moving, plugin(name)
		}
	}
}

func TestRebuildTakesUpAMoveWithACommitForEitherPlugin(t *testing.T) {
	for _, plugin := range []spec.NetworkPlugin{spec.PluginRouted, spec.PluginNone} {
		target, recovered := recoveredCluster()
		target.Spec.Network.Plugin = plugin
		mark(recovered, true, func(host string) spec.NetworkPlugin {
			if host == "web-1" {
				return spec.PluginNone
			}
			return spec.PluginRouted
		})
		expect.Same(t, true, rebuiltWith(t, target, recovered).Cluster.Network.Move != nil)
	}
}

func TestRebuildDoesNotReopenAMoveThatHasEnded(t *testing.T) {
	target, recovered := recoveredCluster()
	mark(recovered, true, func(string) spec.NetworkPlugin { return spec.PluginRouted })
	saved := rebuiltWith(t, target, recovered)
	mark(recovered, true, func(string) spec.NetworkPlugin { return spec.PluginNone })
	recovered.Hosts["cp-2"].Marker.PluginMove = false

	_, _, err := rebuild(target, recovered, nil, noon)
	wantError(t, err, "not those that cp-2 was set up with")
	rebuilt, _, err := rebuild(target, recovered, saved, noon)
	expect.OK(t, err)
	expect.Same(t, true, rebuilt.Cluster.Network.Move == nil)
	expect.Same(t, spec.PluginNone, rebuilt.Accepted.Spec.Network.Plugin)
}

func TestRebuildTakesNoPluginFromABalancerThatMissedTheMove(t *testing.T) {
	target, recovered := recoveredCluster()
	saved := rebuiltWith(t, target, recovered)
	mark(recovered, false, func(host string) spec.NetworkPlugin {
		if spec.IsNode(recovered.Hosts[host].Marker.Roles) {
			return spec.PluginNone
		}
		return spec.PluginRouted
	})

	rebuilt, _, err := rebuild(target, recovered, saved, noon)
	expect.OK(t, err)
	expect.Same(t, spec.PluginNone, rebuilt.Accepted.Spec.Network.Plugin)
	target.Spec.Network.Plugin = spec.PluginNone
	expect.Same(t, true, rebuiltWith(t, target, recovered).Cluster.Network.Move == nil)
}
