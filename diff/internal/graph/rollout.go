package graph

import (
	"slices"

	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/world"
)

// Rollout hands hosts to do in batches that keep within rollout.maxUnavailable.
func (b *Builder) Rollout(
	hosts []*world.Host,
	work func(*world.Host) string,
	obstacles func(*world.Host) []obstacle.Obstacle,
	do func([]*world.Host),
) {
	rank := func(h *world.Host) int {
		switch {
		case b.TakesNoPods(h):
			return 0
		case world.InPlane(h.AllRoles()):
			return 1
		}
		return 2
	}
	slices.SortStableFunc(hosts, func(a, b *world.Host) int { return rank(a) - rank(b) })
	room := b.countBudget()
	var batch []*world.Host
	// A cordoned Node counts as down, and may still run its pods.
	running := 0
	flush := func() {
		if len(batch) > 0 {
			do(batch)
		}
		for _, h := range batch {
			// Someone else's cordon stays.
			if node := b.Nodes[h.Name()]; !node.Cordoned || b.In.Seen.Nodes[h.Name()].OurCordon {
				delete(room.down, h)
			}
		}
		batch, running = nil, 0
	}
	for _, h := range hosts {
		alone := world.InPlane(h.AllRoles()) || b.Ceph(h.Name()).Stores()
		if alone || room.exceededBy(h).Kind != "" || running >= room.limit {
			flush()
		}
		if b.Blocked(h, work(h), append(obstacles(h), room.exceededBy(h))...) {
			continue
		}
		batch = append(batch, h)
		room.down[h] = true
		if !b.Unavailable(h) {
			running++
		}
		if alone {
			flush()
		}
	}
	flush()
}
