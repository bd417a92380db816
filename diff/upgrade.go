package diff

import (
	"fmt"
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// target is the version that the commit wants for a role's programs, or for a worker, every Node's.
func (p *planner) target(role spec.Role) spec.Version {
	if role == spec.RoleEtcd {
		return p.spec.Etcd.Version
	}
	return p.spec.Kubernetes.Version
}

// outdated reports whether a host that stays runs another version than the commit's.
func (p *planner) outdated(h *host, role spec.Role) bool {
	stays := h.wants(role) && h.active(role)
	if role == spec.RoleWorker {
		stays = spec.IsNode(h.wanted) && h.isNode()
	}
	return stays && h.presence != blank && !p.target(role).IsZero() && h.trailing(role, p.target(role)) != p.target(role)
}

// trailing is a role's version on the host, or that of a controller which an upgrade has left short of the target.
func (h *host) trailing(role spec.Role, target spec.Version) spec.Version {
	if role == spec.RoleControlPlane && h.version(role) == target {
		for _, name := range component.OfRole(role) {
			if version := h.seen.Stamps[string(name)].Version; !version.IsZero() && version != target {
				return version
			}
		}
	}
	return h.version(role)
}

func (h *host) setVersion(role spec.Role, version spec.Version) {
	switch role {
	case spec.RoleEtcd:
		h.versions.Etcd = version
	case spec.RoleControlPlane:
		h.versions.ControlPlane = version
	default:
		h.versions.Node = version
	}
}

// upgraded lists the components that a role's version governs on a host.
func (p *planner) upgraded(h *host, role spec.Role) []component.Name {
	if role == spec.RoleWorker {
		return only(p.components(h), component.Kubelet, component.KubeProxy)
	}
	return only(p.components(h), component.OfRole(role)...)
}

// cannotRoll lists what stands in the way of any rollout on a host.
func (p *planner) cannotRoll(h *host, scope obstacle) []obstacle {
	return []obstacle{
		h.onHold(), scope, h.outOfReach(), h.masked(), h.unchecked(),
		p.rolloutStopped(h), p.failed(h, state.WorkRepair),
	}
}

func (p *planner) cannotUpgrade(h *host) []obstacle {
	return append(p.cannotRoll(h, p.outOfScope(h.record.Held()...)), p.unrequested(), p.clusterFailed(state.WorkFetch))
}

// upgradeControlPlane stages every host, then upgrades etcd and the control
// plane, one host at a time. Nodes follow on the disruption path.
func (p *planner) upgradeControlPlane() {
	p.stageUpgrade()
	for _, role := range []spec.Role{spec.RoleEtcd, spec.RoleControlPlane} {
		for _, h := range p.plane {
			if !p.outdated(h, role) {
				continue
			}
			obstacles := append(p.cannotUpgrade(h), p.clusterFailed(state.WorkSnapshot))
			if role == spec.RoleEtcd {
				obstacles = append(obstacles, p.canStopMember(h))
			}
			if role == spec.RoleEtcd && p.lostData(h) || p.blocked(h, "upgrade "+string(role), append(obstacles, p.noQuorum(), p.outsideWindow(h))...) {
				continue
			}
			p.snapshotFirst()
			p.announceUpgrade(h, p.chain)
			p.chain = p.upgrade(h, role, p.chain)
		}
	}
}

func (p *planner) stageUpgrade() {
	var staged []*step.Step
	for _, h := range p.hosts {
		current := h.versions
		var names []component.Name
		for _, role := range []spec.Role{spec.RoleEtcd, spec.RoleControlPlane, spec.RoleWorker} {
			if p.outdated(h, role) {
				h.setVersion(role, p.target(role))
				names = append(names, p.upgraded(h, role)...)
			}
		}
		machine := h.machine(h.record.Held())
		h.versions = current
		if len(names) == 0 || obstructed(p.cannotUpgrade(h)) {
			continue
		}
		if fetch := p.stageBinaries(h, p.drifts(h, machine, names)); fetch != nil {
			staged = append(staged, p.emit(h, &step.Step{
				Op:     &op.Stage{Components: names},
				Target: op.Target{Machine: machine},
				Reason: "put the new binaries beside the running ones",
				Work:   state.WorkRollout,
			}, fetch))
		}
	}
	p.await(staged...)
}

// announceUpgrade runs the pre-upgrade hooks, once however many parts of the host are upgraded.
func (p *planner) announceUpgrade(h *host, after *step.Step) {
	if roles := h.activeRoles(); p.hasHooks(roles, spec.PreUpgrade) && !slices.Contains(h.record.Owes, spec.PostUpgrade) {
		p.emit(h, &step.Step{
			Op:     &op.Hook{Event: spec.PreUpgrade},
			Target: op.Target{Roles: roles},
			Reason: "it is about to be upgraded",
			Work:   state.WorkRollout,
			Pre:    []spec.Event{spec.PreUpgrade},
		}, after)
	}
}

func (p *planner) upgrade(h *host, role spec.Role, after *step.Step) *step.Step {
	upgrade := &op.Upgrade{}
	s := &step.Step{
		Op:     upgrade,
		Target: op.Target{Role: role},
		Work:   state.WorkRollout,
		Reason: fmt.Sprintf("%s → %s", h.trailing(role, p.target(role)), p.target(role)),
	}
	switch role {
	case spec.RoleEtcd:
		s.Reason, upgrade.StopsMember = s.Reason+p.outage(h), true
	case spec.RoleWorker:
		s.Role, s.Reason = "", "kubelet "+s.Reason
	}
	if roles := h.activeRoles(); p.hasHooks(roles, spec.PreUpgrade) || p.hasHooks(roles, spec.PostUpgrade) {
		upgrade.PendingHooks = spec.PostUpgrade
	}
	h.setVersion(role, p.target(role))
	s.Machine = h.machine(h.record.Held())
	drifts := p.drifts(h, s.Machine, p.upgraded(h, role))
	upgrade.Components = namesOf(drifts)
	p.mend(h, s, drifts, after)
	if role != spec.RoleWorker {
		p.runOwedHooks(h)
	}
	return h.last
}

// planeBehind is an obstacle to upgrading Nodes until etcd and the control plane are upgraded and healthy.
func (p *planner) planeBehind() obstacle {
	for _, h := range p.plane {
		for _, role := range []spec.Role{spec.RoleEtcd, spec.RoleControlPlane} {
			switch {
			case !h.active(role):
			case p.outdated(h, role) || p.pointedAt(h, role) && role == spec.RoleControlPlane && h.version(role) != p.target(role):
				return waiting("%s on %s is not upgraded yet", role, h.name())
			case h.wants(role) && !p.works(h, role):
				return waiting("%s on %s is not healthy", role, h.name())
			}
		}
	}
	return obstacle{}
}

// runOwedHooks runs the hooks that end a creation, or an upgrade once no part of the host is behind.
func (p *planner) runOwedHooks(h *host) {
	for _, event := range h.record.Owes {
		work := state.WorkHooks
		if event == spec.PostUpgrade {
			work = state.WorkRollout
			if slices.ContainsFunc(spec.Roles()[1:], func(role spec.Role) bool { return p.outdated(h, role) }) {
				continue
			}
		}
		s := &step.Step{
			Op:     &op.Hook{Event: event},
			Target: op.Target{Roles: h.activeRoles()},
			Reason: "run its " + string(event) + " hooks",
			Work:   work,
			Post:   []spec.Event{event},
		}
		if !p.hasHooks(s.Roles, event) {
			s.Op = &op.SkipHook{Hook: op.Hook{Event: event}}
		}
		if len(s.Roles) > 0 && h.wanted != nil && !p.blocked(h, string(event)+" hooks", h.onHold(), p.outOfScope(s.Roles...), h.outOfReach(), p.failed(h, work)) {
			p.emit(h, s, p.chain)
		}
	}
}
