package spec

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// CoreDNS adjusts the built-in cluster DNS.
type CoreDNS struct {
	// How many pods answer. With one, names do not resolve while its Node is drained or down.
	// Default: `2`
	//
	// It stays zero for the default.
	Replicas int `json:"replicas,omitempty"`
	// For each domain, the servers that answer for it and all below it, written like `upstreams`.
	StubDomains map[string][]string `json:"stubDomains,omitempty"`
	// The servers for all other names outside the cluster: up to 15, each `IP` or `IP:PORT`.
	// Default: those of each Node's `resolv.conf`
	Upstreams []string `json:"upstreams,omitempty"`
	// Leaves the number of pods to an autoscaler of yours, in place of `replicas`.
	Autoscaled bool `json:"autoscaled,omitempty"`
	// The memory that each pod may use, from `70Mi`.
	// Default: `170Mi`
	//
	// It stays empty for the default.
	MemoryLimit string `json:"memoryLimit,omitempty"`
	// The name of the Service in `kube-system`. It is fixed at creation.
	// Default: `kube-dns`
	//
	// It stays empty for the default.
	ServiceName string `json:"serviceName,omitempty"`
}

// IsZero reports whether the file says nothing of CoreDNS.
func (d CoreDNS) IsZero() bool {
	return d.Replicas == 0 && !d.Autoscaled && d.MemoryLimit+d.ServiceName == "" &&
		len(d.StubDomains)+len(d.Upstreams) == 0
}

// Pods is the number of replicas in force.
func (d CoreDNS) Pods() int { return cmp.Or(d.Replicas, defaultDNSReplicas) }

// Memory is the limit in force.
func (d CoreDNS) Memory() string { return cmp.Or(d.MemoryLimit, defaultDNSMemory) }

// Service is the name in force.
func (d CoreDNS) Service() string { return cmp.Or(d.ServiceName, defaultDNSService) }

const (
	defaultDNSReplicas = 2
	defaultDNSMemory   = "170Mi"
	defaultDNSService  = "kube-dns"
	// leastDNSMemory is what each pod requests.
	leastDNSMemory = "70Mi"
	// maxNameServers is what CoreDNS's forward plugin takes.
	maxNameServers = 15
)

// ParseNameServer reads IP or IP:PORT.
func ParseNameServer(text string) (server netip.AddrPort, ok bool) {
	text = strings.TrimSpace(text)
	server, err := netip.ParseAddrPort(text)
	if err != nil {
		address, _ := netip.ParseAddr(text)
		server = netip.AddrPortFrom(address, 53)
	}
	return netip.AddrPortFrom(server.Addr().Unmap(), server.Port()),
		server.IsValid() && server.Port() != 0 && server.Addr().Zone() == ""
}

// DNSAddress is the IPv4 one of the cluster DNS Service.
func (n Network) DNSAddress() netip.Addr {
	return cmp.Or(n.DNSServiceAddress, tenthOf(n.ServiceCIDR.IPv4))
}

// DNSAddresses are those of the cluster DNS Service, IPv4 first.
func (n Network) DNSAddresses() []netip.Addr {
	if services := n.ServiceCIDR.IPv6; services.IsValid() {
		return []netip.Addr{n.DNSAddress(), tenthOf(services)}
	}
	return []netip.Addr{n.DNSAddress()}
}

func (r *report) checkDNSAddress(at keyPath, network Network) {
	address, services := network.DNSServiceAddress, network.ServiceCIDR.IPv4
	remedy := "write another IPv4 address of " + services.String() + ", or delete the key"
	switch {
	case !address.IsValid():
	case !services.Contains(address):
		r.add(at, address.String()+" lies outside network.serviceCIDR", remedy)
	case address == network.APIServiceAddress():
		r.add(at, address.String()+" is the address of the Service kubernetes", remedy)
	case address == services.Addr() || !services.Contains(address.Next()):
		r.add(at, "no Service can have the first or the last address of the range", remedy)
	}
}

