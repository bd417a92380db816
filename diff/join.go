package diff

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// joiner is a host on its way in.
type joiner struct {
	*host
	machine component.Machine
	reason  string
	// A host that is a Node already needs none of these, but for its proxy while no API server answers.
	runtime, agents []component.Name
}

// newcomers lists the hosts that lack a role and wait for no other host to leave.
func (p *planner) newcomers() []*host {
	p.allot(p.hosts)
	return slices.DeleteFunc(slices.Clone(p.hosts), func(h *host) bool {
		return h.predecessor != nil || len(p.lacks(h)) == 0 || p.midReimage(h)
	})
}

// join brings roles up on hosts: load balancers, etcd, the control plane, then workers.
func (p *planner) join(hosts []*host) {
	joiners := p.admit(hosts)
	if len(joiners) == 0 {
		return
	}
	if slices.ContainsFunc(joiners, func(j *joiner) bool {
		return j.podCIDR.IsValid() && p.layout.Routes[j.podCIDR] != j.entry.InternalAddress
	}) {
		p.relayout()
	} else {
		p.repoint()
	}
	p.chooseVersions(joiners)
	for _, j := range joiners {
		p.prepare(j)
	}
	balancers := p.addAll(joiners, spec.RoleLoadBalancer, nil)
	p.addMembers(joiners)
	p.await(balancers, p.addAll(joiners, spec.RoleControlPlane, p.chain))
	if p.nodes == nil && p.in.State.Cluster.Phase != state.Running {
		p.nodes = map[string]facts.Node{}
	}
	addons := p.applyAddons()
	for _, j := range joiners {
		p.register(j)
	}
	var plane, workers []*step.Step
	for _, j := range joiners {
		if verified := p.verify(j, addons); inPlane(j.joins) {
			plane = append(plane, verified)
		} else {
			workers = append(workers, verified)
		}
		j.joins = nil
	}
	p.joined = p.gate(append(plane, p.joined)...)
	p.await(append(workers, p.joined)...)
}

func (p *planner) prepare(j *joiner) {
	j.image = j.joinImage()
	j.machine = j.host.machine(rolesWhere(func(role spec.Role) bool { return j.holdsRole(role) || slices.Contains(j.joins, role) }))
	names := component.Names(p.spec, j.joins)
	if j.presence == ours && j.isNode() {
		names = without(names, slices.Concat(component.Runtime(), component.Agents())...)
	}
	j.runtime, j.agents = only(names, component.Runtime()...), only(names, component.Agents()...)
	if len(j.agents) == 0 && !p.api {
		// Its Node cannot be Ready until its proxy knows the API servers that are joining.
		j.agents = []component.Name{component.Proxy}
	}

	claim := &op.Prepare{Components: names, WipesOSDs: j.presence != ours && len(p.ceph(j.name()).bound) > 0}
	s := &step.Step{
		Op:     claim,
		Target: op.Target{Machine: j.machine, Layout: p.layout, Roles: j.joins},
		Work:   state.WorkJoin,
		Pre:    []spec.Event{spec.PreJoin},
		Reason: strings.Join(append([]string{"claim the host and stage its binaries"}, p.provisions(j.host, j.machine)...), "; "),
	}
	if p.state.Cluster.Phase == state.Creating {
		s.Pre = []spec.Event{spec.PreCreate, spec.PreJoin}
		claim.PendingHooks = p.owable(j.joins, spec.PostCreate)
	}
	fetch := p.stageBinaries(j.host, p.drifts(j.host, j.machine, names))
	p.settle(j.host, p.drifts(j.host, j.machine, append(j.runtime, component.Identity)))
	p.emit(j.host, s, fetch)
	j.presence = ours
}

// joinImage is the image that a host counts as having: a machine that was claimed before keeps its own.
func (h *host) joinImage() string {
	if h.presence == ours {
		return h.image
	}
	return h.entry.Image
}

// owable returns the event if any hook waits for it.
func (p *planner) owable(roles []spec.Role, event spec.Event) spec.Event {
	if p.hasHooks(roles, event) {
		return event
	}
	return ""
}

func (p *planner) hasHooks(roles []spec.Role, event spec.Event) bool {
	return slices.ContainsFunc(p.spec.Hooks, func(hook spec.Hook) bool { return hook.Matches(event, roles) })
}

func (p *planner) add(j *joiner, role spec.Role, names []component.Name, after *step.Step) *step.Step {
	p.settle(j.host, p.drifts(j.host, j.machine, names))
	s := &step.Step{
		Op:     &op.Add{Components: names},
		Target: op.Target{Role: role, Machine: j.machine},
		Reason: j.reason,
		Work:   state.WorkJoin,
	}
	if role == "" {
		s.Op, s.Reason = &op.Register{Components: names}, "its roles make it a Node"
	}
	return p.emit(j.host, s, after)
}

func (p *planner) addRole(j *joiner, role spec.Role, after *step.Step) *step.Step {
	return p.add(j, role, only(component.Names(p.spec, j.joins), component.OfRole(role)...), after)
}

func (p *planner) addAll(joiners []*joiner, role spec.Role, after *step.Step) *step.Step {
	var steps []*step.Step
	for _, j := range joiners {
		if slices.Contains(j.joins, role) {
			steps = append(steps, p.addRole(j, role, after))
			p.api = p.api || role == spec.RoleControlPlane
		}
	}
	return p.gate(steps...)
}

