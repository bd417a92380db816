package spec

import "net/netip"

// Network is the pod and Service network.
type Network struct {
	// The pods' addresses: an IPv4 range, and for dual stack an IPv6 one after it. Each Node gets a part, so the
	// defaults hold 256 Nodes. Fixed at creation.
	// Default: `10.244.0.0/16`; none with `allocateNodeCIDRs: false`
	PodCIDR Ranges `json:"podCIDR,omitzero"`
	// Set `false` where a plugin of your own hands out addresses by itself. Nodes then get no part of `podCIDR`, which
	// only tells kube-proxy what a pod's address is. Fixed at creation.
	// Default: `true`
	//
	// It stays nil for the default. AllocatesNodeCIDRs gives the value in force.
	AllocateNodeCIDRs *bool `json:"allocateNodeCIDRs,omitempty"`
	// The prefix length of each Node's IPv4 part: from 16 to 28, or with `plugin: none` from 8 to 32. Fixed at
	// creation.
	// Default: `24`
	//
	// It stays zero for the default. NodeBits gives the size in force.
	NodeMaskSize int `json:"nodeMaskSize,omitempty"`
	// The Services' addresses: an IPv4 range from /12 to /28, and for dual stack an IPv6 one from /108 to /124.
	// Fixed at creation.
	// Default: `10.96.0.0/12`
	ServiceCIDR Ranges `json:"serviceCIDR,omitzero"`
	// The IPv4 address of the cluster DNS Service, within `serviceCIDR`. Fixed at creation.
	// Default: the tenth of `serviceCIDR`, as for IPv6
	//
	// It stays zero for the default. DNSAddress gives the address in force.
	DNSServiceAddress netip.Addr `json:"dnsAddress,omitzero"`
	// The domain of the Services' names. Fixed at creation.
	// Default: `cluster.local`
	DNSDomain string `json:"dnsDomain,omitempty"`
	// `routed` is a bridge and one route for each Node. With `none`, bring a plugin as an add-on. A running
	// cluster can move from `routed` to `none` with approval, and not the other way.
	// Default: `routed`
	Plugin NetworkPlugin `json:"plugin,omitempty"`
	// How `routed` carries pods' packets between Nodes: directly, or in VXLAN, which crosses routers and networks that
	// filter source addresses. `auto` is what the cluster was created with, and tries direct routes first.
	// Default: `auto`
	//
	// It stays empty for the default.
	Encapsulation Encapsulation `json:"encapsulation,omitempty"`
	// Settings for VXLAN.
	VXLAN VXLAN `json:"vxlan,omitzero"`
	// Set `false` where the plugin replaces kube-proxy.
	// Default: `true`
	//
	// It is never nil after Parse.
	KubeProxy *bool `json:"kubeProxy,omitempty"`
	// What answers cluster DNS.
	// Default: `coredns`
	DNS DNSProvider `json:"dns,omitempty"`
}

// APIServiceAddress is that of the Service kubernetes.
func (n Network) APIServiceAddress() netip.Addr { return n.ServiceCIDR.IPv4.Masked().Addr().Next() }

// NetworkPlugin is what connects pods.
type NetworkPlugin string

// The network plugins.
const (
	PluginRouted NetworkPlugin = "routed"
	PluginNone   NetworkPlugin = "none"
)

// DNSProvider is what answers cluster DNS.
type DNSProvider string

// The DNS providers.
const (
	DNSCoreDNS DNSProvider = "coredns"
	DNSNone    DNSProvider = "none"
)

// Fixed is the part that cannot change after creation.
func (n Network) Fixed() Network {
	return Network{
		PodCIDR: n.PodCIDR, NodeMaskSize: n.NodeMaskSize, ServiceCIDR: n.ServiceCIDR, DNSDomain: n.DNSDomain,
		Plugin: n.Plugin, DNSServiceAddress: n.DNSServiceAddress,
	}
}

func (n *Network) canonicalize() {
	if n.NodeMaskSize == defaultNodeRange {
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
	if n.Encapsulation == EncapsulationAuto {
		n.Encapsulation = ""
	}
	if n.VXLAN.Port == defaultVXLANPort {
		n.VXLAN.Port = 0
	}
}
