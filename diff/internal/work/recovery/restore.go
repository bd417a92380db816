// Package recovery plans the restore of a snapshot and the recovery of etcd from a survivor.
package recovery

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/work/adoption"
	"keelson.dev/keelson/diff/internal/work/converge"
	"keelson.dev/keelson/diff/internal/work/membership"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Restore founds etcd anew from a snapshot, on the hosts that the commit gives
// the role. Nothing else is repaired meanwhile; the next plan starts the rest.
func Restore(b *graph.Builder) {
	if b.State.Cluster.Restore.From != "" {
		recoverEtcd(b)
		return
	}
	members := slices.DeleteFunc(slices.Clone(b.Plane), func(h *world.Host) bool { return !h.Wants(spec.RoleEtcd) })
	membership.FinishCleanups(b)
	membership.Allot(b, members)
	downgrades := lowerVersions(b)
	b.Plan.Problem = cmp.Or(cannotRestore(b, members), cannotDowngrade(b, downgrades))
	if b.Plan.Problem != "" {
		return
	}
	snapshot := b.State.Cluster.Restore.Snapshot
	version := world.FirstVersion(b.Oldest(spec.RoleEtcd, func(*world.Host) bool { return true }), b.Spec.Etcd.Version,
		spec.DefaultEtcdVersion())
	adoption.ClaimForRestore(b)
	prepareToRestore(b, members, version)
	stageDowngrades(b, downgrades)

	initialMembers := map[string]netip.Addr{}
	for _, h := range members {
		initialMembers[h.Name()] = h.Entry.InternalAddress
	}
	var unpacked, restored, started []*step.Step
	for _, h := range members {
		unpacked = append(unpacked, b.Emit(h, &step.Step{
			Op:     &op.Unpack{Snapshot: snapshot, InitialCluster: initialMembers},
			Target: op.Target{Role: spec.RoleEtcd},
			Reason: "unpack " + snapshot + " beside its data",
			Work:   state.WorkRestore,
		}, b.Chain))
	}
	b.Await(unpacked...)
	stopForRestore(b)
	downgrade(b, downgrades)
	for _, h := range members {
		restored = append(restored, b.Emit(h, &step.Step{
			Op:     &op.Restore{InitialCluster: initialMembers},
			Target: op.Target{Role: spec.RoleEtcd},
			Reason: "move its data aside, and put " + snapshot + " in its place",
			Work:   state.WorkRestore,
		}, b.Chain))
	}
	b.Await(restored...)
	for _, h := range members {
		s := &step.Step{
			Op:     &op.Configure{Components: []component.Name{component.Etcd}},
			Target: op.Target{Role: spec.RoleEtcd},
			Reason: "start on the restored data",
			Work:   state.WorkRestore,
		}
		if !h.Active(spec.RoleEtcd) {
			s.Op = &op.Add{Components: []component.Name{component.Etcd}, InitialCluster: initialMembers}
		}
		started = append(started, b.Emit(h, s, b.Chain))
	}
	concludeRestore(b, started...)
}

// concludeRestore hands etcd back to the ordinary plans, once it has started.
func concludeRestore(b *graph.Builder, started ...*step.Step) {
	reset := b.Emit(nil, &step.Step{
		Op:     &op.ResetTrust{},
		Work:   state.WorkRestore,
		Reason: "take retired CAs and the alarms of former members out of the data, before pods can read it",
	}, started...)
	b.Emit(nil, &step.Step{Op: &op.EndRestore{}, Work: state.WorkRestore}, reset)
}

func cannotRestore(b *graph.Builder, members []*world.Host) string {
	var problems []string
	for _, work := range []state.Work{state.WorkRestore, state.WorkFetch} {
		if failure := b.ClusterFailed(work); failure.Kind != "" {
			problems = append(problems, failure.Reason)
		}
	}
	for _, h := range members {
		problems = append(problems, problemsOn(h, h.OnHold(), h.CannotBeClaimed(), h.Masked())...)
	}
	problems = append(problems, heldInheritance(b)...)
	if len(problems) == 0 {
		return ""
	}
	return "the restore needs every etcd host of the cluster file, and goes on when they are ready:\n" +
		strings.Join(problems, "\n")
}

