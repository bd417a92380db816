package state

import "net/netip"

// PluginMove is an unfinished move from the routed plugin to another. The commit says which way it goes.
type PluginMove struct {
	// Gate stands for the Nodes that the other plugin's agents were last let onto.
	Gate string `json:"gate,omitempty"`
	// KeepsKubeProxy is set where kube-proxy ran at the start. Nodes on the routed plugin need it until the end.
	KeepsKubeProxy bool `json:"keepsKubeProxy,omitempty"`
	// Chained is set where an agent ran beside the routed plugin at the start. Its CNI file has to stay the first.
	Chained bool `json:"chained,omitempty"`
}

// NodePlugin is how far a Node has come in a PluginMove. The zero value is a Node on the routed plugin.
type NodePlugin struct {
	Stage PluginStage `json:"stage,omitempty"`
	// Boot is the ID of the last boot in which the other plugin ran, once it cannot start again.
	Boot string `json:"boot,omitempty"`
}

// PluginStage is a Node's stage in a PluginMove.
type PluginStage string

// The stages.
const (
	// PluginLeaving lasts from before the routed plugin is taken off until pods work on the other.
	PluginLeaving PluginStage = "leaving"
	PluginMoved   PluginStage = "moved"
	// PluginReturning lasts from before the other plugin is taken off until the routed one runs.
	PluginReturning PluginStage = "returning"
)

// Halfway reports whether the Node may have no network for pods.
func (p NodePlugin) Halfway() bool { return p.Stage == PluginLeaving || p.Stage == PluginReturning }

// OnOtherPlugin is the record after the end of the move. The controller manager hands out pod CIDRs from then on.
func (h Host) OnOtherPlugin() Host {
	h.Plugin, h.PodCIDR = NodePlugin{}, netip.Prefix{}
	return h
}
