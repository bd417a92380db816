package diff_test

import (
	"net/netip"

	"keelson.dev/keelson/internal/facts"
)

// ipv6Of gives the machine at 198.51.100.11 the address 2001:db8::b.
func ipv6Of(address netip.Addr) []facts.IPv6Address {
	own := netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, 15: address.As4()[3]})
	return []facts.IPv6Address{{Prefix: netip.PrefixFrom(own, 64), OnMain: true}}
}
