package diff

import (
	"net/netip"

	"keelson.dev/keelson/spec"
)

// podRanges hands out the pod ranges that are free, lowest first.
type podRanges struct {
	all, next netip.Prefix
	taken     map[netip.Prefix]bool
}

func (p *planner) podRanges() *podRanges {
	all := p.spec.Network.PodCIDR
	ranges := &podRanges{all: all, next: netip.PrefixFrom(all.Addr(), spec.NodePrefixBits), taken: map[netip.Prefix]bool{}}
	for _, h := range p.hosts {
		ranges.taken[h.podCIDR] = true
	}
	for _, node := range p.nodes {
		ranges.taken[node.PodCIDR] = true
	}
	return ranges
}

// take gives no valid prefix when none is left.
func (r *podRanges) take() netip.Prefix {
	for r.all.Contains(r.next.Addr()) {
		candidate, bytes := r.next, r.next.Addr().As4()
		bytes[3] = 255
		r.next = netip.PrefixFrom(netip.AddrFrom4(bytes).Next(), spec.NodePrefixBits)
		if !r.taken[candidate] {
			return candidate
		}
	}
	return netip.Prefix{}
}

// allot gives a pod range to each of the hosts that will need one.
func (p *planner) allot(hosts []*host) {
	if p.spec.Network.Plugin != spec.PluginRouted {
		return
	}
	var ranges *podRanges
	for _, h := range hosts {
		if h.podCIDR.IsValid() || !spec.IsNode(h.wanted) || h.presence == away {
			continue
		}
		// A Node that outlives its host, or comes back with a snapshot, cannot be given another range.
		if old := h.predecessor; old != nil && old.name() == h.name() && old.podCIDR.IsValid() {
			h.podCIDR = old.podCIDR
			continue
		}
		if node := p.nodes[h.name()]; node.PodCIDR.IsValid() && h.predecessor == nil && !p.layout.Routes[node.PodCIDR].IsValid() {
			h.podCIDR = node.PodCIDR
			continue
		}
		if ranges == nil {
			ranges = p.podRanges()
		}
		h.podCIDR = ranges.take()
	}
}
