package spec

import (
	"fmt"
	"math/bits"
	"net/netip"
	"slices"
	"strings"
)

// The sizes of a Service CIDR. kube-apiserver takes at most 20 host bits, and
// cluster DNS has the tenth address.
const (
	widestServiceRange    = 12
	narrowestServiceRange = 28
)

const podKey, serviceKey keyPath = "network.podCIDR", "network.serviceCIDR"

// isDNSName wants lower case. A name that ends in a number is a mistyped IP address.
func isDNSName(name string) bool {
	labels := strings.Split(name, ".")
	return len(name) <= 253 && strings.Trim(labels[len(labels)-1], "0123456789") != "" &&
		!slices.ContainsFunc(labels, func(label string) bool { return !dnsLabel.MatchString(label) })
}

func isHostName(name string) bool {
	if address, err := netip.ParseAddr(name); err == nil {
		return address.Zone() == "" && !address.IsUnspecified() && !address.IsMulticast()
	}
	return isDNSName(name)
}

func (r *report) checkPort(at keyPath, port int) {
	if r.given(at) && (port < 1 || port > 65535) {
		r.add(at, fmt.Sprintf("%d is not a port", port), "use 1 to 65535")
	}
}

func (r *report) checkAPI(c *Cluster) {
	const problem = " is neither a DNS name nor an IP address"
	if endpoint := c.API.Endpoint; endpoint != "" && !isHostName(endpoint) {
		r.add("api.endpoint", quote(endpoint)+problem,
			"write one such as k8s.example.com, without https://, and put the port in api.port")
	}
	for i, name := range c.API.ExtraNames {
		if !isHostName(name) && !isDNSName(strings.TrimPrefix(name, "*.")) {
			r.add(keyPath("api.extraNames").index(i), quote(name)+problem,
				"write one such as k8s.example.com, without https:// or a port")
		}
	}
	r.checkPort("api.port", c.API.Port)
	for _, host := range c.Hosts {
		if listener := listenerOn(host, c.API.Port); listener != "" && host.Has(RoleLoadBalancer) {
			r.add("api.port", fmt.Sprintf("the load balancer on %s cannot have port %d, where %s listens",
				quote(host.Name), c.API.Port, listener),
				fmt.Sprintf("use another port such as %d, or move the loadbalancer role to a host of its own",
					sharedHostAPIPort))
			return
		}
	}
}

// listenerOn names what the host's other roles run on a port.
func listenerOn(host Host, port int) string {
	switch {
	case host.Has(RoleControlPlane) && port == APIServerPort:
		return "the API server"
	case host.Has(RoleControlPlane) && (port == 10257 || port == 10259):
		return "the control plane"
	case host.Has(RoleEtcd) && port >= 2379 && port <= 2381:
		return "etcd"
	case IsNode(host.Roles) && port == LocalProxyPort:
		return "the Node's own proxy to the API"
	case IsNode(host.Roles) && slices.Contains([]int{10248, 10249, 10250, 10256}, port):
		return "the kubelet or kube-proxy"
	}
	return ""
}

func (r *report) checkNetwork(c *Cluster) {
	pods, services := c.Network.PodCIDR.IPv4, c.Network.ServiceCIDR.IPv4
	podsOK, servicesOK := pods.IsValid() && r.checkRange(podKey, pods), r.checkRange(serviceKey, services)
	if r.checkAllocation(c.Network) && podsOK {
		r.checkPodCapacity(podKey, c.Network, c.Hosts)
	}
	if podsOK {
		r.checkHostsOutside(podKey, pods, c.Hosts)
	}
	if servicesOK {
		r.checkHostsOutside(serviceKey, services, c.Hosts)
		r.checkServiceSize(services)
		r.checkDNSAddress("network.dnsAddress", c.Network)
	}
	if podsOK && servicesOK {
		r.checkApart(pods, services)
	}
	r.checkDualStack(c)
	r.checkEncapsulation(c.Network)
	if !isDNSName(c.Network.DNSDomain) {
		r.add("network.dnsDomain", quote(c.Network.DNSDomain)+" is not a DNS name",
			"write one such as cluster.local, with no dot at the end")
	}
}

