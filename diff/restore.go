package diff

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// restore founds etcd anew from a snapshot, on the hosts that the commit gives
// the role. Nothing else is repaired meanwhile; the next plan starts the rest.
func (p *planner) restore() {
	if p.state.Cluster.Restore.From != "" {
		p.recoverEtcd()
		return
	}
	members := slices.DeleteFunc(slices.Clone(p.plane), func(h *host) bool { return !h.wants(spec.RoleEtcd) })
	p.payDebts()
	p.allot(members)
	downgrades := p.lowerVersions()
	if p.plan.Problem = cmp.Or(p.cannotRestore(members), p.cannotDowngrade(downgrades)); p.plan.Problem != "" {
		return
	}
	snapshot := p.state.Cluster.Restore.Snapshot
	version := firstVersion(p.oldest(spec.RoleEtcd, func(*host) bool { return true }), p.spec.Etcd.Version, spec.DefaultEtcdVersion())
	p.prepareToRestore(members, version)
	p.stageDowngrades(downgrades)

	founders := map[string]netip.Addr{}
	for _, h := range members {
		founders[h.name()] = h.entry.InternalAddress
	}
	var unpacked, restored, started []*step.Step
	for _, h := range members {
		unpacked = append(unpacked, p.emit(h, &step.Step{
			Op:     &op.Unpack{Snapshot: snapshot, Founders: founders},
			Target: op.Target{Role: spec.RoleEtcd},
			Reason: "unpack " + snapshot + " beside its data",
			Work:   state.WorkRestore,
		}, p.chain))
	}
	p.await(unpacked...)
	p.stopForRestore()
	p.downgrade(downgrades)
	for _, h := range members {
		restored = append(restored, p.emit(h, &step.Step{
			Op:     &op.Restore{Founders: founders},
			Target: op.Target{Role: spec.RoleEtcd},
			Reason: "move its data aside, and put " + snapshot + " in its place",
			Work:   state.WorkRestore,
		}, p.chain))
	}
	p.await(restored...)
	for _, h := range members {
		s := &step.Step{
			Op:     &op.Configure{Components: []component.Name{component.Etcd}},
			Target: op.Target{Role: spec.RoleEtcd},
			Reason: "start on the restored data",
			Work:   state.WorkRestore,
		}
		if !h.active(spec.RoleEtcd) {
			s.Op = &op.Add{Components: []component.Name{component.Etcd}, Founders: founders}
		}
		started = append(started, p.emit(h, s, p.chain))
	}
	p.concludeRestore(started...)
}

// concludeRestore hands etcd back to the ordinary plans, once it has started.
func (p *planner) concludeRestore(started ...*step.Step) {
	reset := p.emit(nil, &step.Step{
		Op:     &op.ResetTrust{},
		Work:   state.WorkRestore,
		Reason: "take retired CAs and the alarms of former members out of the data, before pods can read it",
	}, started...)
	p.emit(nil, &step.Step{Op: &op.EndRestore{}, Work: state.WorkRestore}, reset)
}

func (p *planner) cannotRestore(members []*host) string {
	var problems []string
	for _, work := range []state.Work{state.WorkRestore, state.WorkFetch} {
		if failure := p.clusterFailed(work); failure.kind != "" {
			problems = append(problems, failure.reason)
		}
	}
	for _, h := range members {
		for _, o := range []obstacle{h.onHold(), h.cannotBeClaimed(), h.masked()} {
			if o.kind != "" {
				problems = append(problems, h.name()+": "+o.reason)
			}
		}
	}
	if len(problems) == 0 {
		return ""
	}
	return "the restore needs every etcd host of the cluster file, and goes on when they are ready:\n" + strings.Join(problems, "\n")
}

// prepareToRestore does all that can be done while the old members still run.
func (p *planner) prepareToRestore(members []*host, version spec.Version) {
	var joiners []*joiner
	for _, h := range members {
		if old := h.predecessor; old != nil {
			for _, role := range old.wayOut() {
				s := p.removal(old, role, "its name or machine goes to a restored member")
				removalOf(s).Teardown, s.Work = true, state.WorkRestore
				p.vacated(h, p.emitRemoval(old, s, nil))
			}
		}
		if h.presence == blank || !h.holdsRole(spec.RoleEtcd) || !h.installed(component.Etcd) {
			h.joins = rolesWhere(func(role spec.Role) bool { return role == spec.RoleEtcd || slices.Contains(p.lacks(h), role) })
			joiners = append(joiners, &joiner{host: h})
		}
	}
	p.relayout()
	p.chooseVersions(joiners)
	var prepared []*step.Step
	for _, j := range joiners {
		j.versions.Etcd = version
		p.prepare(j)
		j.last.Work, j.joins = state.WorkRestore, nil
		prepared = append(prepared, j.last)
	}
	p.await(prepared...)
}

func (p *planner) stopForRestore() {
	var stopped []*step.Step
	for _, h := range p.plane {
		stopped = append(stopped, p.stopEtcdAndUsers(h, "nothing may use etcd while it is restored", state.WorkRestore))
		if h.holdsRole(spec.RoleEtcd) && !h.wants(spec.RoleEtcd) {
			s := p.memberRemoval(h, "it is no member of the restored etcd", state.WorkRestore)
			removalOf(s).Teardown = true
			stopped = append(stopped, p.emitRemoval(h, s, p.chain))
		}
	}
	p.await(stopped...)
}

// stopEtcdAndUsers gives no step for a host that has neither, or is out of reach.
func (p *planner) stopEtcdAndUsers(h *host, reason string, work state.Work) *step.Step {
	// They stop in reverse. An API server that has lost its etcd hangs until systemd kills it.
	names := h.installedOf(slices.Insert(component.OfRole(spec.RoleControlPlane), 0, component.Etcd)...)
	if h.presence != ours || len(names) == 0 {
		return nil
	}
	return p.emit(h, &step.Step{Op: &op.Stop{Components: names}, Reason: reason, Work: work}, p.chain)
}

func (h *host) installedOf(names ...component.Name) []component.Name {
	return slices.DeleteFunc(slices.Clone(names), func(name component.Name) bool { return !h.installed(name) })
}

// refreshPods ends a restore. It comes last, when the kubelets have restarted and the Nodes are those of the file.
func (p *planner) refreshPods() {
	refresh := p.state.Cluster.Refresh
	if refresh == nil || p.blocked(nil, "refresh pods", p.nodesUnknown(), p.clusterFailed(state.WorkRestore)) {
		return
	}
	reason := "replace DNS and the pods with dead tokens, and wait for pods to start"
	if refresh.StaleCaches {
		reason = "replace DNS, the pods that watch the API and those with dead tokens, and wait for pods to start"
	}
	p.chain = p.emit(nil, &step.Step{
		Op:     &op.RefreshPods{},
		Reason: reason,
		Work:   state.WorkRestore,
	}, p.chain)
}
