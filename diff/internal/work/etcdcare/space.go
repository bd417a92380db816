package etcdcare

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/guard"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/work/converge"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const (
	// A defragmentation stalls its member, so it must give back half of the file and this much.
	leastGain = 100 << 20
	// A busy etcd soon grows back, so a member is left alone for a time afterwards: a shorter one near its quota.
	defragmentEvery, defragmentNearQuotaEvery = 24 * time.Hour, time.Hour
)

// FreeSpace has an etcd that is out of space take writes again, in or out of a maintenance window. It
// returns what the control plane must wait for, since an API server cannot start without a write.
func FreeSpace(b *graph.Builder, after *step.Step) *step.Step {
	if !b.Etcd.OutOfSpace() || !b.Etcd.HasQuorum() || b.Etcd.Corrupt() {
		return after
	}
	const work = "free etcd's space"
	b.Await(after)
	if b.Blocked(nil, work, scope.WorkersOnly(b.World, spec.RoleEtcd)) {
		return b.Chain
	}
	raiseQuotas(b)
	cramped := membersWhere(b, func(_ *world.Host, member facts.Member) bool { return member.NearQuota() })
	_, tried := b.State.Cluster.Failures[state.WorkEtcd]
	compacted := facts.Is(b.Etcd.Compacted, true)
	if tried && compacted && !slices.ContainsFunc(b.Etcd.Members, worthNearQuota) {
		// Nothing was deleted since the last attempt, so another would end the same way.
		cramped = nil
		b.Due[graph.WorkItem{Work: state.WorkEtcd}] = true
	}
	obstacles := []obstacle.Obstacle{b.ClusterFailed(state.WorkEtcd)}
	cramped = slices.DeleteFunc(cramped, func(h *world.Host) bool {
		member, _ := b.Member(h)
		size, quota, _ := member.Space()
		own := cannotDefragment(b, h)
		if !size.Fits(quota) {
			obstacles = append(obstacles, own...)
		}
		return obstacle.Any(own)
	})
	if len(cramped) == 0 {
		obstacles = append(obstacles, obstacle.Of(quorum.CanDisarm(b.Etcd)))
	}
	if b.Blocked(nil, work, obstacles...) {
		return b.Chain
	}
	if len(cramped) > 0 && !compacted {
		const reason = "etcd is out of space, so drop the history of its keys"
		b.Chain = b.Emit(nil, &step.Step{Op: &op.Compact{}, Reason: reason, Work: state.WorkEtcd}, b.Chain)
	}
	for _, h := range cramped {
		defragment(b, h, "etcd is out of space")
	}
	const reason = "lift etcd's alarm NOSPACE, once every member has room"
	b.Chain = b.Emit(nil, &step.Step{Op: &op.Disarm{}, Reason: reason, Work: state.WorkEtcd}, b.Chain)
	b.Etcd.Alarms = nil
	return b.Chain
}

// raiseQuotas restarts the members that the commit gives more room, as a revert of too small a quota does.
func raiseQuotas(b *graph.Builder) {
	for _, h := range membersWhere(b, func(h *world.Host, _ facts.Member) bool {
		return h.Presence == world.Ours && h.Wants(spec.RoleEtcd)
	}) {
		member, _ := b.Member(h)
		wanted := component.EtcdQuota(b.Spec, h.Entry)
		if running, known := member.Quota.Get(); known && !tighter(running, wanted) {
			continue
		}
		drifts := converge.PermittedDrifts(b, h, []component.Name{component.Etcd})
		if len(drifts) == 0 || !drifts[0].Restart ||
			b.Blocked(h, "configure etcd", scope.OutOfScope(b.World), b.RolloutStopped(h), b.CannotStopMember(h),
				converge.Unfetched(b, drifts)) {
			continue
		}
		s := converge.MemberStep(b, h, drifts, state.WorkRollout, true)
		b.Chain = converge.Apply(b, h, s, drifts, b.Chain)
		s.Reason += b.Outage(h)
		b.EditMember(h, func(member *facts.Member) { member.Quota = facts.Known(wanted) })
	}
}

// tighter compares quotas, of which one below zero is none.
func tighter(quota, other int64) bool { return quota > 0 && (other < 0 || quota < other) }

