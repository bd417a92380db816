// Package membership plans the roles that hosts gain and lose, and the cleanup afterwards.
package membership

import (
	"maps"
	"slices"
	"strings"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/work/addons"
	"keelson.dev/keelson/diff/internal/work/converge"
	"keelson.dev/keelson/diff/internal/work/etcdcare"
	"keelson.dev/keelson/diff/internal/work/podnet"
	"keelson.dev/keelson/diff/internal/work/virtualip"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Joiner is a host on its way in.
type Joiner struct {
	*world.Host
	machine component.Machine
	reason  string
	// A host that is a Node already needs none of these, but for its proxy while no API server answers.
	runtime, agents []component.Name
	// prepared is its last step before the control plane's. The first API server's host has none.
	prepared *step.Step
}

// Newcomers lists the hosts that lack a role and wait for no other host to leave.
func Newcomers(b *graph.Builder) []*world.Host {
	Allot(b, b.Hosts)
	return slices.DeleteFunc(slices.Clone(b.Hosts), func(h *world.Host) bool {
		return h.Predecessor != nil || len(b.Lacks(h)) == 0 || b.MidReimage(h)
	})
}

// Join brings roles up on hosts: load balancers, etcd, the control plane, then workers.
func Join(b *graph.Builder, hosts []*world.Host) {
	joiners := admit(b, hosts)
	if len(joiners) == 0 {
		return
	}
	if slices.ContainsFunc(joiners, func(j *Joiner) bool {
		parts := b.Spec.Network.NodeRanges(j.PodCIDR)
		return parts.IsValid() && (b.Layout.Routes[parts.IPv4] != j.Entry.InternalAddress ||
			b.Layout.Routes[parts.IPv6] != j.Entry.InternalAddressIPv6)
	}) {
		converge.Relayout(b)
	} else {
		converge.Repoint(b)
	}
	ChooseVersions(b, joiners)
	for _, j := range joiners {
		Prepare(b, j)
	}
	b.EndTurns()
	chosen := podnet.Choose(b)
	balancers := addAll(b, joiners, spec.RoleLoadBalancer, nil)
	addMembers(b, joiners)
	first := addFirstAPIServer(b, joiners)
	others := slices.DeleteFunc(slices.Clone(joiners), func(j *Joiner) bool { return j == first })
	for _, j := range others {
		j.prepared = j.Last
	}
	servers := addAll(b, others, spec.RoleControlPlane, b.Chain)
	b.Await(balancers)
	// One API server is enough for the kubelets, if their proxies know it.
	sideBySide := first != nil || slices.ContainsFunc(b.Plane, func(h *world.Host) bool {
		return b.HasWorkingAPI(h) && b.PointedAt(h, spec.RoleControlPlane)
	})
	if !sideBySide {
		b.Await(servers)
	}
	if b.Nodes == nil && b.In.State.Cluster.Phase != state.Running {
		b.Nodes = map[string]facts.Node{}
	}
	addons := addons.Builtin(b)
	b.Await(chosen)
	for _, j := range joiners {
		register(b, j)
	}
	b.Await(servers)
	ready := b.Gate(addons, b.Chain)
	var plane, workers []*step.Step
	for _, j := range joiners {
		if verified := verify(b, j, ready); world.InPlane(j.Joins) {
			plane = append(plane, verified)
		} else {
			workers = append(workers, verified)
		}
		j.Joins = nil
	}
	b.Joined = b.Gate(append(plane, b.Joined)...)
	b.Await(append(workers, b.Joined)...)
	virtualip.Advance(b)
}

// Prepare works out what a joiner must install, and plans its claim.
func Prepare(b *graph.Builder, j *Joiner) {
	j.Image = j.JoinImage()
	j.machine = j.Machine(world.RolesWhere(func(role spec.Role) bool {
		return j.HoldsRole(role) || slices.Contains(j.Joins, role)
	}))
	names := world.Without(b.Names(j.Host, j.Joins), component.VirtualIP)
	if j.Presence == world.Ours && j.IsNode() {
		names = world.Without(names, slices.Concat(component.Runtime(), component.Agents())...)
	}
	j.runtime, j.agents = world.Only(names, component.Runtime()...), world.Only(names, component.Agents()...)
	if len(j.agents) == 0 && !b.API {
		// Its Node cannot be Ready until its proxy knows the API servers that are joining.
		j.agents = []component.Name{component.Proxy}
	}

	claim := &op.Prepare{Components: names, WipesOSDs: j.Presence != world.Ours && len(b.Ceph(j.Name()).Bound) > 0}
	if active := j.ActiveRoles(); j.Presence == world.Ours && len(active) > 0 {
		claim.LaterPackages = component.MissingExtraPackages(b.Spec, j.Machine(active), j.Seen)
		claim.Interrupts = len(component.MissingPackages(b.Spec, j.machine, j.Seen)) > len(claim.LaterPackages)
	}
	s := &step.Step{
		Op:     claim,
		Target: op.Target{Machine: j.machine, Layout: b.Layout, Roles: j.Joins},
		Work:   state.WorkJoin,
		Pre:    []spec.Event{spec.PreJoin},
		Reason: strings.Join(append([]string{"claim the host and stage its binaries"},
			converge.Provisions(b, j.Host, j.machine, claim.LaterPackages...)...), "; "),
	}
	if b.State.Cluster.Phase == state.Creating {
		s.Pre = []spec.Event{spec.PreCreate, spec.PreJoin}
		claim.PendingHooks = pendingIfHooked(b, j.Joins, spec.PostCreate)
	}
	fetch := converge.StageBinaries(b, j.Host, converge.Drifts(b, j.Host, j.machine, names))
	converge.AssumeApplied(b, j.Host, converge.Drifts(b, j.Host, j.machine, append(j.runtime, component.Identity)))
	needs := []*step.Step{fetch}
	if claim.Interrupts {
		// A join waits for no window and no budget, since it may be what repairs the cluster.
		needs = append(needs, b.TakeTurn(j.Host, s)...)
	}
	b.Emit(j.Host, s, needs...)
	j.Presence = world.Ours
}

// pendingIfHooked returns the event if any hook waits for it.
func pendingIfHooked(b *graph.Builder, roles []spec.Role, event spec.Event) spec.Event {
	if b.HasHooks(roles, event) {
		return event
	}
	return ""
}

func add(b *graph.Builder, j *Joiner, role spec.Role, names []component.Name, after *step.Step) *step.Step {
	converge.AssumeApplied(b, j.Host, converge.Drifts(b, j.Host, j.machine, names))
	s := &step.Step{
		Op:     &op.Add{Components: names},
		Target: op.Target{Role: role, Machine: j.machine},
		Reason: j.reason,
		Work:   state.WorkJoin,
	}
	if role == "" {
		s.Op, s.Reason = &op.Register{Components: names}, "its roles make it a Node"
	}
	return b.Emit(j.Host, s, after)
}

func addRole(b *graph.Builder, j *Joiner, role spec.Role, after *step.Step) *step.Step {
	return add(b, j, role, world.Only(component.Names(b.Spec, j.Joins), component.OfRole(role)...), after)
}

func addAll(b *graph.Builder, joiners []*Joiner, role spec.Role, after *step.Step) *step.Step {
	var steps []*step.Step
	for _, j := range joiners {
		if slices.Contains(j.Joins, role) {
			steps = append(steps, addRole(b, j, role, after))
			b.API = b.API || role == spec.RoleControlPlane
		}
	}
	return b.Gate(steps...)
}

// addFirstAPIServer lets one start alone where none runs. Each writes hundreds of default objects where it finds
// none, and several that race to do so take longer.
func addFirstAPIServer(b *graph.Builder, joiners []*Joiner) *Joiner {
	i := slices.IndexFunc(joiners, func(j *Joiner) bool { return slices.Contains(j.Joins, spec.RoleControlPlane) })
	if b.API || i < 0 {
		return nil
	}
	b.Await(addAll(b, joiners[i:i+1], spec.RoleControlPlane, b.Chain))
	return joiners[i]
}

// addMembers starts etcd's first members together, and later ones one at a time.
func addMembers(b *graph.Builder, joiners []*Joiner) {
	var initialMembers, learners []*Joiner
	var prepared, started []*step.Step
	for _, j := range joiners {
		switch {
		case !slices.Contains(j.Joins, spec.RoleEtcd):
		case b.State.Cluster.Phase == state.Creating:
			initialMembers, prepared = append(initialMembers, j), append(prepared, j.Last)
		case !b.Votes(j.Host):
			learners = append(learners, j)
		}
	}
	together := b.Gate(prepared...)
	for _, j := range initialMembers {
		s := addRole(b, j, spec.RoleEtcd, together)
		s.Op.(*op.Add).InitialCluster = maps.Clone(b.State.Cluster.InitialCluster)
		b.MemberUp(j.Host)
		started = append(started, s)
		b.Etcd.Quorum = facts.Known(true)
	}
	b.Await(started...)
	for _, j := range learners {
		how := ""
		if member, listed := b.Member(j.Host); !listed || member.Learner {
			how = "; it joins as a learner, and votes once it has caught up"
			etcdcare.SnapshotFirst(b)
		}
		b.Chain = addRole(b, j, spec.RoleEtcd, b.Chain)
		b.Chain.Reason += how
		b.MemberUp(j.Host)
	}
}

// register makes a Node of the host, or tells its Node of its new roles.
func register(b *graph.Builder, j *Joiner) {
	if !spec.IsNode(j.Joins) {
		return
	}
	var role spec.Role
	if slices.Contains(j.Joins, spec.RoleWorker) {
		role = spec.RoleWorker
	}
	plane := j.Last
	if j.prepared != nil && j.prepared != plane && slices.Contains(j.agents, component.Kubelet) {
		// A new kubelet starts beside its host's control plane.
		j.Last = j.prepared
		j.Last = b.Gate(plane, add(b, j, role, j.agents, b.Chain))
	} else {
		add(b, j, role, j.agents, b.Chain)
	}
	b.NodeReady(j.Host, j.machine.Roles)
}

func verify(b *graph.Builder, j *Joiner, after *step.Step) *step.Step {
	reason := "check that its services answer"
	if spec.IsNode(j.Joins) {
		reason += " and its Node is Ready"
	}
	names := slices.DeleteFunc(component.Names(b.Spec, j.Joins), func(name component.Name) bool {
		return !j.Installed(name) || name == component.VirtualIP
	})
	return b.Emit(j.Host, &step.Step{
		Op:     &op.Verify{Components: names},
		Target: op.Target{Machine: j.machine, Roles: j.Joins},
		Reason: reason,
		Work:   state.WorkJoin,
		Post:   []spec.Event{spec.PostJoin},
	}, after)
}

// ChooseVersions gives joiners the commit's versions, unless the hosts that stay are still behind.
func ChooseVersions(b *graph.Builder, joiners []*Joiner) {
	etcd := b.Oldest(spec.RoleEtcd, func(h *world.Host) bool {
		return h.Wants(spec.RoleEtcd) || b.Spec.Etcd.Version.IsZero()
	})
	plane := b.Oldest(spec.RoleControlPlane, func(h *world.Host) bool { return b.PointedAt(h, spec.RoleControlPlane) })
	for _, j := range joiners {
		if slices.Contains(j.Joins, spec.RoleEtcd) && !b.Votes(j.Host) {
			j.Versions.Etcd = world.FirstVersion(etcd, b.Spec.Etcd.Version, j.Versions.Etcd, spec.DefaultEtcdVersion())
		}
		if slices.Contains(j.Joins, spec.RoleControlPlane) {
			j.Versions.ControlPlane = world.FirstVersion(plane, b.Spec.Kubernetes.Version)
		}
		if spec.IsNode(j.Joins) && (j.Presence != world.Ours || !j.IsNode()) {
			j.Versions.Node = world.FirstVersion(plane, b.Spec.Kubernetes.Version)
		}
	}
}
