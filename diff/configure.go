package diff

import (
	"maps"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// hostDrifts is a host's drift, by how much care its mending takes.
type hostDrifts struct {
	*host
	// gentle drifts interrupt nothing.
	gentle, etcd, plane, agents []component.Drift
}

// configure makes every running component equal to what is rendered for it:
// etcd and the control plane one host at a time, and Nodes after a first one has shown the way.
func (p *planner) configure() {
	p.repoint()
	var all []hostDrifts
	var gentle []*step.Step
	for _, h := range p.hosts {
		if h.presence == ours && h.record.Claimed && len(h.activeRoles()) > 0 {
			sorted := p.sortDrifts(h)
			all, gentle = append(all, sorted), append(gentle, p.provide(h), p.mendGently(h, sorted.gentle))
		}
	}
	for _, h := range all {
		runs := h.active(spec.RoleEtcd) && h.seen.EtcdData && !h.down(component.Etcd)
		if len(h.etcd) > 0 || runs && p.moved(h.host) && p.etcd.HasQuorum() {
			p.restartMember(h.host, h.etcd)
		}
	}
	for _, h := range all {
		if s := p.restart(h.host, spec.RoleControlPlane, h.plane, p.chain); s != nil {
			p.chain = s
		}
	}
	var agents []*step.Step
	canary := true
	for _, h := range all {
		s := p.restart(h.host, "", h.agents, p.chain)
		if s != nil && canary && changed(h.agents) {
			p.chain, canary = s, false
		}
		agents = append(agents, s)
	}
	p.await(slices.Concat(gentle, agents)...)
}

func (p *planner) sortDrifts(h *host) hostDrifts {
	sorted := hostDrifts{host: h}
	controlPlane := component.OfRole(spec.RoleControlPlane)
	names := p.components(h)
	if member, _ := p.member(h); !h.seen.EtcdData || p.etcd.HasQuorum() && member.ID == 0 {
		// It could not start: it must join afresh.
		names = without(names, component.OfRole(spec.RoleEtcd)...)
	}
	for _, drift := range p.permittedDrifts(h, names) {
		switch {
		case !drift.Restart || drift.Reloads || drift.Name == component.Snapshots:
			sorted.gentle = append(sorted.gentle, drift)
		case drift.Name == component.Etcd:
			if h.wants(spec.RoleEtcd) || !drift.Changed {
				sorted.etcd = append(sorted.etcd, drift)
			}
		case slices.Contains(controlPlane, drift.Name):
			if p.pointedAt(h, spec.RoleControlPlane) {
				sorted.plane = append(sorted.plane, drift)
			}
		case drift.Name == component.Kubelet && p.staleCheckpoints(h):
		case drift.Name == component.KubeProxy && !p.api:
			p.blocked(h, "configure kube-proxy", waiting("no API server answers"))
		case spec.IsNode(h.wanted) || !drift.Changed:
			sorted.agents = append(sorted.agents, drift)
		}
	}
	return sorted
}

func (p *planner) staleCheckpoints(h *host) bool {
	return len(component.StaleCheckpoints(p.spec, h.entry, h.seen)) > 0
}

// provide brings the packages and images that a member lacks.
func (p *planner) provide(h *host) *step.Step {
	if h.wanted == nil {
		return nil
	}
	machine := h.machine(h.activeRoles())
	lacking := p.provisions(h, machine)
	if len(lacking) == 0 || p.blocked(h, strings.Join(lacking, " and "), h.onHold(), h.masked(), p.outOfScope(machine.Roles...), p.failed(h, state.WorkRollout)) {
		return nil
	}
	return p.emit(h, &step.Step{
		Op:     &op.Stage{},
		Target: op.Target{Machine: machine},
		Reason: strings.Join(lacking, "; "),
		Work:   state.WorkRollout,
	})
}

func (p *planner) mendGently(h *host, drifts []component.Drift) *step.Step {
	if len(drifts) == 0 {
		return nil
	}
	if p.blocked(h, "configure", p.failed(h, state.WorkRepair), p.unfetched(drifts)) {
		p.noteBehind(h, drifts...)
		return nil
	}
	return p.mend(h, &step.Step{Op: &op.Configure{Components: namesOf(drifts)}, Work: state.WorkRepair}, drifts, p.joined)
}

// mayRestart picks the kind of work for drifts, or none if it is held. New
// inputs can be wrong on every host, so their failure stops the rollout; damage is one host's own.
func (p *planner) mayRestart(h *host, what string, drifts []component.Drift, more ...obstacle) state.Work {
	work, obstacles := state.WorkRepair, []obstacle{p.failed(h, state.WorkRepair)}
	if changed(drifts) {
		work, obstacles = state.WorkRollout, append(obstacles, p.cannotChange(h, drifts)...)
	} else if len(drifts) > 0 && !slices.ContainsFunc(drifts, func(d component.Drift) bool { return !d.CanWait }) {
		obstacles = append(obstacles, p.unrequested(), p.outsideWindow(h))
	}
	if p.blocked(h, "configure "+what, slices.Concat(obstacles, more, []obstacle{p.unfetched(drifts)})...) {
		p.noteBehind(h, drifts...)
		return ""
	}
	return work
}

func (p *planner) restart(h *host, role spec.Role, drifts []component.Drift, after *step.Step) *step.Step {
	if len(drifts) == 0 {
		return nil
	}
	var noQuorum obstacle
	if role == spec.RoleControlPlane {
		noQuorum = p.noQuorum()
	}
	work := p.mayRestart(h, string(drifts[0].Name), drifts, noQuorum)
	if work == "" {
		return nil
	}
	return p.mend(h, &step.Step{
		Op:     &op.Configure{Components: namesOf(drifts)},
		Target: op.Target{Role: role},
		Work:   work,
	}, drifts, after)
}

func (p *planner) restartMember(h *host, drifts []component.Drift) {
	work := p.mayRestart(h, "etcd", drifts, h.onHold(), p.workersOnly(spec.RoleEtcd), p.canStopMember(h))
	if work == "" {
		return
	}
	s := &step.Step{
		Op:     &op.Configure{Components: namesOf(drifts), StopsMember: true, Readdress: p.moved(h)},
		Target: op.Target{Role: spec.RoleEtcd},
		Work:   work,
	}
	if len(drifts) == 0 {
		s.Reason = "etcd knows its member at another address"
	}
	p.chain = p.mend(h, s, drifts, p.chain)
	s.Reason += p.outage(h)
	if p.etcd.HasQuorum() {
		p.memberUp(h)
	}
}

// noteBehind remembers a host that may still use servers that are about to leave.
func (p *planner) noteBehind(h *host, drifts ...component.Drift) {
	for _, drift := range drifts {
		switch {
		case !drift.Changed || h.wanted == nil:
		case drift.Name == component.Proxy || drift.Name == component.LoadBalancer:
			p.behind[spec.RoleControlPlane] = h.name()
		case drift.Name == component.APIServer:
			p.behind[spec.RoleEtcd] = h.name()
		}
	}
}

// followRoutes takes the routes of Nodes that have left off the others.
func (p *planner) followRoutes() {
	before := p.layout.Routes
	p.relayout()
	if maps.Equal(p.layout.Routes, before) {
		return
	}
	for _, h := range p.hosts {
		if h.presence != ours {
			continue
		}
		drifts := p.permittedDrifts(h, only(p.components(h), component.Routes))
		if len(drifts) > 0 && !p.blocked(h, "configure", p.failed(h, state.WorkRepair)) {
			p.mend(h, &step.Step{Op: &op.Configure{Components: namesOf(drifts)}, Work: state.WorkRepair}, drifts, p.chain)
		}
	}
}
