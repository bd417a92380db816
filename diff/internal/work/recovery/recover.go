package recovery

import (
	"slices"
	"strings"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/work/adoption"
	"keelson.dev/keelson/diff/internal/work/membership"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// recoverEtcd starts etcd anew with one survivor as its only member. It asks nothing of the commit:
// the next plan starts the control plane, and joins or removes the other hosts as the commit has them.
func recoverEtcd(b *graph.Builder) {
	from := b.State.Cluster.Restore.From
	i := slices.IndexFunc(b.Plane, func(h *world.Host) bool { return h.Name() == from && h.HoldsRole(spec.RoleEtcd) })
	if i < 0 {
		b.Plan.Problem = "etcd cannot be recovered from " + from +
			", which is no etcd host; run `keelson etcd recover` again"
		return
	}
	source := b.Plane[i]
	if member, _ := b.Member(source); member.Healthy && oldQuorumIsBack(b) {
		giveUpRecovery(b)
		return
	}
	b.Plan.Problem = cannotRecover(b, source)
	if b.Plan.Problem != "" {
		return
	}
	adoption.ClaimForRestore(b)
	var stopped []*step.Step
	for _, h := range b.Plane {
		if h == source {
			stopped = append(stopped, stopEtcdAndUsers(b, h, stoppedForRecovery, state.WorkRestore))
		} else if !leftAlone(b, h) {
			stopped = append(stopped, stopEtcdAndUsers(b, h, stoppedForRecovery, state.WorkRepair))
		}
	}
	b.Await(stopped...)
	b.Chain = b.Emit(source, &step.Step{
		Op:     &op.Recover{},
		Target: op.Target{Role: spec.RoleEtcd},
		Work:   state.WorkRestore,
		Reason: "make a cluster of one from a copy of its data, with every entry of its log",
	}, b.Chain)
	b.Chain = b.Emit(source, &step.Step{
		Op:     &op.Restore{},
		Target: op.Target{Role: spec.RoleEtcd},
		Work:   state.WorkRestore,
		Reason: "move its data aside, where it is kept, and put the copy in its place",
	}, b.Chain)
	dropOtherMembers(b, source)
	start := &step.Step{
		Op:     &op.Configure{Components: []component.Name{component.Etcd}, Readdress: b.Moved(source)},
		Target: op.Target{Role: spec.RoleEtcd},
		Work:   state.WorkRestore,
		Reason: "start on the recovered data",
	}
	if !source.Record.Roles[spec.RoleEtcd].Serves() {
		// This records that it serves, so that the API servers are pointed at it.
		start.Op = &op.Add{Components: []component.Name{component.Etcd}}
	}
	concludeRestore(b, b.Emit(source, start, b.Chain))
}

const stoppedForRecovery = "nothing may use etcd while it is recovered"

// oldQuorumIsBack can tell the old cluster from the recovered one, which has one voter until the recovery is over.
func oldQuorumIsBack(b *graph.Builder) bool {
	voters := slices.DeleteFunc(slices.Clone(b.Etcd.Members), func(m facts.Member) bool { return m.Learner })
	return b.Etcd.HasQuorum() && len(voters) > 1
}

func giveUpRecovery(b *graph.Builder) {
	cluster := b.State.Cluster
	cluster.Restore = nil
	b.RecordCluster(cluster)
	b.Plan.Warn(graph.NoticeEtcd, "", "etcd has regained its quorum, so it is not recovered")
	// With a step in the plan, the pass plans again, and starts whatever the recovery has stopped.
	b.Emit(nil, &step.Step{Op: &op.Gate{}})
}

// leftAlone reports whether a recovery goes on without touching a host. Whatever cost etcd its quorum,
// such as a broken disk, may well make every step there fail.
func leftAlone(b *graph.Builder, h *world.Host) bool {
	return obstacle.Any([]obstacle.Obstacle{h.Unanswered(), h.OnHold(), b.Failed(h, state.WorkRepair)})
}

func cannotRecover(b *graph.Builder, source *world.Host) string {
	var problems []string
	if failure := b.ClusterFailed(state.WorkRestore); failure.Kind != "" {
		problems = append(problems, failure.Reason)
	}
	problems = append(problems, problemsOn(source, source.OnHold(), source.Unanswered(), source.Masked())...)
	for _, h := range b.Plane {
		if member, _ := b.Member(h); h != source && member.Healthy && oldQuorumIsBack(b) && leftAlone(b, h) {
			problems = append(problems, h.Name()+": its member is in a quorum again, and Keelson cannot stop it")
		}
	}
	problems = append(problems, heldInheritance(b)...)
	if len(problems) == 0 {
		return ""
	}
	return "the recovery from " + source.Name() + " goes on when this is put right; " +
		"`keelson etcd recover --from HOST` starts from another host:\n" + strings.Join(problems, "\n")
}

// dropOtherMembers takes the role from every other host, also from those that are out of reach.
// Without it, a member that comes back is never asked, started or pointed at.
func dropOtherMembers(b *graph.Builder, source *world.Host) {
	var dropped []*step.Step
	for _, h := range b.Plane {
		if h == source || !h.HoldsRole(spec.RoleEtcd) {
			continue
		}
		untouched := leftAlone(b, h) || h.Masked().Kind != ""
		reason := "it is no member of the recovered etcd, and its data is moved aside"
		if untouched {
			reason = "it is no member of the recovered etcd; its machine is left for later"
		}
		s := membership.MemberRemoval(b, h, reason, state.WorkRepair)
		membership.RemovalOf(s).Teardown = true
		dropped = append(dropped, membership.EmitRemoval(b, h, s, b.Chain))
		s.Absent = untouched
	}
	b.Await(dropped...)
}

// RetireFormerMembers stops the members that were away when etcd was recovered or restored. It waits for no quorum:
// the present cluster tells them to stop, and while that is down, enough of them could form a second one.
func RetireFormerMembers(b *graph.Builder) {
	var retired []*step.Step
	for _, h := range b.Hosts {
		if h.Presence != world.Ours || h.HoldsRole(spec.RoleEtcd) || !h.Installed(component.Etcd) ||
			h.Seen.Marker == nil || h.Seen.Marker.Restored == b.State.Cluster.Restored {
			continue
		}
		if !b.Blocked(h, "stop its former member", h.OnHold(), h.Masked(), b.Failed(h, state.WorkRepair)) {
			retired = append(retired, membership.EmitRemoval(b, h, &step.Step{
				Op:     &op.Remove{Components: component.OfRole(spec.RoleEtcd)},
				Target: op.Target{Machine: h.Machine(h.Record.Held())},
				Work:   state.WorkRepair,
				Reason: "its member is from before etcd was started anew, so it stops and its data is moved aside",
			}, nil))
		}
	}
	b.Await(retired...)
}
