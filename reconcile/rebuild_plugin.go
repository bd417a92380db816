package reconcile

import (
	"slices"

	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func membersOf(recovered *executor.Recovered) (members []facts.Host) {
	for _, entry := range recovered.Entries {
		if have := recovered.Hosts[entry.Name]; have.Is(recovered.Keys.ClusterID, entry.Name) {
			members = append(members, have)
		}
	}
	return members
}

// recoveredPluginMove is nil unless the markers tell of a move between plugins, and none tells of its end.
// The planner learns each Node's stage from its host.
func recoveredPluginMove(recovered *executor.Recovered) *state.PluginMove {
	move, moving := state.PluginMove{}, false
	for _, have := range membersOf(recovered) {
		if !have.Marker.PluginMove {
			if have.Marker.Network.Plugin == spec.PluginNone {
				return nil
			}
			continue
		}
		routes, routed := have.Stamps[string(component.Routes)]
		_, proxied := have.Stamps[string(component.KubeProxy)]
		moving = true
		move.KeepsKubeProxy = move.KeepsKubeProxy || proxied
		move.Chained = move.Chained || routed && !slices.Contains(routes.Paths, component.PinnedNetworkPath)
	}
	if !moving {
		return nil
	}
	return &move
}

// withHostsPlugin gives a backup's commit the plugin of the hosts, since a move may have ended after the backup.
func withHostsPlugin(described *bundle.Bundle, recovered *executor.Recovered) *bundle.Bundle {
	members := membersOf(recovered)
	i := slices.IndexFunc(members, func(have facts.Host) bool { return tellsPlugin(have.Marker) })
	if i < 0 {
		return described
	}
	copied, cluster := *described, *described.Spec
	cluster.Network.Plugin = members[i].Marker.Network.Plugin
	copied.Spec = &cluster
	return &copied
}

// tellsPlugin reports whether a marker's plugin is the cluster's. During a move it may be either, and a move does
// not wait for a host that is no Node.
func tellsPlugin(marker *facts.Marker) bool { return !marker.PluginMove && spec.IsNode(marker.Roles) }

// networkOf is the marker's network as a file may have it.
func networkOf(marker *facts.Marker, cluster *spec.Cluster) spec.Network {
	network := marker.Network
	if !tellsPlugin(marker) {
		network.Plugin = cluster.Network.Plugin
	}
	return network
}
