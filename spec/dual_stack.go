package spec

import (
	"cmp"
	"fmt"
	"math/big"
	"net/netip"
)

// The sizes of IPv6 ranges.
const (
	defaultNodeRangeIPv6 = 64
	// mostNodeBits is how much longer than the cluster's the controller manager lets a Node's IPv6 prefix be.
	mostNodeBits = 16
	// familyBits is how much longer an IPv6 prefix is than an IPv4 one with as many addresses.
	familyBits = 128 - 32
)

// DualStack reports whether pods, Services and Nodes have IPv6 beside IPv4.
func (n Network) DualStack() bool { return n.PodCIDR.IPv6.IsValid() }

// NodeBitsIPv6 is the prefix length of each Node's IPv6 pod CIDR: 64, or more where the range would otherwise
// hold fewer Nodes than the IPv4 one does.
func (n Network) NodeBitsIPv6() int {
	return max(defaultNodeRangeIPv6, n.PodCIDR.IPv6.Bits()+min(n.NodeBits()-n.PodCIDR.IPv4.Bits(), mostNodeBits))
}

// NodeRanges gives a Node's pod CIDRs from its IPv4 one. The nth part of one range goes with the nth of the other,
// so only the first is allotted and stored.
func (n Network) NodeRanges(part netip.Prefix) Ranges {
	if !n.DualStack() || !n.PodCIDR.IPv4.Contains(part.Addr()) {
		return Ranges{IPv4: part}
	}
	number := func(prefix netip.Prefix) *big.Int { return new(big.Int).SetBytes(prefix.Addr().AsSlice()) }
	size := n.NodeBitsIPv6()
	offset := new(big.Int).Sub(number(part), number(n.PodCIDR.IPv4))
	offset.Rsh(offset, uint(32-n.NodeBits())).Lsh(offset, uint(128-size))
	var first [16]byte
	offset.Add(offset, number(n.PodCIDR.IPv6)).FillBytes(first[:])
	return Ranges{part, netip.PrefixFrom(netip.AddrFrom16(first), size)}
}

// SysctlForIPv6 gives the value that a kernel parameter has on every Node because the cluster is dual-stack.
func (n Network) SysctlForIPv6(name string) (value string, needed bool) {
	switch name {
	case "net.ipv6.conf.all.forwarding", "net.ipv6.conf.default.forwarding", "net.bridge.bridge-nf-call-ip6tables":
		return "1", n.DualStack()
	}
	return "", false
}

// checkDualStack judges the IPv6 ranges, and the hosts' IPv6 addresses.
func (r *report) checkDualStack(c *Cluster) {
	pods, services := c.Network.PodCIDR, c.Network.ServiceCIDR
	if r.isUnread(podKey) || r.isUnread(serviceKey) {
		return
	}
	const half = "this has an IPv6 range, and %s has none"
	const both = "give %s one too, as in [%s, %q], or take this one out"
	switch {
	case pods.IPv6.IsValid() && services.IPv6.IsValid():
		r.checkIPv6Ranges(c.Network)
	case pods.IPv6.IsValid():
		r.add(podKey, fmt.Sprintf(half, serviceKey), fmt.Sprintf(both, serviceKey, services, "fd00:96::/112"))
	case services.IPv6.IsValid():
		r.add(serviceKey, fmt.Sprintf(half, podKey),
			fmt.Sprintf(both, podKey, cmp.Or(pods.String(), "10.244.0.0/16"), "fd00:244::/56"))
	}
	r.checkIPv6Addresses(c)
	if c.Network.DualStack() {
		r.checkIPv6IsOn(c.Hosts)
	}
}

func (r *report) checkIPv6IsOn(hosts []Host) {
	for i, host := range hosts {
		for written, value := range host.Sysctls {
			if IsNode(host.Roles) && sysctlName(written) == "net.ipv6.conf.all.disable_ipv6" &&
				sysctlValue(value) != "0" {
				r.add(keyPath("hosts").index(i).key("sysctls").key(written),
					"this turns off IPv6, which the Nodes of a dual-stack cluster need", "delete it")
			}
		}
	}
}

func (r *report) checkIPv6Ranges(network Network) {
	pods, services := network.PodCIDR.IPv6, network.ServiceCIDR.IPv6
	podsOK, servicesOK := r.checkRange(podKey, pods), r.checkRange(serviceKey, services)
	widest, narrowest := defaultNodeRangeIPv6-mostNodeBits, network.PodCIDR.IPv4.Bits()+familyBits
	sizes := fmt.Sprintf("use a size from /%d to /%d, such as a /56", widest, narrowest)
	switch {
	case !podsOK:
	case pods.Bits() < widest:
		r.add(podKey, fmt.Sprintf("%s is too large: Kubernetes cuts it into %d parts at most",
			pods, 1<<mostNodeBits), sizes)
	case pods.Bits() > narrowest:
		r.add(podKey, fmt.Sprintf("%s is too small: it has fewer addresses than %s, and each pod needs one of both",
			pods, network.PodCIDR.IPv4), sizes)
	}
	if servicesOK {
		r.checkServiceSize(services)
	}
	if podsOK && servicesOK {
		r.checkApart(pods, services)
	}
}

func (r *report) checkIPv6Addresses(c *Cluster) {
	const remedy = "write the global or unique local address at which the other Nodes reach this one"
	taken := firstUses{}
	for i, host := range c.Hosts {
		at, address := keyPath("hosts").index(i).key("internalAddressIPv6"), host.InternalAddressIPv6
		// That is the Node's too, unless another is stated.
		login, _ := netip.ParseAddr(host.Address)
		if !address.IsValid() && login.Unmap().Is6() && login.IsGlobalUnicast() && c.Network.DualStack() {
			at, address = keyPath("hosts").index(i).key("address"), login.WithZone("")
		}
		switch {
		case !address.IsValid():
		case !c.Network.DualStack() && !c.Network.ServiceCIDR.IPv6.IsValid():
			r.add(at, "the cluster has no IPv6 ranges",
				"delete it, or give network.podCIDR and network.serviceCIDR one each before the cluster is created")
		case address.Unmap().Is4():
			r.add(at, address.String()+" is not an IPv6 address", "move it to internalAddress")
		case !address.IsGlobalUnicast() || address.Zone() != "":
			r.add(at, "this is a loopback, link-local, multicast or unspecified address, or has a zone", remedy)
		case c.Network.PodCIDR.Contains(address):
			r.addInside(at, address, podKey, c.Network.PodCIDR.IPv6)
		case c.Network.ServiceCIDR.Contains(address):
			r.addInside(at, address, serviceKey, c.Network.ServiceCIDR.IPv6)
		default:
			taken.claim(r, at, address.String(), "the address "+address.String(), "give each host its own")
		}
	}
}