func problemsOn(h *world.Host, obstacles ...obstacle.Obstacle) (problems []string) {
	for _, o := range obstacles {
		if o.Kind != "" {
			problems = append(problems, h.Name()+": "+o.Reason)
		}
	}
	return problems
}

// heldInheritance names the inherited hosts that a person holds. Their old components would have to stop for good.
func heldInheritance(b *graph.Builder) (problems []string) {
	for _, h := range b.Plane {
		if h.Presence == world.Inherited && h.OnHold().Kind != "" {
			problems = append(problems, h.Name()+": it must be adopted for this, and "+h.OnHold().Reason)
		}
	}
	return problems
}

// prepareToRestore does all that can be done while the old members still run.
func prepareToRestore(b *graph.Builder, members []*world.Host, version spec.Version) {
	var joiners []*membership.Joiner
	for _, h := range members {
		if old := h.Predecessor; old != nil {
			for _, role := range old.WayOut() {
				s := membership.Removal(b, old, role, "its name or machine goes to a restored member")
				membership.RemovalOf(s).Teardown, s.Work = true, state.WorkRestore
				membership.Vacated(b, h, membership.EmitRemoval(b, old, s, nil))
			}
		}
		installed := h.Installed(component.Etcd) || h.Record.Inherited()
		if h.Presence == world.Blank || !h.HoldsRole(spec.RoleEtcd) || !installed {
			h.Joins = world.RolesWhere(func(role spec.Role) bool {
				return role == spec.RoleEtcd || slices.Contains(b.Lacks(h), role)
			})
			joiners = append(joiners, &membership.Joiner{Host: h})
		}
	}
	converge.Relayout(b)
	membership.ChooseVersions(b, joiners)
	var prepared []*step.Step
	for _, j := range joiners {
		j.Versions.Etcd = version
		membership.Prepare(b, j)
		j.Last.Work, j.Joins = state.WorkRestore, nil
		prepared = append(prepared, j.Last)
	}
	b.EndTurns()
	b.Await(prepared...)
}

func stopForRestore(b *graph.Builder) {
	var stopped []*step.Step
	for _, h := range b.Plane {
		stopped = append(stopped,
			stopEtcdAndUsers(b, h, "nothing may use etcd while it is restored", state.WorkRestore))
		if h.HoldsRole(spec.RoleEtcd) && !h.Wants(spec.RoleEtcd) {
			s := membership.MemberRemoval(b, h, "it is no member of the restored etcd", state.WorkRestore)
			membership.RemovalOf(s).Teardown = true
			stopped = append(stopped, membership.EmitRemoval(b, h, s, b.Chain))
		}
	}
	b.Await(stopped...)
}

// stopEtcdAndUsers gives no step for a host that has neither, or is out of reach.
func stopEtcdAndUsers(b *graph.Builder, h *world.Host, reason string, work state.Work) *step.Step {
	// They stop in reverse. An API server that has lost its etcd hangs until systemd kills it.
	names := h.InstalledOf(slices.Insert(component.OfRole(spec.RoleControlPlane), 0, component.Etcd)...)
	takenDown := adoption.TakeDown(b, h, reason, work)
	if h.Presence != world.Ours || len(names) == 0 {
		return takenDown
	}
	return b.Emit(h, &step.Step{Op: &op.Stop{Components: names}, Reason: reason, Work: work}, b.Chain)
}

// RefreshPods ends a restore. It comes last, when the kubelets have restarted and the Nodes are those of the file.
func RefreshPods(b *graph.Builder) {
	refresh := b.State.Cluster.Refresh
	if refresh == nil || b.Blocked(nil, "refresh pods", scope.NodesUnknown(b.World),
		b.ClusterFailed(state.WorkRestore)) {
		return
	}
	reason := "replace DNS and the pods with dead tokens, and wait for pods to start"
	if refresh.StaleCaches {
		reason = "replace DNS, the pods that watch the API and those with dead tokens, and wait for pods to start"
	}
	b.Chain = b.Emit(nil, &step.Step{
		Op:     &op.RefreshPods{},
		Reason: reason,
		Work:   state.WorkRestore,
	}, b.Chain)
}
