package lab

import (
	"context"
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"golang.org/x/net/ipv6"
)

// GatewayIPv6 is Gateway in the other family.
const GatewayIPv6 = "fd77::1"

// ipv6Of pairs 10.77.0.0/16 with fd77::/64, and 10.78.0.0/16 with fd78::/64.
func ipv6Of(address netip.Addr) netip.Addr {
	four := address.As4()
	return netip.AddrFrom16([16]byte{0: 0xfd, 1: 0x77 + four[1] - 77, 14: four[2], 15: four[3]})
}

func (n segment) gatewayIPv6() string { return ipv6Of(n.address(1)).String() }

// AddressIPv6 is the one that the host boots with.
func (h *Host) AddressIPv6() netip.Addr { return ipv6Of(h.Address) }

// FilterSourcesIPv6 is FilterSources for IPv6 alone.
func (l *Lab) FilterSourcesIPv6(ctx context.Context) error {
	return l.DropPackets(ctx, "ip6 saddr != { fd77::/64, fd78::/64, fe80::/10, :: }")
}

// AdvertiseRouter sends one router advertisement on the first segment. Hosts that heed it take a default route, and
// make addresses of their own in the segment's prefix.
func (l *Lab) AdvertiseRouter() error {
	const (
		advertisement, prefixOption = 134, 3
		onLinkAndAutonomous         = 0xc0
		seconds                     = 3600
	)
	lifetime := binary.BigEndian.AppendUint32(nil, seconds)
	message := slices.Concat(
		[]byte{advertisement, 0, 0, 0, 0, 0}, lifetime[2:], make([]byte, 8),
		[]byte{prefixOption, 4, 64, onLinkAndAutonomous}, lifetime, lifetime, make([]byte, 4),
		ipv6Of(firstSegment.address(0)).AsSlice(),
	)
	socket, err := net.ListenIP("ip6:ipv6-icmp", nil)
	if err != nil {
		return err
	}
	defer socket.Close()
	// Hosts take no advertisement that may have crossed a router.
	if err := ipv6.NewPacketConn(socket).SetMulticastHopLimit(255); err != nil {
		return err
	}
	_, err = socket.WriteTo(message, &net.IPAddr{IP: net.IPv6linklocalallnodes, Zone: firstSegment.bridge()})
	return err
}
