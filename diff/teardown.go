package diff

import (
	"slices"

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
	if destroying && !p.announceDestruction(hosts) {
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
			s.Teardown = true
			if destroying {
				p.hookDestruction(h, s)
			}
			together = append(together, p.emitRemoval(h, s, p.chain))
		}
		if stuck && destroying {
			return
		}
		p.await(together...)
	}
}

// announceDestruction runs the pre-destroy hooks on all hosts while the cluster is whole.
func (p *planner) announceDestruction(hosts []*host) bool {
	if slices.ContainsFunc(hosts, func(h *host) bool { return p.blocked(h, "destroy", p.failed(h, state.WorkHooks)) }) {
		return false
	}
	var steps []*step.Step
	for _, h := range hosts {
		if roles := h.record.Entry.Roles; p.hasHooks(roles, spec.PreDestroy) && !slices.Contains(h.record.Owes, spec.PostDestroy) {
			steps = append(steps, p.emit(h, &step.Step{
				Action: step.Hook, Reason: "the cluster is about to be destroyed", Work: state.WorkHooks, Roles: roles, Pre: []spec.Event{spec.PreDestroy},
			}))
		}
	}
	p.await(steps...)
	return true
}

func (p *planner) hookDestruction(h *host, s *step.Step) {
	s.Roles, s.Owes = h.record.Entry.Roles, spec.PostDestroy
	if !h.leaveAnnounced {
		s.Pre, h.leaveAnnounced = []spec.Event{spec.PreRemove}, true
	}
	if s.Final {
		s.Post = []spec.Event{spec.PostRemove, spec.PostDestroy}
	}
}
