package component

import (
	"slices"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// PinnedNetworkPath is a copy of Keelson's CNI configuration, for the time of a move to another plugin. It sorts
// before those of Cilium, Calico and Flannel, and after that of Multus, which hands pods on.
const PinnedNetworkPath = NetworksDir + "/01-keelson.conflist"

// PluginOf is the plugin that gives the machine's pods their network.
func (l *Layout) PluginOf(machine Machine) spec.NetworkPlugin {
	if machine.OffRoutes {
		return spec.PluginNone
	}
	return l.Spec.Network.Plugin
}

// pinned keeps a file that another plugin writes from taking over a Node whose turn has not come.
func (l *Layout) pinned(routes Component) Component {
	if l.PluginMove && !l.Chained {
		i := slices.IndexFunc(routes.Files, func(file File) bool { return file.Path == NetworkPath })
		routes.Files = append(routes.Files, privateFile(PinnedNetworkPath, routes.Files[i].Content))
	}
	return routes
}

// hasLeftRoutes reports whether the host has been taken off the routed plugin.
func hasLeftRoutes(have facts.Host) bool {
	return have.Marker != nil && have.Marker.Network.Plugin == spec.PluginNone
}
