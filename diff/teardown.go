package diff

import (
	"slices"

	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// tearDown takes the whole cluster off its hosts: workers, control plane, etcd, load balancers.
func (p *planner) tearDown() {
	destroying := p.state.Cluster.Phase == state.Destroying
	reason := "the creation is rolled back"
	if destroying {
		reason = "the cluster is destroyed"
	}
	// The hosts were set up by the accepted commit, whatever the newest says.
	p.spec = p.state.Accepted.Spec
	p.repoint()
	p.payDebts()
	hosts := slices.DeleteFunc(slices.Clone(p.hosts), func(h *host) bool { return !h.record.Claimed })
	destruction := p.state.Cluster.Destruction
	hooked := destroying && (destruction == nil || !destruction.SkipHooks)
	if hooked && !p.announceDestruction(hosts) {
		return
	}
	for _, role := range append(goingDown(spec.Roles()), "") {
		var together []*step.Step
		stuck := false
		for _, h := range hosts {
			if !h.holdsRole(role) && (role != "" || !h.record.Claimed) {
				continue
			}
			if p.blocked(h, "clean", p.failed(h, state.WorkRemove)) {
				stuck = true
				continue
			}
			s := p.removal(h, role, reason)
			removalOf(s).Teardown = true
			if hooked {
				hookDestruction(h, s)
			}
			together = append(together, p.emitRemoval(h, s, p.chain))
		}
		if stuck && destroying {
			return
		}
		p.await(together...)
	}
}

// announceDestruction runs the pre-destroy hooks on all hosts, and then the pre-remove hooks,
// while the cluster is whole. So one that fails has cost nothing; see AbandonDestroy.
func (p *planner) announceDestruction(hosts []*host) bool {
	if slices.ContainsFunc(hosts, func(h *host) bool { return p.blocked(h, "destroy", p.failed(h, state.WorkHooks), p.busy(h)) }) {
		return false
	}
	// A host owes the second event once its hooks for the first have run.
	for _, events := range [][2]spec.Event{{spec.PreDestroy, spec.PostDestroy}, {spec.PreRemove, spec.PostRemove}} {
		var steps []*step.Step
		for _, h := range hosts {
			if roles := h.record.Entry.Roles; p.hasHooks(roles, events[0]) && !slices.Contains(h.record.Owes, events[1]) {
				steps = append(steps, p.emit(h, &step.Step{
					Op:     &op.Hook{Event: events[0]},
					Target: op.Target{Roles: roles},
					Reason: "the cluster is about to be destroyed",
					Work:   state.WorkHooks,
					Pre:    []spec.Event{events[0]},
				}, p.chain))
			}
		}
		p.await(steps...)
	}
	return true
}

func hookDestruction(h *host, s *step.Step) {
	s.Roles = h.record.Entry.Roles
	if removalOf(s).Final {
		s.Post = []spec.Event{spec.PostRemove, spec.PostDestroy}
	}
}
