// Package intent makes the edits to the state that need no step, and that steps build on.
package intent

import (
	"cmp"
	"reflect"
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/guard"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/work/converge"
	"keelson.dev/keelson/diff/internal/work/podnet"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/state"
)

// Make makes the edits to the state that need no step, and that the steps build on.
func Make(b *graph.Builder) {
	accepted := b.State.Accepted
	newCommit := accepted == nil || accepted.Digest != b.In.Target.Digest
	release := scope.NewRelease(b.World) && !b.In.RepairOnly
	if b.In.Retry || newCommit || release {
		b.EndBackOffs()
	}
	advancePhase(b, newCommit)
	cluster := b.State.Cluster
	cluster.Cleanups = slices.DeleteFunc(slices.Clone(cluster.Cleanups), b.CleanupIsVoid)
	if cluster.Phase == state.Creating || cluster.Phase == state.Running {
		cluster.KeyGeneration = b.In.Keys.Generation
		accept(b, newCommit || release)
		cluster.Network = podnet.Intended(b)
		if move := b.PluginMove; move != nil {
			cluster.Network.Move = &move.PluginMove
		}
	}
	if len(b.In.Keys.Rotating()) == 0 && cluster.Rotation == nil {
		cluster.RotationRequest = nil
	}
	if cluster.Approval != nil && cluster.Approval.Target != b.In.Target.Digest {
		cluster.Approval = nil
	}
	b.RecordCluster(cluster)
	for _, h := range b.Hosts {
		refreshRecord(b, h)
		if b.FailedIn(h, state.WorkRollout) || h.WentBack() {
			b.Stopped = h.Name()
		}
	}
	for name, record := range b.State.Hosts {
		if _, wanted := b.Spec.Host(name); !record.Claimed && (!wanted || !cluster.Phase.Exists()) {
			b.Record(state.Change{Hosts: map[string]*state.Host{name: nil}})
		}
	}
	converge.Relayout(b)
}

// accept records the target. An older commit with the same content does not take the place of a newer one.
func accept(b *graph.Builder, newContent bool) {
	accepted, target := b.State.Accepted, b.In.Target
	branch := b.In.Branch.Name
	if accepted != nil {
		branch = cmp.Or(branch, accepted.Branch)
	}
	if !newContent && (b.In.RepairOnly || !accepted.Recovered) {
		same := accepted.Commit == target.Commit && accepted.Time.Equal(target.Time) && accepted.Branch == branch
		older := target.Time.Before(accepted.Time) && b.In.History != guard.Descendant
		// What has since been read is stored too, for passes without the key or the chart.
		if same && len(target.Unseen) >= accepted.Unseen || older {
			return
		}
	}
	b.Record(state.Change{Accepted: &state.Revision{
		Commit: target.Commit, Time: target.Time, Digest: target.Digest, Spec: target.Spec,
		Render: component.RenderVersion, Branch: branch, Unseen: len(target.Unseen),
	}})
}

// refreshRecord keeps a record's entry as the file has it, and its versions as the host has them.
func refreshRecord(b *graph.Builder, h *world.Host) {
	if h.Predecessor != nil {
		return
	}
	h.Record = b.State.Hosts[h.Name()]
	if !h.Record.Claimed {
		return
	}
	record := h.Record
	record.Entry, record.Versions = h.Entry, h.Versions
	if h.Presence == world.Ours {
		record.Image, record.Rewound = h.Image, h.Seen.Rewound
	}
	if _, registered := b.Nodes[h.Name()]; registered && h.Installed(component.Kubelet) {
		// Its Node was deleted while it was away, and its kubelet has registered again.
		record.Node = true
	}
	if h.Presence == world.Ours && record.RebootFrom != "" && record.RebootFrom != h.Seen.BootID {
		op.EndReboot(&record, b.In.Now)
	}
	if h.Presence == world.Blank {
		op.EndRebootRequest(&record)
		// The old installer's files went with the system.
		record.Takeover = state.Takeover{}
	}
	if hasLeft(b.Etcd, record.Member) {
		record.Member = state.Member{}
	}
	record.Plugin = podnet.PluginOf(b, h)
	if !reflect.DeepEqual(&record, &h.Record) {
		h.Record = record
		b.Record(state.Change{Hosts: map[string]*state.Host{h.Name(): &record}})
	}
}

// hasLeft reports whether a quorum vouches that etcd no longer has the member.
func hasLeft(etcd facts.Etcd, member state.Member) bool {
	return member.ID != 0 && etcd.HasQuorum() &&
		!slices.ContainsFunc(etcd.Members, func(m facts.Member) bool { return m.ID == member.ID })
}
