package spec

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"strconv"
)

// The sizes of a Node's pod CIDR under the routed plugin. The narrowest has room for 13 pods.
const (
	widestNodeRange    = 16
	usualNodeRange     = 24
	narrowestNodeRange = 28
)

// usualMaxPods is the kubelet's own default.
const usualMaxPods = 110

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
func (n Network) NodeBits() int { return cmp.Or(n.NodeMaskSize, usualNodeRange) }

// Fixed is the part that cannot change after creation.
func (n Network) Fixed() Network {
	return Network{
		PodCIDR: n.PodCIDR, NodeMaskSize: n.NodeMaskSize, ServiceCIDR: n.ServiceCIDR, DNSDomain: n.DNSDomain,
		Plugin: n.Plugin, DNSServiceAddress: n.DNSServiceAddress,
	}
}

func (n *Network) canonicalize() {
	if n.NodeMaskSize == usualNodeRange {
		n.NodeMaskSize = 0
	}
	if n.AllocatesNodeCIDRs() {
		n.AllocateNodeCIDRs = nil
	}
	filled := *n
	filled.fillDefaults()
	if n.DNSServiceAddress == tenthOf(filled.ServiceCIDR.IPv4) {
		n.DNSServiceAddress = netip.Addr{}
	}
	n.canonicalizeEncapsulation()
}

// podAddresses is what a Node's range has left beside its network, gateway and broadcast addresses.
func (n Network) podAddresses() int {
	return 1<<(32-min(max(n.NodeBits(), widestNodeRange), narrowestNodeRange)) - 3
}

// withinPodRange lowers the kubelet's default of maxPods, so that no pod is scheduled for which there is no address.
// Another plugin than Keelson's may have ranges of its own.
func (c Component) withinPodRange(network Network) Component {
	addresses := network.podAddresses()
	if addresses >= usualMaxPods || network.Plugin != PluginRouted || cmp.Or(c.lastValue("maxPods"), "0") != "0" {
		return c
	}
	return c.under(Component{Config: map[string]json.RawMessage{"maxPods": []byte(strconv.Itoa(addresses))}})
}
