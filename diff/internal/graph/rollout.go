package graph

import (
	"slices"

	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/spec"
)

// Rollout hands hosts to do in batches that keep within rollout.maxUnavailable.
func (b *Builder) Rollout(hosts []*world.Host, work func(*world.Host) string, obstacles func(*world.Host) []obstacle.Obstacle, do func([]*world.Host)) {
	rank := func(h *world.Host) int {
		switch {
		case b.Unavailable(h):
			return 0
		case world.InPlane(h.AllRoles()):
			return 1
		}
		return 2
	}
	slices.SortStableFunc(hosts, func(a, b *world.Host) int { return rank(a) - rank(b) })
	workers, down := 0, map[*world.Host]bool{}
	for _, h := range b.Hosts {
		if h.Active(spec.RoleWorker) {
			workers++
			// One that is leaving may be waiting for this very work.
			if b.Unavailable(h) && (h.Wants(spec.RoleWorker) || h.Successor != nil) {
				down[h] = true
			}
		}
	}
	limit := b.Spec.Rollout.MaxUnavailable.Of(workers)
	var batch []*world.Host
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
		alone, counts := world.InPlane(h.AllRoles()) || b.Ceph(h.Name()).Stores(), h.Active(spec.RoleWorker) && !down[h]
		if alone || counts && len(down) >= limit {
			flush()
		}
		all := obstacles(h)
		if counts && len(down) >= limit {
			all = append(all, obstacle.WaitingFor("rollout.maxUnavailable is %d, with %s down already", limit, world.Count(len(down), "worker")))
		}
		if b.Blocked(h, work(h), all...) {
			continue
		}
		batch, down[h] = append(batch, h), true
		if alone {
			flush()
		}
	}
	flush()
}
