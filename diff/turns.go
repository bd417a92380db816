package diff

import (
	"slices"

	"keelson.dev/keelson/spec"
)

// inTurns hands hosts to do in batches that keep within rollout.maxUnavailable.
func (p *planner) inTurns(hosts []*host, work func(*host) string, obstacles func(*host) []obstacle, do func([]*host)) {
	rank := func(h *host) int {
		switch {
		case p.unavailable(h):
			return 0
		case inPlane(h.allRoles()):
			return 1
		}
		return 2
	}
	slices.SortStableFunc(hosts, func(a, b *host) int { return rank(a) - rank(b) })
	workers, down := 0, map[*host]bool{}
	for _, h := range p.hosts {
		if h.active(spec.RoleWorker) {
			workers++
			// One that is leaving may be waiting for this very work.
			if p.unavailable(h) && (h.wants(spec.RoleWorker) || h.successor != nil) {
				down[h] = true
			}
		}
	}
	limit := p.spec.Rollout.MaxUnavailable.Of(workers)
	var batch []*host
	flush := func() {
		if len(batch) > 0 {
			do(batch)
		}
		for _, h := range batch {
			delete(down, h)
		}
		batch = nil
	}
	for _, h := range hosts {
		alone, counts := inPlane(h.allRoles()) || p.ceph(h.name()).stores(), h.active(spec.RoleWorker) && !down[h]
		if alone || counts && len(down) >= limit {
			flush()
		}
		all := obstacles(h)
		if counts && len(down) >= limit {
			all = append(all, waiting("rollout.maxUnavailable is %d, with %s down already", limit, count(len(down), "worker")))
		}
		if p.blocked(h, work(h), all...) {
			continue
		}
		batch, down[h] = append(batch, h), true
		if alone {
			flush()
		}
	}
	flush()
}

func (p *planner) unavailable(h *host) bool {
	node := p.nodes[h.name()]
	return h.record.Node && (node.OurCordon || !node.Joined(p.spec.Network.Plugin) || len(p.state.Cluster.Storage[h.name()].Parked) > 0)
}
