package facts_test

import (
	"net/netip"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
)

func TestIPv6AddressesAndRoutes(t *testing.T) {
	host := expect.Must(facts.Parse(`address6 2001:db8::1/64 -,198.51.100.1 main scope global temporary dynamic
address6 fd00::1/64 - scope global dadfailed tentative deprecated
address6 fd00::2 - peer fd00::3/128 scope global
address6 fe80::1/64 - main
fitness
other-route default via fe80::1 dev eth0 proto ra metric 1024 expires 1798sec pref medium
other-route 2001:db8::/64 dev eth0 proto kernel metric 256 pref medium
other-route fd00::3 via 2001:db8::9 dev eth0 metric 1024 pref medium
end
`))
	address, prefix := netip.MustParseAddr, netip.MustParsePrefix
	expect.Same(t, []facts.IPv6Address{
		{
			Prefix: prefix("2001:db8::1/64"), Beside: []netip.Addr{address("198.51.100.1")},
			OnMain: true, Temporary: true, Dynamic: true,
		},
		{Prefix: prefix("fd00::1/64"), Duplicate: true, Tentative: true, Deprecated: true},
		{Prefix: prefix("fd00::2/128")},
	}, host.IPv6)
	expect.Same(t, []facts.Route{
		{To: prefix("2001:db8::/64"), Device: "eth0"},
		{To: prefix("fd00::3/128"), Via: address("2001:db8::9"), Device: "eth0"},
	}, host.Fitness.RoutesIPv6)
	expect.Same(t, 0, len(host.Addresses)+len(host.Fitness.Routes))
}
