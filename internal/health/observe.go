// Package health says how hosts stand, for those who watch the cluster. It goes by the observation and not by a plan,
// so it holds whatever a pass may do. It does no I/O and reads no clock, and no decision may rest on it.
package health

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Of judges the hosts of the accepted commit and of the state. Where there is no cluster yet, it takes those of goal.
func Of(current *state.State, goal *spec.Cluster, seen facts.Observation, at time.Time) *state.Health {
	health := &state.Health{Observed: at, Hosts: []state.HostHealth{}}
	phase := current.Cluster.Phase
	if phase == state.Destroyed {
		return health
	}
	if phase.Exists() && current.Accepted != nil {
		goal = current.Accepted.Spec
	}
	if phase == state.Running {
		health.Etcd = Etcd(seen.Etcd)
		if seen.Nodes == nil {
			health.APIProblem = cmp.Or(seen.APIProblem, "it was not asked")
		}
	}
	entries := map[string]spec.Host{}
	for _, entry := range goal.Hosts {
		entries[entry.Name] = entry
	}
	for name, record := range current.Hosts {
		if _, listed := entries[name]; !listed {
			entries[name] = record.Entry
		}
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		health.Hosts = append(health.Hosts, find(current, goal, entries[name], seen).health())
	}
	return health
}

// observed is one host's record beside what was seen of it.
type observed struct {
	cluster *spec.Cluster
	entry   spec.Host
	record  state.Host
	machine facts.Host
	// ours is set when the machine has shown this host's marker, or is inherited.
	ours bool
	seen facts.Observation
}

func find(current *state.State, cluster *spec.Cluster, entry spec.Host, seen facts.Observation) observed {
	o := observed{cluster: cluster, entry: entry, record: current.Hosts[entry.Name], seen: seen}
	o.machine = seen.Hosts[facts.EndpointOf(entry)]
	o.ours = o.machine.Is(current.Cluster.ID, entry.Name)
	o.ours = o.ours || o.machine.Inherits(current.Cluster.ID, o.record)
	// A host that is being replaced still runs on the machine that the state has.
	if recorded, ours := seen.Member(current, entry.Name); ours && !o.ours {
		o.entry.Address, o.machine, o.ours = o.record.Entry.Address, recorded, true
	}
	return o
}

func (o observed) health() state.HostHealth {
	node, hasNode := o.seen.Nodes[o.entry.Name]
	host := state.HostHealth{
		Name: o.entry.Name, Address: o.entry.Address, Serves: map[spec.Role]state.Answer{}, Versions: o.versions(),
		Cordoned: node.Cordoned, NotReady: hasNode && !node.Joined(o.cluster.Network.Plugin),
	}
	for _, role := range spec.Roles() {
		if o.entry.Has(role) || o.record.Roles[role] != "" {
			host.Roles, host.Serves[role] = append(host.Roles, role), o.serves(role)
		}
	}
	host.Condition, host.Problem = o.condition()
	if host.Condition == state.HostUnhealthy && o.ours {
		host.Down, _ = o.failing(component.Expected(o.cluster, o.active(), o.machine))
	}
	return host
}

// versions believes what runs before what the state has.
func (o observed) versions() state.Versions {
	versions := o.record.Versions
	if node := o.seen.Nodes[o.entry.Name]; !versions.Node.IsZero() {
		versions.Node = cmp.Or(node.Version, versions.Node)
	}
	if member, _ := o.member(); !versions.Etcd.IsZero() {
		versions.Etcd = cmp.Or(member.Version, versions.Etcd)
	}
	return versions
}

func (o observed) member() (facts.Member, bool) {
	return o.seen.Etcd.Member(o.entry.Name, o.record.Entry.InternalAddress)
}

// memberDown is false for a member that only cannot be seen.
func (o observed) memberDown() bool {
	member, listed := o.member()
	return o.record.Roles[spec.RoleEtcd] == state.Active && member.Down() && (listed || o.seen.Etcd.Quorum.Known())
}

