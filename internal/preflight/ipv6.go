package preflight

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// IPv6Address is the one that a Node of a dual-stack cluster is to have: the one that the file states, else the one
// that it has used so far, else the best that the machine has. The entry has its internal address filled in.
// Without one that can be used, there is a failure instead.
func IPv6Address(network spec.Network, entry spec.Host, used netip.Addr, have facts.Host) (netip.Addr, Findings) {
	const useAnother = "set internalAddressIPv6 to one that the other Nodes can reach"
	var found Findings
	usable := slices.DeleteFunc(slices.Clone(have.IPv6), func(address facts.IPv6Address) bool {
		own := address.Prefix.Addr()
		return flawOf(address) != "" || network.PodCIDR.Contains(own) || network.ServiceCIDR.Contains(own)
	})
	if stated := entry.InternalAddressIPv6; stated.IsValid() {
		switch i := slices.IndexFunc(have.IPv6, is(stated)); {
		case i < 0:
			found.add(Address, Failed, "give it that address, or "+useAnother,
				"the machine has no address %s%s", stated, only(usable))
		case flawOf(have.IPv6[i]) != "":
			found.add(Address, Failed, useAnother, "its address %s %s", stated, flawOf(have.IPv6[i]))
		default:
			return stated, nil
		}
		return netip.Addr{}, found
	}
	// What is no address matches none.
	login, _ := netip.ParseAddr(entry.Address)
	for _, address := range []netip.Addr{used, login} {
		if slices.ContainsFunc(usable, is(address)) {
			return address, nil
		}
	}
	if best := bestOf(usable, entry.InternalAddress); best.IsValid() {
		return best, nil
	}
	const give = "give its interface a global or unique local one; a link-local one does not do"
	switch flawed := slices.IndexFunc(have.IPv6, func(a facts.IPv6Address) bool { return flawOf(a) != "" }); {
	case len(usable) > 0:
		found.add(Address, Failed, useAnother, "the interface of %s has no IPv6 address to use for dual stack%s",
			entry.InternalAddress, only(usable))
	case flawed >= 0:
		found.add(Address, Failed, give, "the machine has no IPv6 address to use for dual stack: %s %s",
			have.IPv6[flawed].Prefix.Addr(), flawOf(have.IPv6[flawed]))
	case len(have.IPv6) > 0:
		found.add(Address, Failed, give, "the machine has no IPv6 address outside network.podCIDR and "+
			"network.serviceCIDR, and a dual-stack cluster needs one")
	default:
		found.add(Address, Failed, give, "the machine has no IPv6 address, and a dual-stack cluster needs one")
	}
	return netip.Addr{}, found
}

func is(wanted netip.Addr) func(facts.IPv6Address) bool {
	return func(address facts.IPv6Address) bool { return address.Prefix.Addr() == wanted }
}

func flawOf(address facts.IPv6Address) string {
	switch {
	case address.Duplicate:
		return "is another machine's too, as duplicate address detection has found"
	case address.Temporary:
		return "is temporary, and would be gone within days"
	}
	return ""
}

// only ends a message with the addresses that there are.
func only(addresses []facts.IPv6Address) string {
	if len(addresses) == 0 {
		return ""
	}
	var all []netip.Addr
	for _, address := range addresses {
		all = append(all, address.Prefix.Addr())
	}
	return fmt.Sprintf("; the machine has %v", all)
}

// bestOf looks only at two interfaces, since any other may be a VPN's or a container engine's.
func bestOf(usable []facts.IPv6Address, internal netip.Addr) netip.Addr {
	candidates := slices.DeleteFunc(slices.Clone(usable), func(address facts.IPv6Address) bool {
		return address.Deprecated || !address.OnMain && !slices.Contains(address.Beside, internal)
	})
	if len(candidates) == 0 {
		return netip.Addr{}
	}
	// The first drawback weighs most. A single address may be one that floats between hosts.
	drawbacks := func(a facts.IPv6Address) (weight int) {
		elsewhere := !slices.Contains(a.Beside, internal)
		for _, has := range []bool{elsewhere, a.Tentative, a.Prefix.IsSingleIP(), a.Dynamic} {
			weight *= 2
			if has {
				weight++
			}
		}
		return weight
	}
	return slices.MinFunc(candidates, func(a, b facts.IPv6Address) int {
		return cmp.Or(cmp.Compare(drawbacks(a), drawbacks(b)), a.Prefix.Addr().Compare(b.Prefix.Addr()))
	}).Prefix.Addr()
}

// ipv6Of is IPv6Address for any host. One that needs none gets neither an address nor a failure.
func (s *Site) ipv6Of(h host) (netip.Addr, Findings) {
	if !s.cluster.Network.DualStack() || !spec.IsNode(h.Roles) {
		return netip.Addr{}, nil
	}
	var used netip.Addr
	if !h.isNew() {
		used = h.have.Marker.AddressIPv6
	}
	return IPv6Address(s.cluster.Network, h.Host, used, h.have)
}

// fragments warns where IPv6's least MTU leaves no room for VXLAN.
func (s *Site) fragments(h host) (found Findings) {
	if !s.cluster.Network.DualStack() || s.cluster.Network.Plugin != spec.PluginRouted ||
		h.mtu() >= component.SmallestWholeMTU {
		return nil
	}
	if way := s.encapsulation(); way == spec.EncapsulationVXLAN || way == spec.EncapsulationAuto {
		const remedy = "raise it to %d or more, or let IPv4 fragments pass between the Nodes"
		found.add(Routes, Warning, fmt.Sprintf(remedy, component.SmallestWholeMTU),
			"its MTU is %d and IPv6 needs %d in pods, so VXLAN would send their largest packets in fragments",
			h.mtu(), component.SmallestIPv6MTU)
	}
	return found
}
