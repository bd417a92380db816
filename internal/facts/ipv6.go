package facts

import (
	"net/netip"
	"slices"
	"strings"
)

// IPv6Address is one of a machine's global or unique local addresses.
type IPv6Address struct {
	// Prefix is the address, with the length of its network's prefix.
	Prefix netip.Prefix
	// Beside are the IPv4 addresses of its interface.
	Beside []netip.Addr
	// OnMain is set where that interface has the IPv4 default route.
	OnMain bool
	// Dynamic addresses come from a router or from DHCPv6. Temporary ones are replaced every day or so.
	Dynamic, Temporary, Deprecated bool
	// Tentative is set until duplicate address detection has passed, and Duplicate once it has failed.
	Tentative, Duplicate bool
}

// readIPv6 takes "ADDRESS/BITS IPV4,… FLAG…", with the flags as ip prints them.
func (h *Host) readIPv6(line string) {
	words := strings.Fields(line)
	if len(words) < 2 {
		return
	}
	// The address of a point-to-point link has no length.
	if !strings.Contains(words[0], "/") {
		words[0] += "/128"
	}
	prefix, err := netip.ParsePrefix(words[0])
	if err != nil || !prefix.Addr().Is6() || !prefix.Addr().IsGlobalUnicast() {
		return
	}
	is := func(flag string) bool { return slices.Contains(words[2:], flag) }
	address := IPv6Address{
		Prefix: prefix, OnMain: is("main"), Dynamic: is("dynamic"), Temporary: is("temporary"),
		Deprecated: is("deprecated"), Tentative: is("tentative"), Duplicate: is("dadfailed"),
	}
	for text := range strings.SplitSeq(words[1], ",") {
		if beside, err := netip.ParseAddr(text); err == nil {
			address.Beside = append(address.Beside, beside)
		}
	}
	h.IPv6 = append(h.IPv6, address)
}
