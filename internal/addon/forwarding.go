package addon

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"keelson.dev/keelson/spec"
)

// dnsForwarding is where CoreDNS sends the queries that are not for the cluster, in the Corefile's words.
type dnsForwarding struct {
	Upstreams string
	Stubs     []stubDomain
	// Digest stands in the pods' template, so that a change is a rollout, which can be awaited. It is empty for the
	// defaults.
	Digest string
}

type stubDomain struct {
	Zone, Servers string
	// Shared is set for a reverse zone with addresses of the cluster, for which CoreDNS must go on answering.
	Shared bool
}

// forwardingOf checks what it is given, since the Corefile has no quoting that would make any text safe.
func forwardingOf(cluster *spec.Cluster) (dnsForwarding, error) {
	dns, network := cluster.CoreDNS, cluster.Network
	upstreams, err := serverList(dns.Upstreams)
	if err != nil {
		return dnsForwarding{}, err
	}
	forwarding := dnsForwarding{Upstreams: cmp.Or(upstreams, "/etc/resolv.conf")}
	for _, zone := range slices.Sorted(maps.Keys(dns.StubDomains)) {
		servers, err := serverList(dns.StubDomains[zone])
		if err != nil {
			return dnsForwarding{}, err
		}
		if len(validation.IsDNS1123Subdomain(zone)) > 0 {
			return dnsForwarding{}, fmt.Errorf("the stub domain %q is not a domain name", zone)
		}
		addresses := reverseRange(zone)
		shared := network.PodCIDR.Overlaps(addresses) || network.ServiceCIDR.Overlaps(addresses)
		forwarding.Stubs = append(forwarding.Stubs, stubDomain{zone, servers, shared})
	}
	if len(dns.Upstreams)+len(dns.StubDomains) > 0 {
		forwarding.Digest = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, forwarding)))
	}
	return forwarding, nil
}

// reverseRange is the addresses that a zone such as 10.in-addr.arpa names. It is not valid for any other zone.
func reverseRange(zone string) netip.Prefix {
	if digits, isReverse := strings.CutSuffix(zone, ".ip6.arpa"); isReverse {
		return reverseRangeIPv6(strings.Split(digits, "."))
	}
	digits, isReverse := strings.CutSuffix(zone, ".in-addr.arpa")
	octets := strings.Split(digits, ".")
	if !isReverse || len(octets) > 4 {
		return netip.Prefix{}
	}
	slices.Reverse(octets)
	text := strings.Join(octets, ".") + strings.Repeat(".0", 4-len(octets))
	address, _ := netip.ParseAddr(text)
	return netip.PrefixFrom(address, 8*len(octets))
}

func reverseRangeIPv6(nibbles []string) netip.Prefix {
	slices.Reverse(nibbles)
	text := strings.Join(nibbles, "")
	if len(text) != len(nibbles) || len(text) > 32 {
		return netip.Prefix{}
	}
	octets, err := hex.DecodeString(text + strings.Repeat("0", 32-len(text)))
	if err != nil {
		return netip.Prefix{}
	}
	return netip.PrefixFrom(netip.AddrFrom16([16]byte(octets)), 4*len(nibbles))
}

func serverList(servers []string) (string, error) {
	words := make([]string, len(servers))
	for i, text := range servers {
		server, ok := spec.ParseNameServer(text)
		if !ok {
			return "", fmt.Errorf("%q is not a server's address", text)
		}
		words[i] = server.String()
	}
	return strings.Join(words, " "), nil
}