// nodeDown is false for a Node that only cannot be seen.
func (o observed) nodeDown() bool {
	return o.record.Node && o.seen.Nodes != nil && !o.seen.Nodes[o.entry.Name].Joined(o.cluster.Network.Plugin)
}

// failing lists those of these components that are stopped or fail their health checks, and what is wrong with each.
func (o observed) failing(names []component.Name) (down, problems []string) {
	for _, name := range names {
		// Of another installer's components, only the API server's answer is known.
		runs := o.record.Inherited() || name.Unit() == "" || o.machine.Units[name.Unit()].Running
		if problem := o.machine.Unhealthy[string(name)]; problem != "" {
			down, problems = append(down, string(name)), append(problems, string(name)+": "+problem)
		} else if !runs {
			down, problems = append(down, string(name)), append(problems, name.Unit()+" is not running")
		}
	}
	return down, problems
}

// active lists the roles that have joined, and are not on their way out.
func (o observed) active() []spec.Role {
	return slices.DeleteFunc(o.record.Held(), func(role spec.Role) bool { return o.record.Roles[role] != state.Active })
}

func (o observed) serves(role spec.Role) state.Answer {
	if o.record.Roles[role] != state.Active {
		return state.No
	}
	names := component.OfRole(role)
	switch role {
	case spec.RoleEtcd:
		member, _ := o.member()
		return answer(member.Healthy, o.memberDown())
	case spec.RoleWorker:
		if o.nodeDown() {
			return state.No
		}
		names = component.Names(o.cluster, []spec.Role{role})
	case spec.RoleControlPlane, spec.RoleLoadBalancer:
	}
	switch down, _ := o.failing(names); {
	case o.machine.Access != facts.Reachable:
		// SSH alone may be gone.
		return answer(false, o.memberDown() || o.nodeDown())
	case !o.ours || len(down) > 0:
		return state.No
	}
	return answer(o.machine.Unchecked == "" && (role != spec.RoleWorker || o.seen.Nodes != nil), false)
}

func (o observed) condition() (state.Result, string) {
	active := o.active()
	leaving := slices.Contains(slices.Collect(maps.Values(o.record.Roles)), state.Leaving)
	switch {
	case o.machine.Access != facts.Reachable && o.machine.Problem != "":
		return state.HostUnreachable, o.machine.Problem
	case len(active) == 0 && leaving:
		return state.HostLeaving, ""
	case len(active) == 0:
		return state.HostNotJoined, ""
	case o.machine.Access != facts.Reachable:
		return state.HostUnknown, "it has not been probed"
	case !o.ours:
		return state.HostUnhealthy, "the machine at its address does not have its marker"
	}
	if _, problems := o.failing(component.Expected(o.cluster, active, o.machine)); len(problems) > 0 {
		return state.HostUnhealthy, strings.Join(problems, "; ")
	}
	return o.conditionInCluster(active)
}

// conditionInCluster is for a host whose components run.
func (o observed) conditionInCluster(active []spec.Role) (state.Result, string) {
	member, _ := o.member()
	node, hasNode := o.seen.Nodes[o.entry.Name]
	switch {
	case o.memberDown():
		return state.HostUnhealthy, "etcd: " + cmp.Or(member.Problem, o.seen.Etcd.Problem, "it is not a member")
	case o.nodeDown() && !hasNode:
		return state.HostUnhealthy, "it has no Node"
	case o.nodeDown():
		return state.HostNotReady, "its Node is not Ready: " + node.Problem
	case o.machine.Unchecked != "":
		return state.HostUnknown, "its health cannot be checked: " + o.machine.Unchecked
	case slices.Contains(active, spec.RoleEtcd) && !member.Healthy:
		return state.HostUnknown, "its etcd member cannot be seen: " + cmp.Or(member.Problem, o.seen.Etcd.Quorum.Why())
	case spec.IsNode(active) && o.seen.Nodes == nil:
		return state.HostUnknown, "its Node cannot be seen without the Kubernetes API"
	}
	return state.HostReady, ""
}
