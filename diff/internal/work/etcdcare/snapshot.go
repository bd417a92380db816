package etcdcare

import (
	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

// SnapshotFirst makes what follows wait for a snapshot. One serves the whole plan.
func SnapshotFirst(b *graph.Builder) {
	if b.Snapshot == nil {
		b.Snapshot = b.Emit(nil, &step.Step{
			Op:     &op.Snapshot{},
			Reason: "save etcd's data before it is changed",
			Work:   state.WorkSnapshot,
		}, b.Chain)
		b.Chain = b.Snapshot
	}
}

// TakeSnapshots takes those that were asked for.
func TakeSnapshots(b *graph.Builder) {
	for _, name := range b.In.Snapshots {
		if !b.Blocked(nil, "snapshot "+name, obstacle.Of(quorum.Present(b.Etcd)), b.ClusterFailed(state.WorkSnapshot)) {
			b.Chain = b.Emit(nil, &step.Step{
				Op:     &op.Snapshot{Name: name},
				Reason: "save " + name + ", as requested",
				Work:   state.WorkSnapshot,
			}, b.Chain)
		}
	}
}
