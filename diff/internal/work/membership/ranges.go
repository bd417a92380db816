package membership

import (
	"encoding/binary"
	"math"
	"net/netip"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/spec"
)

// podRanges hands out the pod CIDRs that are free, lowest first.
type podRanges struct {
	all, next netip.Prefix
	taken     map[netip.Prefix]bool
}

func freeRanges(b *graph.Builder) *podRanges {
	all := b.Spec.Network.PodCIDR.IPv4
	ranges := &podRanges{
		all: all, next: netip.PrefixFrom(all.Addr(), b.Spec.Network.NodeBits()), taken: map[netip.Prefix]bool{},
	}
	for _, h := range b.Hosts {
		ranges.taken[h.PodCIDR] = true
	}
	for _, node := range b.Nodes {
		ranges.taken[node.PodCIDR] = true
	}
	return ranges
}

// take gives no valid prefix when none is left.
func (r *podRanges) take() netip.Prefix {
	for r.all.Contains(r.next.Addr()) {
		candidate, bytes := r.next, r.next.Addr().As4()
		binary.BigEndian.PutUint32(bytes[:], binary.BigEndian.Uint32(bytes[:])|math.MaxUint32>>candidate.Bits())
		r.next = netip.PrefixFrom(netip.AddrFrom4(bytes).Next(), candidate.Bits())
		if !r.taken[candidate] {
			return candidate
		}
	}
	return netip.Prefix{}
}

// Allot gives a pod CIDR to each of the hosts that will need one.
func Allot(b *graph.Builder, hosts []*world.Host) {
	if b.Spec.Network.Plugin != spec.PluginRouted {
		return
	}
	var ranges *podRanges
	for _, h := range hosts {
		if h.PodCIDR.IsValid() || !spec.IsNode(h.Wanted) || h.Presence == world.Away {
			continue
		}
		// A Node that outlives its host, or comes back with a snapshot, cannot be given another range.
		if old := h.Predecessor; old != nil && old.Name() == h.Name() && old.PodCIDR.IsValid() {
			h.PodCIDR = old.PodCIDR
			continue
		}
		node := b.Nodes[h.Name()]
		if node.PodCIDR.IsValid() && h.Predecessor == nil && !b.Layout.Routes[node.PodCIDR].IsValid() {
			h.PodCIDR = node.PodCIDR
			continue
		}
		if ranges == nil {
			ranges = freeRanges(b)
		}
		h.PodCIDR = ranges.take()
	}
}
