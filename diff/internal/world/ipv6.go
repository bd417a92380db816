package world

import (
	"cmp"

	"keelson.dev/keelson/internal/preflight"
	"keelson.dev/keelson/spec"
)

// resolveIPv6 fills in the IPv6 address of a Node in a dual-stack cluster. A member that has lost its own keeps it
// in its files and the others' routes, so that nothing restarts for an address that may come back.
func (h *Host) resolveIPv6(network spec.Network) {
	if !network.DualStack() || !spec.IsNode(h.Wanted) && !h.Record.Node {
		return
	}
	used := h.Record.Entry.InternalAddressIPv6
	if h.Presence == Away || h.Presence == Foreign {
		h.Entry.InternalAddressIPv6 = cmp.Or(used, h.Entry.InternalAddressIPv6)
		return
	}
	address, failure := preflight.IPv6Address(network, h.Entry, used, h.Seen)
	h.Entry.InternalAddressIPv6 = cmp.Or(address, used)
	if err := failure.Err(); err != nil && spec.IsNode(h.Wanted) {
		h.noIPv6 = err.Error()
		h.Problem = cmp.Or(h.Problem, h.noIPv6)
	}
}