func tenthOf(prefix netip.Prefix) netip.Addr {
	address := prefix.Masked().Addr()
	for range 10 {
		address = address.Next()
	}
	return address
}

func zoneName(written string) string {
	return strings.TrimSuffix(strings.ToLower(strings.TrimSpace(written)), ".")
}

func (d *CoreDNS) canonicalize() {
	if d.Replicas == defaultDNSReplicas {
		d.Replicas = 0
	}
	if d.MemoryLimit == defaultDNSMemory {
		d.MemoryLimit = ""
	}
	if d.ServiceName == defaultDNSService {
		d.ServiceName = ""
	}
	if len(d.StubDomains) == 0 {
		return
	}
	zones := map[string][]string{}
	for written, servers := range d.StubDomains {
		zones[zoneName(written)] = servers
	}
	d.StubDomains = zones
}

func (r *report) checkCoreDNS(at keyPath, c *Cluster) {
	dns, own := c.CoreDNS, c.Network.DNSDomain
	if c.Network.DNS == DNSNone && !dns.IsZero() {
		r.add(at, "network.dns is none, so Keelson runs no CoreDNS", "delete one of the two")
		return
	}
	if r.given(at.key("replicas")) && dns.Replicas < 1 {
		r.add(at.key("replicas"), "no name would resolve", "use 1 or more, or network.dns: none")
	}
	if r.given(at.key("replicas")) && dns.Autoscaled {
		r.add(at.key("replicas"), "autoscaled leaves the number of pods to an autoscaler", "delete one of the two")
	}
	if quantity(dns.Memory()).Cmp(*quantity(leastDNSMemory)) < 0 {
		r.add(at.key("memoryLimit"), quote(dns.MemoryLimit)+" is not an amount of at least "+leastDNSMemory,
			"write one such as 300Mi")
	}
	if len(validation.IsDNS1035Label(dns.Service())) > 0 {
		r.add(at.key("serviceName"), quote(dns.ServiceName)+" is not a Service's name",
			"use lower-case letters, digits and dashes, and begin with a letter")
	}
	r.checkNameServers(at.key("upstreams"), dns.Upstreams, c.Network)
	taken := firstUses{}
	for _, written := range slices.Sorted(maps.Keys(dns.StubDomains)) {
		at, zone := at.key("stubDomains").key(written), zoneName(written)
		below := func(parent string) bool { return strings.HasSuffix("."+zone, "."+parent) }
		switch {
		case zone == "" || zone == "in-addr.arpa" || zone == "ip6.arpa":
			r.add(at, "this stands for every name, or every address", "use upstreams, or a narrower domain")
		case !isDNSName(zone):
			r.add(at, "this is not a DNS name", "write one such as corp.example.com, which covers all below it")
		case zone == own || below("svc."+own) || below("pod."+own):
			r.add(at, "the cluster's own names would not resolve", "use a domain outside "+own)
		default:
			taken.claim(r, at, zone, "the domain "+quote(zone), "give it once, with a list of servers")
		}
		r.checkNameServers(at, dns.StubDomains[written], c.Network)
	}
}

func (r *report) checkNameServers(at keyPath, servers []string, network Network) {
	if len(servers) > maxNameServers {
		r.add(at, pastLimit(len(servers), "servers", maxNameServers), "list fewer")
	}
	for i, text := range servers {
		server, ok := ParseNameServer(text)
		switch address := server.Addr(); {
		case !ok:
			r.add(at.index(i), quote(text)+" is not a server's address", "write IP or IP:PORT, one an item")
		case !address.Is4() && !network.DualStack():
			r.add(at.index(i), "the cluster network is IPv4 only", "use an IPv4 address")
		case address.IsLoopback() || address.IsUnspecified() || address.IsMulticast() ||
			address.Is6() && address.IsLinkLocalUnicast():
			r.add(at.index(i), fmt.Sprintf("CoreDNS cannot reach %s from its pod", address),
				"use an address that pods can reach")
		case slices.Contains(network.DNSAddresses(), address):
			r.add(at.index(i), "this is cluster DNS itself, so a query would never end", "use another server")
		}
	}
}
