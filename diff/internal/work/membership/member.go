package membership

import (
	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/work/etcdcare"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// RemoveDeadMembers comes first, because etcd takes no new member while one is down.
// A member whose host has lost its data is as dead as one whose host is gone.
func RemoveDeadMembers(b *graph.Builder) {
	for _, h := range b.Plane {
		member, listed := b.Member(h)
		status, reason := h.Record.Roles[spec.RoleEtcd], ""
		var mask obstacle.Obstacle
		switch {
		case status == "" || !listed || !b.Etcd.HasQuorum():
		case h.Wants(spec.RoleEtcd):
			if b.LostData(h) {
				// Whoever masked a unit may have moved the data for a while.
				reason, mask = "the host has lost its etcd data, so its member leaves and joins afresh", h.Masked()
			} else if member.Learner && h.Presence == world.Ours && b.Moved(h) {
				reason = "its learner cannot catch up at the old address, so it leaves and joins afresh"
				mask = h.Masked()
			}
		case member.Down() && (h.Successor == nil || h.Successor.Presence != world.Away):
			reason = "the commit removes this member, and it is down, which would block additions"
		}
		if reason == "" || b.Blocked(h, "remove etcd", h.OnHold(), mask, scope.OutOfScope(b.World, spec.RoleEtcd),
			keptAfterFailure(b, h),
			b.Failed(h, state.WorkRemove), etcdcare.CanRemoveMember(b, h), b.ClusterFailed(state.WorkSnapshot)) {
			continue
		}
		RemoveMember(b, h, reason, state.WorkRemove)
	}
}

// RemoveMember takes off the etcd role and nothing else, for which it needs no API.
func RemoveMember(b *graph.Builder, h *world.Host, reason string, work state.Work) {
	etcdcare.SnapshotFirst(b)
	s := MemberRemoval(b, h, reason, work)
	if !h.Wants(spec.RoleEtcd) {
		announceLeave(h, s)
	}
	b.Chain = EmitRemoval(b, h, s, b.Chain)
}

// MemberRemoval is the step that takes only the etcd member off a host.
func MemberRemoval(b *graph.Builder, h *world.Host, reason string, work state.Work) *step.Step {
	s := Removal(b, h, spec.RoleEtcd, reason)
	s.Op = &op.Remove{Components: component.OfRole(spec.RoleEtcd)}
	s.Reason, s.Work = reason, work
	return s
}

// CannotReimage lists what must be right before a host is wiped, so that it can join again.
func CannotReimage(b *graph.Builder, h *world.Host) []obstacle.Obstacle {
	obstacles := []obstacle.Obstacle{b.ClusterFailed(state.WorkFetch), b.ClusterFailed(state.WorkSnapshot)}
	if h.HoldsRole(spec.RoleEtcd) {
		obstacles = append(obstacles, etcdcare.CanRemoveMember(b, h))
		for _, member := range b.Etcd.Members {
			if own, _ := b.Member(h); !member.Healthy && member.ID != own.ID {
				obstacles = append(obstacles,
					obstacle.WaitingFor("it could not join etcd again while %s is down", member.Label()))
			}
		}
	}
	return obstacles
}
