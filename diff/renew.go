package diff

import (
	"path"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Renewals is the plan for a cluster that must not be changed, as during a pause.
// It only keeps certificates from running out, and has no intent.
func Renewals(in Input) *Plan {
	p := newPlanner(in)
	if p.state.Cluster.Phase != state.Running || p.state.Cluster.Restore != nil {
		return p.plan
	}
	if in.Retry {
		p.endBackOffs()
	}
	p.survey()
	p.relayout()
	p.renew(pki.LastRenewalTime)
	p.plan.Intent = state.Change{}
	return p.plan
}

// renewHeld renews what the rest of the plan has left, because other work on the same component is held.
func (p *planner) renewHeld() {
	if len(p.plan.Held) > 0 {
		p.renew(p.renewalDue)
	}
}

// renewalDue is the last moment for a certificate, or at once for one that a person has asked to rotate.
func (p *planner) renewalDue(certificate facts.Certificate) time.Time {
	if certificate.Epoch < p.in.Keys.LeafEpoch {
		return certificate.NotBefore
	}
	return pki.LastRenewalTime(certificate)
}

// renew replaces certificates, and nothing else. It restarts what runs and starts nothing,
// and it passes holds and windows: an expired certificate does more harm than a restart.
func (p *planner) renew(due func(facts.Certificate) time.Time) {
	for _, h := range p.hosts {
		if h.presence != ours || len(h.seen.Certificates) == 0 {
			continue
		}
		hostDue := due
		if h.entry.Hold {
			hostDue = pki.LastRenewalTime
		}
		var late []string
		for file, certificate := range h.seen.Certificates {
			if !p.in.Now.Before(hostDue(certificate)) {
				late = append(late, file)
			}
		}
		if len(late) == 0 {
			continue
		}
		for _, name := range p.components(h) {
			p.renewComponent(h, name, late)
		}
	}
}

func (p *planner) renewComponent(h *host, name component.Name, late []string) {
	unit := h.seen.Units[name.Unit()]
	want, err := p.render(p.layout, name, h.machine(h.record.Held()))
	if err != nil || unit.Masked || !h.installed(name) {
		return
	}
	renewal := &op.Renew{Component: name}
	s := &step.Step{Op: renewal, Work: state.WorkRenew}
	var names []string
	for _, leaf := range want.Leaves {
		if slices.Contains(late, leaf.CertificatePath()) {
			renewal.Leaves, names = append(renewal.Leaves, leaf), append(names, path.Base(leaf.CertificatePath()))
		}
	}
	if len(names) == 0 {
		return
	}
	s.Reason = string(name) + ": renew " + strings.Join(names, " and ") + ", and change nothing else"
	obstacles := []obstacle{p.failed(h, state.WorkRenew), p.workersOnly(h.record.Held()...)}
	// A member that is in no quorum, as when its certificate has expired, cannot be made worse.
	if member, _ := p.member(h); name == component.Etcd && unit.Running && member.Healthy {
		s.Role, renewal.StopsMember, s.Reason = spec.RoleEtcd, true, s.Reason+p.outage(h)
		obstacles = append(obstacles, waitingOn(p.canRestart(p.etcd, member.ID)))
	}
	if p.blocked(h, "renew "+string(name), obstacles...) {
		return
	}
	if inPlane(h.record.Held()) {
		p.chain = p.emit(h, s, p.chain)
	} else {
		p.emit(h, s, p.chain)
	}
}
