package component

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"keelson.dev/keelson/spec"
)

const (
	forwardIPv6Script  = ScriptDir + "/forward-ipv6"
	routeTableIPv6Path = ConfigDir + "/routes6"
	// SmallestIPv6MTU is the one below which the kernel takes IPv6 off a link.
	SmallestIPv6MTU = 1280
	// SmallestWholeMTU is the least that a dual-stack host needs for VXLAN's packets to travel unfragmented.
	SmallestWholeMTU = SmallestIPv6MTU + vxlanOverhead
)

// SpareAddress is one of a Node's IPv6 pod CIDR that is neither the gateway's nor ever a pod's.
func SpareAddress(part netip.Prefix) netip.Addr { return part.Addr().Next().Next() }

// nodeAddresses are those that a host's Node reports, IPv4 first.
func nodeAddresses(host spec.Host) []string {
	if host.InternalAddressIPv6.IsValid() {
		return []string{host.InternalAddress.String(), host.InternalAddressIPv6.String()}
	}
	return []string{host.InternalAddress.String()}
}

// ClusterDNS are the servers that pods are given. A DNS Service of the user's own may have only the first address.
func ClusterDNS(network spec.Network) []netip.Addr {
	if network.DNS == spec.DNSNone {
		return []netip.Addr{network.DNSAddress()}
	}
	return network.DNSAddresses()
}

// routeTableIPv6 has each Node's IPv4 address too, from which its end of the tunnel follows.
func (l *Layout) routeTableIPv6() File {
	if !l.Spec.Network.DualStack() {
		return File{}
	}
	var table []byte
	for _, prefix := range slices.SortedFunc(maps.Keys(l.Routes), netip.Prefix.Compare) {
		part := l.Spec.Network.NodeRanges(prefix).IPv6
		if via, routed := l.Routes[part]; routed {
			table = fmt.Appendln(table, part, via, l.Routes[prefix])
		}
	}
	return publicFile(routeTableIPv6Path, table)
}

// clusterIPv6 is what the routes' script knows of IPv6.
type clusterIPv6 struct {
	Pods, Services, Table, Forward string
	Protocol                       int
}

// clusterIPv6 is nil for an IPv4 cluster, whose script has none of it.
func (l *Layout) clusterIPv6() *clusterIPv6 {
	network := l.Spec.Network
	if !network.DualStack() {
		return nil
	}
	return &clusterIPv6{
		network.PodCIDR.IPv6.String(), network.ServiceCIDR.IPv6.String(), routeTableIPv6Path, forwardIPv6Script,
		RouteProtocol,
	}
}

// nodeIPv6 is one Node's part in that.
type nodeIPv6 struct {
	Own               netip.Prefix
	Gateway, FirstPod netip.Addr
	// Address is empty while it is not known.
	Address string
}

func (l *Layout) nodeIPv6(machine Machine) *nodeIPv6 {
	own := l.Spec.Network.NodeRanges(machine.PodCIDR).IPv6
	if !own.IsValid() {
		return nil
	}
	node := &nodeIPv6{Own: own, Gateway: own.Addr().Next(), FirstPod: SpareAddress(own).Next()}
	if address := machine.Entry.InternalAddressIPv6; address.IsValid() {
		node.Address = address.String()
	}
	return node
}
