// Package etcdcare plans snapshots and the care of etcd's space, and says whether etcd can spare a member.
package etcdcare

import (
	"fmt"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/quorum"
)

// CanRemoveMember is an obstacle when etcd cannot spare the host's member.
func CanRemoveMember(b *graph.Builder, h *world.Host) obstacle.Obstacle {
	if member, listed := b.Member(h); listed {
		return b.QuorumHazard(h, "remove", b.CanRemove(b.Etcd, member.ID))
	}
	return b.QuorumHazard(h, "remove", quorum.Present(b.Etcd))
}

// Warnings reports what is wrong with etcd that no step fixes.
func Warnings(b *graph.Builder) (warnings []string) {
	known := map[uint64]bool{}
	for _, h := range b.Plane {
		if member, listed := b.In.Seen.Etcd.Member(h.Name(), h.Entry.InternalAddress); listed && h.Recorded.Claimed {
			known[member.ID] = true
		}
		if h.Installed(component.Snapshots) && h.Found.Units[component.SnapshotService].Failed {
			warnings = append(warnings,
				fmt.Sprintf("the last scheduled snapshot on %s failed; `journalctl -u %s` there says why",
					h.Name(), component.SnapshotService))
		}
	}
	for _, member := range b.In.Seen.Etcd.Members {
		if !known[member.ID] {
			warnings = append(warnings, fmt.Sprintf(
				"etcd has a member that Keelson does not know, %s (%x), and it counts towards quorum; "+
					"if it is not wanted, run `etcdctl member remove %[2]x`",
				member.Label(), member.ID))
		}
	}
	return append(warnings, spaceWarnings(b)...)
}

// HoldUnknownQuorum reports an etcd that cannot be seen even when no other work needs it.
func HoldUnknownQuorum(b *graph.Builder) {
	if seen := b.In.Seen.Etcd; !seen.Quorum.Known() {
		b.Blocked(nil, "check etcd", obstacle.Of(quorum.Present(seen)))
	}
}
