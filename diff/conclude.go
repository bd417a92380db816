package diff

import (
	"cmp"
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// rewind puts the state back to how it stands before the first step, so that the intent can be added to.
func (p *planner) rewind() {
	p.state = editableCopy(p.in.State)
	p.state.Apply(p.plan.Intent)
}

// conclude forgets failures whose work is no longer due, and completes a change that has nothing left.
func (p *planner) conclude() {
	if p.plan.Problem != "" {
		p.plan.Steps = nil
	}
	running := p.state.Cluster.Phase == state.Running
	if running {
		p.plan.Warnings = append(p.plan.Warnings, p.etcdWarnings()...)
	}
	if running && len(p.plan.Steps) == 0 && p.plan.Problem == "" {
		if cluster := p.state.Cluster; p.nodes != nil && len(p.revenants()) == 0 {
			cluster.PruneNodes = false
			p.recordCluster(cluster)
		}
		p.editFailures(func(t task, _ *state.Failure) bool { return p.due[t] })
		if len(p.plan.Held) == 0 && p.nodes != nil {
			p.complete()
		}
	}
	for _, h := range p.hosts {
		if h.predecessor == nil || h.predecessor.name() != h.name() {
			p.plan.Hosts = append(p.plan.Hosts, p.result(h))
		}
	}
	for _, debt := range p.state.Cluster.Owed {
		p.plan.Hosts = append(p.plan.Hosts, state.HostResult{
			Name: debt.Host.Name, Address: debt.Host.Address, Roles: debt.Host.Roles, Result: state.HostOwed,
			Cause: cmp.Or(debt.Failures[state.WorkRemove].Cause, "it is cleaned when it answers again"),
		})
	}
}

func (p *planner) complete() {
	target, last, cluster := p.in.Target, p.state.Completed, p.state.Cluster
	done := &state.Completion{Commit: p.state.Accepted.Commit, Digest: target.Digest, Time: p.in.Now, Roles: map[string][]spec.Role{}}
	done.Render = p.state.Accepted.Render
	for _, entry := range p.spec.Hosts {
		done.Roles[entry.Name] = entry.Roles
	}
	if last == nil || last.Digest != target.Digest || last.Render != done.Render || len(cluster.Founders) > 0 {
		cluster.Generation++
	}
	if cluster.Generation != p.state.Cluster.Generation || last.Commit != done.Commit {
		p.plan.Intent.Completed = done
	}
	cluster.Approval, cluster.Founders = nil, nil
	p.recordCluster(cluster)
}

// result says how a host stands, by what was observed.
func (p *planner) result(h *host) state.HostResult {
	result := state.HostResult{Name: h.name(), Address: h.entry.Address, Roles: h.entry.Roles, Result: state.HostReady}
	if version := h.recorded.Versions.Node; !version.IsZero() {
		result.Version = version.String()
	}
	hold := func(kind HoldKind) string {
		if i := slices.IndexFunc(h.holds, func(o obstacle) bool { return o.kind == kind }); i >= 0 {
			return h.holds[i].reason
		}
		return ""
	}
	causeIf := func(when bool, cause string) string {
		if when {
			return cause
		}
		return ""
	}
	for _, candidate := range []struct {
		result state.Result
		cause  string
	}{
		{state.HostHeld, h.onHold().reason},
		{state.HostUnreachable, causeIf(h.found.Access == facts.Unreachable, h.problem)},
		{state.HostFailed, cmp.Or(hold(Failed), h.problem)},
		{state.HostHeld, hold(Suspended)},
		{state.HostUnhealthy, p.ailment(h)},
		{state.HostUnknown, p.doubt(h)},
		{state.HostHeld, hold(Deferred)},
		{state.HostWaiting, hold(Waiting)},
		{state.HostHeld, hold(LeftOut)},
		{state.HostWaiting, causeIf(!h.recorded.Claimed, "it has not joined")},
	} {
		if candidate.cause != "" {
			result.Result, result.Cause = candidate.result, candidate.cause
			break
		}
	}
	return result
}

// ailment names the first thing on a member that fails its health check.
func (p *planner) ailment(h *host) string {
	roles := rolesWhere(func(role spec.Role) bool { return h.recorded.Roles[role] == state.Active })
	if len(roles) == 0 {
		return ""
	}
	seen := p.in.Seen
	for _, name := range component.Names(p.spec, roles) {
		if problem := h.found.Unhealthy[string(name)]; problem != "" {
			return string(name) + ": " + problem
		}
		if name.Unit() != "" && !h.found.Units[name.Unit()].Running {
			return name.Unit() + " is not running"
		}
	}
	member, listed := seen.Etcd.Member(h.name(), h.entry.InternalAddress)
	if slices.Contains(roles, spec.RoleEtcd) && member.Down() && (listed || seen.Etcd.Quorum.Known()) {
		return "etcd: " + cmp.Or(member.Problem, seen.Etcd.Problem, "it is not a member")
	}
	node, exists := seen.Nodes[h.name()]
	switch {
	case !spec.IsNode(roles) || node.Joined(p.spec.Network.Plugin) || seen.Nodes == nil && !seen.Etcd.Quorum.Known():
		return ""
	case seen.Nodes == nil:
		return "the Kubernetes API does not answer: " + seen.APIProblem
	case !exists:
		return "it has no Node"
	}
	return "its Node is not Ready: " + node.Problem
}