func (r *report) checkServiceSize(services netip.Prefix) {
	longer := services.Addr().BitLen() - 32
	widest, narrowest := widestServiceRange+longer, narrowestServiceRange+longer
	if services.Bits() < widest || services.Bits() > narrowest {
		r.add(serviceKey, fmt.Sprintf("the Service CIDR %s cannot be a /%d", services.Addr(), services.Bits()),
			fmt.Sprintf("use a size from /%d to /%d", widest, narrowest))
	}
}

func (r *report) checkApart(pods, services netip.Prefix) {
	at := serviceKey
	if !r.given(at) {
		at = podKey
	}
	if pods.Overlaps(services) {
		r.add(at, fmt.Sprintf("the pod CIDR %s overlaps the Service CIDR %s", pods, services), "move one of them")
	}
}

func (r *report) checkRange(at keyPath, prefix netip.Prefix) bool {
	special := func(block string) bool { return netip.MustParsePrefix(block).Overlaps(prefix) }
	blocks, private := []string{"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4"}, "10.0.0.0/8"
	if prefix.Addr().Is6() {
		blocks, private = []string{"::/8", "fe80::/10", "ff00::/8"}, "fd00::/8"
	}
	switch {
	case r.isUnread(at):
	case prefix != prefix.Masked():
		r.add(at, prefix.String()+" does not start at the range's first address", "write "+prefix.Masked().String())
	case slices.ContainsFunc(blocks, special):
		r.add(at, prefix.String()+" holds unspecified, loopback, link-local or multicast addresses",
			"use a private range, such as a part of "+private)
	default:
		return true
	}
	return false
}

// checkAllocation reports whether Nodes get pod CIDRs, and of a size that can be.
func (r *report) checkAllocation(network Network) bool {
	const allocateKey, maskKey keyPath = "network.allocateNodeCIDRs", "network.nodeMaskSize"
	widest, narrowest := network.nodeMasks()
	switch allocates, size := network.AllocatesNodeCIDRs(), network.NodeMaskSize; {
	case !allocates && network.Plugin == PluginRouted:
		r.add(allocateKey, "the routed plugin needs a pod CIDR for each Node",
			"delete it, or set network.plugin: none and bring a plugin of your own")
	case !allocates && r.given(maskKey):
		r.add(maskKey, "network.allocateNodeCIDRs is false, so Nodes get no pod CIDR", "delete one of the two")
	case r.given(maskKey) && (size < widest || size > narrowest):
		r.add(maskKey, fmt.Sprintf("a Node's pod CIDR cannot be a /%d", size),
			fmt.Sprintf("use %d to %d", widest, narrowest))
	default:
		return allocates
	}
	return false
}

func (r *report) checkPodCapacity(at keyPath, network Network, hosts []Host) {
	pods, size := network.PodCIDR.IPv4, network.NodeBits()
	nodes, room := 0, 0
	for _, host := range hosts {
		if IsNode(host.Roles) {
			nodes++
		}
	}
	if pods.Bits() <= size {
		room = 1 << (size - pods.Bits())
	}
	if nodes <= room {
		return
	}
	if mask := keyPath("network.nodeMaskSize"); !r.given(at) && r.given(mask) {
		at = mask
	} else if !r.given(at) {
		at = "hosts"
	}
	r.add(at, fmt.Sprintf("the pod CIDR %s holds %d Nodes at a /%d each, and the file has %d",
		pods, room, size, nodes),
		fmt.Sprintf("set network.podCIDR to a /%d or wider, or raise network.nodeMaskSize, before the cluster "+
			"is created",
			size-bits.Len(uint(nodes-1))))
}

func (r *report) checkHostsOutside(rangeKey keyPath, prefix netip.Prefix, hosts []Host) {
	for i, host := range hosts {
		if prefix.Contains(host.InternalAddress) {
			r.addInside(r.internalAddressKey(keyPath("hosts").index(i)), host.InternalAddress, rangeKey, prefix)
		}
	}
}

func (r *report) addInside(at keyPath, address netip.Addr, rangeKey keyPath, prefix netip.Prefix) {
	r.add(at, fmt.Sprintf("%s lies inside %s, %s", address, rangeKey, prefix),
		"set "+string(rangeKey)+" to a range that no host uses")
}

// internalAddressKey is the key from which a host's internal address came.
func (r *report) internalAddressKey(host keyPath) keyPath {
	if at := host.key("internalAddress"); r.given(at) {
		return at
	}
	return host.key("address")
}
