package preflight_test

import (
	"net/netip"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/preflight"
	"keelson.dev/keelson/spec"
)

const dualRanges = `podCIDR: [10.244.0.0/16, "fd00:244::/56"], serviceCIDR: [10.96.0.0/12, "fd00:96::/112"]`

// withIPv6 reads addresses as the probe prints them, with semicolons between them. OWN is the internal address.
func withIPv6(t *testing.T, lines string) []facts.IPv6Address {
	t.Helper()
	lines = strings.NewReplacer("; ", "\naddress6 ", "OWN", "198.51.100.1").Replace(lines)
	have, err := facts.Parse("address6 " + lines + "\nend\n")
	if err != nil {
		t.Fatal(err)
	}
	return have.IPv6
}

func TestWhichIPv6AddressANodeTakes(t *testing.T) {
	network := newWorld(t, "network: {"+dualRanges+"}", threeHosts).cluster.Network
	const two = "fd01::1/64 OWN; fd01::2/64 OWN"
	for name, c := range map[string]struct{ has, stated, used, login, want string }{
		"the lowest":                  {has: two, want: "fd01::1"},
		"the one in use":              {has: two, used: "fd01::2", want: "fd01::2"},
		"the one in use, deprecated":  {has: two + " deprecated", used: "fd01::2", want: "fd01::2"},
		"another, once that is gone":  {has: two, used: "fd01::3", want: "fd01::1"},
		"the one that SSH goes to":    {has: two, login: "fd01::2", want: "fd01::2"},
		"the stated one":              {has: two + "; fd::1/64 -", stated: "fd::1", used: "fd01::2", want: "fd::1"},
		"no temporary one":            {has: "fd01::1/64 OWN temporary; fd01::2/64 OWN dynamic", want: "fd01::2"},
		"no deprecated one":           {has: "fd01::1/64 OWN deprecated; fd01::2/64 OWN dynamic", want: "fd01::2"},
		"a static one first":          {has: "fd01::1/64 OWN dynamic; fd01::2/64 OWN", want: "fd01::2"},
		"none that may float":         {has: "fd01::1/128 OWN; fd01::2/64 OWN dynamic", want: "fd01::2"},
		"beside the internal address": {has: "fd01::1/64 - main; fd01::2/64 OWN dynamic", want: "fd01::2"},
		"else by the default route":   {has: "fd01::1/64 -; fd01::2/64 - main", want: "fd01::2"},

		"none":                 {has: "fe80::1/64 OWN", want: "the machine has no IPv6 address, and"},
		"only the bridge's":    {has: "fd00:244::1/64 -", want: "no IPv6 address outside network.podCIDR"},
		"only a VPN's":         {has: "fd02::1/64 -", want: "has [fd02::1]; set internalAddressIPv6"},
		"only a temporary one": {has: "fd01::1/64 OWN temporary", want: "fd01::1 is temporary"},
		"a stated duplicate":   {has: two + " dadfailed", stated: "fd01::2", want: "duplicate address detection"},
		"not the stated one":   {has: two, stated: "fd01::3", want: "no address fd01::3; the machine has [fd01::1"},
	} {
		entry := spec.Host{Address: c.login, InternalAddress: netip.MustParseAddr("198.51.100.1")}
		entry.InternalAddressIPv6, _ = netip.ParseAddr(c.stated)
		used, _ := netip.ParseAddr(c.used)
		got, found := preflight.IPv6Address(network, entry, used, facts.Host{IPv6: withIPv6(t, c.has)})
		want, _ := netip.ParseAddr(c.want)
		if err := found.Err(); got != want || want.IsValid() != (err == nil) ||
			err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v and %v, want %s", name, got, err, c.want)
		}
	}
}

func TestTheChecksOfADualStackCluster(t *testing.T) {
	route := func(to string) fault {
		return func(h *facts.Host) {
			h.Fitness.RoutesIPv6 = append(h.Fitness.RoutesIPv6, facts.Route{
				To: netip.MustParsePrefix(to), Device: "br0",
			})
		}
	}
	apart := func(h *facts.Host) { h.Fitness.RoutesIPv6 = nil }
	small := func(h *facts.Host) { h.System.SmallMTUs = map[netip.Addr]int{h.Addresses[0]: 1300} }
	for name, c := range map[string]struct {
		way        string
		spoil      fault
		want, text string
	}{
		"a balancer needs no IPv6": {"none", both(), "", ""},
		"a Node does":              {"none", func(h *facts.Host) { h.IPv6 = nil }, "w address failed", "no IPv6"},
		"another segment":          {"none", apart, "w routes failed", "with cp (fd01::11)"},
		"which VXLAN crosses":      {"vxlan", apart, "", ""},
		"a route to pods":          {"none", route("fd00:244:0:1::/64"), "w routes failed", "fd00:244::/56"},
		"a route beyond them":      {"none", route("fd00:244:0:2::/64"), "w routes warning", "overlaps"},
		"a small MTU":              {"none", small, "w routes warning", "its MTU is 1300 and another"},
		"too small for VXLAN":      {"vxlan", small, "w routes warning, w routes warning", "raise it to 1330"},
		"a firewall": {
			"none", func(h *facts.Host) { h.Fitness.Firewalls = []facts.Firewall{facts.UFW} },
			"w firewall warning", "to 10.244.0.0/16 && ufw allow from fd00:244::/56",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "network: {encapsulation: "+c.way+", "+dualRanges+"}", threeHosts)
			for host, address := range map[string]string{"cp": "fd01::11", "w": "fd01::21"} {
				w.machines[host].IPv6 = withIPv6(t, address+"/64 - main")
				route("fd01::/64")(w.machines[host])
			}
			c.spoil(w.machines["w"])
			expect(t, w.site().Verdicts(nil), c.want, c.text)
		})
	}
}
