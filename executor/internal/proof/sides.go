package proof

import (
	"context"
	"slices"

	"keelson.dev/keelson/spec"
)

// plugin goes by the Node's marker, since Nodes differ during a move between plugins.
func (n Node) plugin(cluster *spec.Cluster) spec.NetworkPlugin {
	if marker := n.Machine.Facts().Marker; marker != nil && marker.Network.Plugin != "" {
		return marker.Network.Plugin
	}
	return cluster.Network.Plugin
}

// bySide has pods reach only those on the same plugin. While there are two, no name is asked for: CoreDNS may be on
// either.
func (t trial) bySide(ctx context.Context, nodes, witnesses []Node) (outcomes []Outcome) {
	whole := t.cluster
	for _, plugin := range []spec.NetworkPlugin{spec.PluginRouted, spec.PluginNone} {
		onOther := func(node Node) bool { return node.plugin(whole) != plugin }
		side := *whole
		side.Network.Plugin = plugin
		if slices.ContainsFunc(nodes, onOther) || slices.ContainsFunc(witnesses, onOther) {
			side.Network.DNS = spec.DNSNone
		}
		t.cluster = &side
		outcomes = append(outcomes, t.inGroups(ctx,
			slices.DeleteFunc(slices.Clone(nodes), onOther), slices.DeleteFunc(slices.Clone(witnesses), onOther))...)
	}
	return outcomes
}

// OnNewPlugin tries a Node that has just left the routed plugin. It is drained, so CoreDNS may have nowhere to run.
func OnNewPlugin(ctx context.Context, cluster *spec.Cluster, node Node, witnesses []Node) []Outcome {
	moved := *cluster
	moved.Network.Plugin, moved.Network.DNS = spec.PluginNone, spec.DNSNone
	return Run(ctx, &moved, []Node{node}, witnesses, AfterChange(&moved))
}