// addMembers starts etcd's first members together, and later ones one at a time.
func (p *planner) addMembers(joiners []*joiner) {
	var founders, learners []*joiner
	var prepared, started []*step.Step
	for _, j := range joiners {
		switch {
		case !slices.Contains(j.joins, spec.RoleEtcd):
		case p.state.Cluster.Phase == state.Creating:
			founders, prepared = append(founders, j), append(prepared, j.last)
		case !p.votes(j.host):
			learners = append(learners, j)
		}
	}
	together := p.gate(prepared...)
	for _, j := range founders {
		s := p.addRole(j, spec.RoleEtcd, together)
		s.Op.(*op.Add).Founders = maps.Clone(p.state.Cluster.Founders)
		p.memberUp(j.host)
		started = append(started, s)
		p.etcd.Quorum = facts.Known(true)
	}
	p.await(started...)
	for _, j := range learners {
		how := ""
		if member, listed := p.member(j.host); !listed || member.Learner {
			how = "; it joins as a learner, and votes once it has caught up"
			p.snapshotFirst()
		}
		p.chain = p.addRole(j, spec.RoleEtcd, p.chain)
		p.chain.Reason += how
		p.memberUp(j.host)
	}
}

// votes reports whether a joiner's member is a working voter already. Adding it
// again could restart it, which only configure does with a care for quorum.
func (p *planner) votes(h *host) bool {
	member, _ := p.member(h)
	return member.Healthy && !member.Learner && h.installed(component.Etcd)
}

// register makes a Node of the host, or tells its Node of its new roles.
func (p *planner) register(j *joiner) {
	if !spec.IsNode(j.joins) {
		return
	}
	var role spec.Role
	if slices.Contains(j.joins, spec.RoleWorker) {
		role = spec.RoleWorker
	}
	p.add(j, role, j.agents, p.chain)
	p.nodeReady(j.host, j.machine.Roles)
}

// nodeReady carries the host's Node past a step that registers or labels it.
func (p *planner) nodeReady(h *host, roles []spec.Role) {
	if p.nodes != nil {
		node, meta := p.nodes[h.name()], component.NodeMeta(h.entry, roles)
		node.Meta, node.Managed, node.PodCIDR = meta, meta.Keys(), h.podCIDR
		node.Ready, node.Silent = true, false
		p.nodes[h.name()] = node
	}
}

func (p *planner) verify(j *joiner, addons *step.Step) *step.Step {
	reason := "check that its services answer"
	if spec.IsNode(j.joins) {
		reason += " and its Node is Ready"
	}
	names := slices.DeleteFunc(component.Names(p.spec, j.joins), func(name component.Name) bool { return !j.installed(name) })
	return p.emit(j.host, &step.Step{
		Op:     &op.Verify{Components: names},
		Target: op.Target{Machine: j.machine, Roles: j.joins},
		Reason: reason,
		Work:   state.WorkJoin,
		Post:   []spec.Event{spec.PostJoin},
	}, addons)
}

// chooseVersions gives joiners the commit's versions, unless the hosts that stay are still behind.
func (p *planner) chooseVersions(joiners []*joiner) {
	etcd := p.oldest(spec.RoleEtcd, func(h *host) bool { return h.wants(spec.RoleEtcd) || p.spec.Etcd.Version.IsZero() })
	plane := p.oldest(spec.RoleControlPlane, func(h *host) bool { return p.pointedAt(h, spec.RoleControlPlane) })
	for _, j := range joiners {
		if slices.Contains(j.joins, spec.RoleEtcd) && !p.votes(j.host) {
			j.versions.Etcd = firstVersion(etcd, p.spec.Etcd.Version, j.versions.Etcd, spec.DefaultEtcdVersion())
		}
		if slices.Contains(j.joins, spec.RoleControlPlane) {
			j.versions.ControlPlane = firstVersion(plane, p.spec.Kubernetes.Version)
		}
		if spec.IsNode(j.joins) && (j.presence != ours || !j.isNode()) {
			j.versions.Node = firstVersion(plane, p.spec.Kubernetes.Version)
		}
	}
}

func firstVersion(versions ...spec.Version) spec.Version {
	return versions[slices.IndexFunc(versions, func(v spec.Version) bool { return !v.IsZero() })]
}

// oldest is the lowest version among the running holders of a role that count, or zero if there are none.
func (p *planner) oldest(role spec.Role, counts func(*host) bool) (oldest spec.Version) {
	for _, h := range p.plane {
		version := h.version(role)
		if h.record.Roles[role].Serves() && h.presence != blank && counts(h) && (oldest.IsZero() || version.Compare(oldest) < 0) {
			oldest = version
		}
	}
	return oldest
}

func (h *host) version(role spec.Role) spec.Version {
	switch role {
	case spec.RoleEtcd:
		return h.versions.Etcd
	case spec.RoleControlPlane:
		return h.versions.ControlPlane
	}
	return h.versions.Node
}

func roleList(roles []spec.Role) string {
	return strings.Trim(strings.ReplaceAll(fmt.Sprint(roles), " ", ", "), "[]")
}
