package membership

import (
	"fmt"
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/work/configure"
	"keelson.dev/keelson/diff/internal/work/converge"
	"keelson.dev/keelson/diff/internal/work/etcdcare"
	"keelson.dev/keelson/diff/internal/work/kubenode"
	"keelson.dev/keelson/diff/internal/work/storage"
	"keelson.dev/keelson/diff/internal/work/virtualip"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Remove takes off the roles that the commit no longer gives: workers
// together, then the control plane and etcd, one host at a time.
func Remove(b *graph.Builder) {
	unverified := unverifiedRoles(b, func(*world.Host) bool { return true })
	arriving := unverifiedRoles(b, func(h *world.Host) bool { return h.Predecessor == nil })
	leavers := slices.DeleteFunc(slices.Clone(b.Hosts), func(h *world.Host) bool {
		roles, unverified := h.Unwanted(), unverified
		if b.Ceph(h.Name()).HasOSDDown() {
			// A storage host cannot make way for its successor until Ceph is rid of these.
			unverified = arriving
		}
		return len(roles) == 0 || h.Successor != nil ||
			b.Blocked(h, "remove "+world.RoleList(roles),
				append(slices.Concat(cannotLeave(b, h, roles), stillNeeded(b, h, roles, unverified)),
					lastThatWorks(b, h), virtualip.LastHolder(b, h))...)
	})
	// Ceph is not healthy enough to spare a living host until it is rid of the dead ones. One that was begun comes
	// next.
	slices.SortStableFunc(leavers, func(one, other *world.Host) int { return cephTurn(b, one) - cephTurn(b, other) })
	b.SortLeaderLast(leavers)
	for _, role := range world.GoingDown(spec.Roles()) {
		var together []*step.Step
		for _, h := range leavers {
			if !slices.Contains(h.Unwanted(), role) || !mayLose(b, h, role) {
				continue
			}
			if s := takeOff(b, h, role, removalReason(h), true); role == spec.RoleWorker {
				together = append(together, s)
			} else {
				b.Chain = s
			}
		}
		b.Await(together...)
	}
	tidy(b)
	configure.FollowRoutes(b)
}

func cephTurn(b *graph.Builder, h *world.Host) int {
	switch {
	case !b.Ceph(h.Name()).Stores():
		return 0
	case b.Dead(h):
		return 1
	case !b.State.Cluster.Storage[h.Name()].IsZero():
		return 2
	}
	return 3
}

func removalReason(h *world.Host) string {
	if h.Wanted == nil {
		return "the commit removes this host"
	}
	return "the commit takes this role from it"
}

// takeOff removes a role, after a drain if the host's pods must go. A rollback runs no hooks, and purges no OSD.
func takeOff(b *graph.Builder, h *world.Host, role spec.Role, reason string, byCommit bool) *step.Step {
	leaving := append(h.Unwanted(), role)
	staying := slices.DeleteFunc(h.Record.Held(), func(held spec.Role) bool { return slices.Contains(leaving, held) })
	// A removal that began by handing its OSDs to a successor has not dealt with them.
	vacated := h.Record.Roles[role] == state.Leaving && len(b.ToPurge[h.Name()]) == 0
	if (role == spec.RoleWorker || !spec.IsNode(staying)) && !vacated {
		drain := func() *step.Step {
			return kubenode.Drain(b, h, &op.Drain{Rollback: !byCommit}, "its pods must move before it leaves",
				state.WorkRemove)
		}
		switch {
		case byCommit:
			if first := storage.Vacate(b, h, drain); first != nil {
				announceLeave(h, first)
			}
		case h.IsNode():
			// It stays a Node, and has pods that were there before the join that failed.
		default:
			drain()
		}
	}
	if member, listed := b.Member(h); role == spec.RoleEtcd && listed && !member.Learner && byCommit {
		etcdcare.SnapshotFirst(b)
	}
	s := Removal(b, h, role, reason)
	if byCommit {
		announceLeave(h, s)
		// If the next role's removal is held after all, tidy cleans.
		RemovalOf(s).OnlyStop = len(h.Unwanted()) > 1 && slices.Contains(h.Unwanted(), role) &&
			role != spec.RoleEtcd && !RemovalOf(s).Unregister
	}
	if b.CephLeft[h.Name()] {
		b.CephChain = s
	}
	return EmitRemoval(b, h, s, b.Chain)
}

// Removal is the step that takes off a role, and all that the remaining roles do not need.
// Without a role, it takes off only the latter.
func Removal(b *graph.Builder, h *world.Host, role spec.Role, reason string) *step.Step {
	remaining := slices.DeleteFunc(h.Record.Held(), func(held spec.Role) bool { return held == role })
	remove := &op.Remove{
		Components: world.Without(component.All(), component.Names(b.Spec, remaining)...),
		Unregister: h.Record.Node && !spec.IsNode(remaining), Final: len(remaining) == 0,
	}
	s := &step.Step{
		Op: remove, Target: op.Target{Role: role, Machine: h.Machine(remaining)}, Reason: reason,
		Work: state.WorkRemove,
	}
	if remove.Unregister {
		s.Machine.PodCIDR, s.Machine.AgentVersion = h.PodCIDR, h.Versions.Node
	}
	if remove.Final {
		remove.Components = component.All()
	}
	switch {
	case !remove.Final:
	case h.Record.Takeover.Stage == state.Inherited:
		s.Reason += "; the old installer's components stay on its machine, so wipe that before it runs again"
	case h.Presence == world.Away || h.Presence == world.Inherited:
		remove.CleanLater = true
		s.Reason += "; it cannot be reached, so its cleanup stays pending"
	}
	return s
}

// RemovalOf is for the steps that Removal has made.
func RemovalOf(s *step.Step) *op.Remove { return s.Op.(*op.Remove) }

// announceLeave gives the remove hooks to the first and the last step of a host's removal.
func announceLeave(h *world.Host, s *step.Step) {
	s.Roles = world.RolesWhere(func(role spec.Role) bool {
		return !h.Wants(role) && (h.Recorded.Roles[role] != "" || h.Wanted == nil && h.Recorded.Entry.Has(role))
	})
	if !h.LeaveAnnounced {
		s.Pre, h.LeaveAnnounced = []spec.Event{spec.PreRemove}, true
	}
	remove, is := s.Op.(*op.Remove)
	if is && (remove.Final || s.Role != "" && h.Wanted != nil && len(h.Unwanted()) == 1) {
		s.Post = []spec.Event{spec.PostRemove}
	}
}

// EmitRemoval adds a removal to the plan, and takes from the host what it removes.
func EmitRemoval(b *graph.Builder, h *world.Host, s *step.Step, after *step.Step) *step.Step {
	remove := RemovalOf(s)
	remove.Leftover = leftoverOf(b, h, s)
	b.Emit(h, s, after)
	if s.Role == spec.RoleEtcd {
		b.DropMember(h)
	}
	switch {
	case h.Presence != world.Ours:
	case remove.OnlyStop:
		for _, name := range remove.Components {
			delete(h.Editable().Units, name.Unit())
		}
	default:
		h.Forget(remove.Components...)
		if !remove.Final {
			converge.AssumeApplied(b, h, converge.Drifts(b, h, s.Machine, []component.Name{component.Identity}))
		}
	}
	if s.APIServer == op.APIServerStops {
		delete(h.Editable().Units, component.APIServer.Unit())
	}
	if remove.Unregister {
		delete(b.Nodes, h.Name())
	}
	if remove.Final && h.Presence == world.Ours {
		h.Presence = world.Blank
	}
	return s
}

// tidy cleans what is left on hosts when no role goes with it.
func tidy(b *graph.Builder) {
	var steps []*step.Step
	for _, h := range b.Hosts {
		switch roles := h.AllRoles(); {
		case !h.Record.Claimed || h.Successor != nil:
		case len(roles) == 0 || h.Record.Node && !spec.IsNode(roles):
			if !b.Blocked(h, "clean",
				append(cannotLeave(b, h, nil), scope.WorkersOnly(b.World, h.Record.Entry.Roles...))...) {
				steps = append(steps, takeOff(b, h, "", removalReason(h), true))
			}
		case h.Presence == world.Ours:
			steps = append(steps, cleanStrays(b, h))
		}
	}
	b.Await(steps...)
}

func cleanStrays(b *graph.Builder, h *world.Host) *step.Step {
	strays := slices.DeleteFunc(world.Without(component.All(), component.Names(b.Spec, h.AllRoles())...),
		func(name component.Name) bool {
			return !h.Installed(name)
		})
	if len(strays) == 0 || b.Blocked(h, "clean", h.OnHold(), h.Masked(), scope.OutOfScope(b.World, h.AllRoles()...),
		b.Failed(h, state.WorkRemove)) {
		return nil
	}
	s := &step.Step{
		Op:     &op.Remove{Components: strays},
		Target: op.Target{Machine: h.Machine(h.Record.Held())},
		Reason: fmt.Sprintf("it no longer needs %v", strays),
		Work:   state.WorkRemove,
	}
	return EmitRemoval(b, h, s, b.Chain)
}
