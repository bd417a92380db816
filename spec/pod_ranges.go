package spec

import (
	"cmp"
	"encoding/json"
	"strconv"
)

// The sizes of a Node's pod CIDR under the routed plugin. The narrowest has room for 13 pods.
const (
	widestNodeRange    = 16
	defaultNodeRange   = 24
	narrowestNodeRange = 28
)

// defaultMaxPods is the kubelet's own default.
const defaultMaxPods = 110

// nodeMasks are the limits of NodeBits. Another plugin may not use a Node's pod CIDR at all.
func (n Network) nodeMasks() (widest, narrowest int) {
	if n.Plugin == PluginNone {
		return 8, 32
	}
	return widestNodeRange, narrowestNodeRange
}

// AllocatesNodeCIDRs reports whether each Node gets a part of PodCIDR. Where none does, PodCIDR may be unset.
func (n Network) AllocatesNodeCIDRs() bool { return n.AllocateNodeCIDRs == nil || *n.AllocateNodeCIDRs }

// NodeBits is the prefix length of each Node's pod CIDR.
func (n Network) NodeBits() int { return cmp.Or(n.NodeMaskSize, defaultNodeRange) }

// podAddresses is what a Node's range has left beside its network, gateway and broadcast addresses.
func (n Network) podAddresses() int {
	return 1<<(32-min(max(n.NodeBits(), widestNodeRange), narrowestNodeRange)) - 3
}

// withinPodCIDR lowers the kubelet's default of maxPods, so that no pod is scheduled for which there is no address.
// Another plugin than Keelson's may have ranges of its own.
func (c Component) withinPodCIDR(network Network) Component {
	addresses := network.podAddresses()
	if addresses >= defaultMaxPods || network.Plugin != PluginRouted || cmp.Or(c.lastValue("maxPods"), "0") != "0" {
		return c
	}
	return c.under(Component{Config: map[string]json.RawMessage{"maxPods": []byte(strconv.Itoa(addresses))}})
}
