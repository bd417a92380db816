package intent

import (
	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/state"
)

// AdoptDigest renames a commit that the first release accepted under another digest, so that nothing
// takes it for a new one: its approval stands, and a creation goes on.
func AdoptDigest(b *graph.Builder) {
	before, digest := b.In.State, b.In.Target.Digest
	if before.Accepted == nil || before.Accepted.Render != 0 || before.Accepted.Digest == digest {
		return
	}
	former := b.In.Target.FirstDigest()
	if before.Accepted.Digest != former {
		return
	}
	accepted := *before.Accepted
	accepted.Digest = digest
	renamed := state.Change{Accepted: &accepted}
	if before.Completed != nil && before.Completed.Digest == former {
		completed := *before.Completed
		completed.Digest = digest
		renamed.Completed = &completed
	}
	if cluster := before.Cluster; cluster.Approval != nil && cluster.Approval.Target == former {
		approval := *cluster.Approval
		approval.Target = digest
		cluster.Approval = &approval
		renamed.Cluster = &cluster
	}
	b.Plan.Intent = renamed
	b.Rewind()
	b.In.State = world.EditableCopy(b.State)
}