// DefragmentIfIdle is routine work. It waits for a plan with nothing else in it, for every member to be healthy, and
// for the maintenance window. No commit has asked for it, so its wait is no hold, and leaves the exit code alone.
func DefragmentIfIdle(b *graph.Builder) {
	ill := slices.ContainsFunc(b.Etcd.Members, func(member facts.Member) bool { return !member.Votes() })
	if len(b.Plan.Steps) > 0 || ill || obstacle.Any([]obstacle.Obstacle{
		scope.NoWrites(b.World), scope.OutOfScope(b.World, spec.RoleEtcd), scope.OutsideWindow(b.World, nil),
	}) {
		return
	}
	for _, h := range membersWhere(b, func(h *world.Host, member facts.Member) bool {
		return !h.Record.Inherited() && worthDefragmenting(b, h, member)
	}) {
		if obstacle.Any(cannotDefragment(b, h)) || b.Blocked(nil, "defragment etcd", b.ClusterFailed(state.WorkEtcd)) {
			continue
		}
		member, _ := b.Member(h)
		size, _ := member.Size.Get()
		reason := fmt.Sprintf("%s of its database's %s are unused", facts.Bytes(size.Free()), facts.Bytes(size.File))
		defragment(b, h, reason).NotAfter = b.Window.Closes
	}
}

func worthDefragmenting(b *graph.Builder, h *world.Host, member facts.Member) bool {
	size, _ := member.Size.Get()
	rested := b.In.Now.Sub(h.Record.Defragmented)
	return worthNearQuota(member) && rested >= defragmentNearQuotaEvery ||
		size.Free() >= max(leastGain, size.File/2) && rested >= defragmentEvery
}

func worthNearQuota(member facts.Member) bool {
	size, quota, _ := member.Space()
	return member.NearQuota() && size.Free() >= quota/10
}

// cannotDefragment treats it as a restart, since the member serves nothing meanwhile.
func cannotDefragment(b *graph.Builder, h *world.Host) []obstacle.Obstacle {
	member, _ := b.Member(h)
	return []obstacle.Obstacle{
		h.OnHold(), h.Unanswered(), h.Masked(), obstacle.Of(b.CanRestart(b.Etcd, member.ID)), b.LastAPIThroughMember(h),
	}
}

func defragment(b *graph.Builder, h *world.Host, reason string) *step.Step {
	s := &step.Step{
		Op:     &op.Defragment{},
		Target: op.Target{Role: spec.RoleEtcd},
		Reason: reason + b.Outage(h),
		Work:   state.WorkEtcd,
	}
	b.Chain = b.Emit(h, s, b.Chain)
	// What is left after a compaction is known only afterwards.
	b.EditMember(h, func(member *facts.Member) {
		member.Size = facts.Unknown[facts.Size]("it is yet to be defragmented")
	})
	return s
}

// membersWhere picks among the hosts of healthy voters.
func membersWhere(b *graph.Builder, keep func(*world.Host, facts.Member) bool) []*world.Host {
	hosts := slices.DeleteFunc(slices.Clone(b.Plane), func(h *world.Host) bool {
		member, _ := b.Member(h)
		return !h.Active(spec.RoleEtcd) || !member.Votes() || !keep(h, member)
	})
	b.SortLeaderLast(hosts)
	return hosts
}

// TightQuotas lists the hosts to which the commit gives a quota that etcd's data have outgrown.
func TightQuotas(b *graph.Builder) (tight []guard.TightQuota) {
	accepted := b.In.State.Accepted
	if accepted == nil {
		return nil
	}
	var largest facts.Size
	for _, member := range b.In.Seen.Etcd.Members {
		size, _ := member.Size.Get()
		largest.File = max(largest.File, size.File)
	}
	for _, entry := range b.Spec.Hosts {
		member, _ := b.In.Seen.Etcd.Member(entry.Name, entry.InternalAddress)
		// A member that is new, or down, gets the others' data.
		size, _ := member.Size.Get()
		size = cmp.Or(size, largest)
		before, known := member.Quota.Get()
		if !known {
			old, _ := accepted.Spec.Host(entry.Name)
			before = component.EtcdQuota(accepted.Spec, old)
		}
		wanted := component.EtcdQuota(b.Spec, entry)
		if entry.Has(spec.RoleEtcd) && tighter(wanted, before) && !size.Fits(wanted) {
			tight = append(tight, guard.TightQuota{Host: entry.Name, Quota: wanted, Size: size.File})
		}
	}
	return tight
}

// spaceWarnings name no size, which would make every pass differ from the last.
func spaceWarnings(b *graph.Builder) (warnings []string) {
	if err := quorum.Writable(b.In.Seen.Etcd); err != nil {
		return []string{err.Error()}
	}
	for _, member := range b.In.Seen.Etcd.Members {
		if _, quota, _ := member.Space(); member.NearQuota() {
			warnings = append(warnings,
				fmt.Sprintf("etcd's database on %s takes over 80%% of its quota of %s, at which all writes "+
					"stop; raise quota-backend-bytes in components.etcd.extraArgs, or delete objects", member.Label(),
					facts.Bytes(quota)))
		}
	}
	return warnings
}
