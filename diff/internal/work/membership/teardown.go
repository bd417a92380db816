package membership

import (
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/work/converge"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// TearDown takes the whole cluster off its hosts: workers, control plane, etcd, load balancers.
func TearDown(b *graph.Builder) {
	destroying := b.State.Cluster.Phase == state.Destroying
	reason := "the creation is rolled back"
	if destroying {
		reason = "the cluster is destroyed"
	}
	// The hosts were set up by the accepted commit, whatever the newest says.
	b.Spec = b.State.Accepted.Spec
	converge.Repoint(b)
	FinishCleanups(b)
	hosts := slices.DeleteFunc(slices.Clone(b.Hosts), func(h *world.Host) bool { return !h.Record.Claimed })
	destruction := b.State.Cluster.Destruction
	hooked := destroying && (destruction == nil || !destruction.SkipHooks)
	if hooked && !announceDestruction(b, hosts) {
		return
	}
	for _, role := range append(world.GoingDown(spec.Roles()), "") {
		var together []*step.Step
		stuck := false
		for _, h := range hosts {
			if !h.HoldsRole(role) && (role != "" || !h.Record.Claimed) {
				continue
			}
			if b.Blocked(h, "clean", b.Failed(h, state.WorkRemove)) {
				stuck = true
				continue
			}
			s := Removal(b, h, role, reason)
			RemovalOf(s).Teardown = true
			if hooked {
				hookDestruction(h, s)
			}
			together = append(together, EmitRemoval(b, h, s, b.Chain))
		}
		if stuck && destroying {
			return
		}
		b.Await(together...)
	}
}

// announceDestruction runs the pre-destroy hooks on all hosts, and then the pre-remove hooks,
// while the cluster is whole. So one that fails has cost nothing; see AbandonDestroy.
func announceDestruction(b *graph.Builder, hosts []*world.Host) bool {
	if slices.ContainsFunc(hosts, func(h *world.Host) bool {
		return b.Blocked(h, "destroy", b.Failed(h, state.WorkHooks), busy(b, h))
	}) {
		return false
	}
	// The second event is pending once its hooks for the first have run.
	for _, events := range [][2]spec.Event{{spec.PreDestroy, spec.PostDestroy}, {spec.PreRemove, spec.PostRemove}} {
		var steps []*step.Step
		for _, h := range hosts {
			roles := h.Record.Entry.Roles
			if b.HasHooks(roles, events[0]) && !slices.Contains(h.Record.PendingHooks, events[1]) {
				steps = append(steps, b.Emit(h, &step.Step{
					Op:     &op.Hook{Event: events[0]},
					Target: op.Target{Roles: roles},
					Reason: "the cluster is about to be destroyed",
					Work:   state.WorkHooks,
					Pre:    []spec.Event{events[0]},
				}, b.Chain))
			}
		}
		b.Await(steps...)
	}
	return true
}

func hookDestruction(h *world.Host, s *step.Step) {
	s.Roles = h.Record.Entry.Roles
	if RemovalOf(s).Final {
		s.Post = []spec.Event{spec.PostRemove, spec.PostDestroy}
	}
}
