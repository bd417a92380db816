package diff

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/verdict"
	"keelson.dev/keelson/diff/internal/work/converge"
	"keelson.dev/keelson/diff/internal/work/intent"
	"keelson.dev/keelson/diff/internal/work/membership"
	"keelson.dev/keelson/diff/internal/work/virtualip"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Assume makes up the observation that would be made if the state were true:
// every recorded host is as the accepted commit left it, and every other host of the target is blank.
// accepted may be nil when there is no cluster.
func Assume(
	current *state.State, accepted *bundle.Bundle, target *spec.Cluster, keys *pki.Keys, now time.Time,
) facts.Observation {
	seen := facts.NoCluster(map[facts.Endpoint]facts.Host{})
	// Addresses that only a host could tell come from a range that is reserved, and so in no file.
	madeUp := netip.AddrFrom4([4]byte{240, 0, 0, 0})
	used := map[netip.Addr]bool{}
	for _, record := range current.Hosts {
		used[record.Entry.InternalAddress] = true
	}
	// All share its maps, since facts are copied before they are edited.
	blank := blankMachine()
	place := func(entry spec.Host) {
		machine, known := seen.Hosts[facts.EndpointOf(entry)]
		if !known {
			machine = blank
		}
		address := entry.InternalAddress
		for !address.IsValid() && !known {
			madeUp = madeUp.Next()
			if !used[madeUp] {
				address = madeUp
			}
		}
		if address.IsValid() {
			machine.Addresses = append(machine.Addresses, address)
		}
		if target.Network.DualStack() || entry.InternalAddressIPv6.IsValid() {
			machine.IPv6 = append(machine.IPv6, assumedIPv6(entry, machine))
		}
		seen.Hosts[facts.EndpointOf(entry)] = machine
	}
	for _, record := range current.Hosts {
		place(record.Entry)
	}
	if accepted != nil && current.Cluster.Phase.Exists() {
		assumeMembers(&seen, Input{Target: accepted, State: current, Keys: keys, Now: now})
	}
	for _, entry := range target.Hosts {
		place(entry)
	}
	return seen
}

// assumedIPv6 is the entry's, or else one from the range that is reserved for discarding packets.
func assumedIPv6(entry spec.Host, machine facts.Host) facts.IPv6Address {
	madeUp := [16]byte{0: 1}
	copy(madeUp[12:], machine.Addresses[0].AsSlice())
	address := cmp.Or(entry.InternalAddressIPv6, netip.AddrFrom16(madeUp))
	return facts.IPv6Address{Prefix: netip.PrefixFrom(address, 64), OnMain: true}
}

func blankMachine() facts.Host {
	machine := facts.NewHost()
	machine.System = facts.System{
		Arch: "amd64", Family: facts.Debian, Systemd: true, Runc: true, CNIDir: "/usr/lib/cni",
		Containerd: spec.Version{Major: 1, Minor: 7},
	}
	component.SettlePackages(&spec.Cluster{}, component.Machine{Roles: spec.Roles()}, &machine)
	return machine
}

func assumeMembers(seen *facts.Observation, in Input) {
	in.Seen = facts.Observation{
		Hosts: seen.Hosts, Nodes: map[string]facts.Node{}, Etcd: facts.Etcd{Quorum: facts.Known(true)},
	}
	p := graph.New(in)
	world.Survey(p.World)
	for _, h := range p.Hosts {
		if h.Record.Inherited() {
			h.Presence = world.Inherited
			h.Editable().Foreign = "the components of " + string(in.State.Cluster.Adoption.Installer)
		} else if h.Record.Claimed {
			h.Presence = world.Ours
		}
		if h.Record.Roles[spec.RoleEtcd].Serves() {
			p.MemberUp(h)
		}
		if h.Record.Roles[spec.RoleControlPlane].Serves() {
			h.Editable().Units[component.APIServer.Unit()] = facts.Unit{Running: true}
			seen.Nodes, seen.APIProblem = p.Nodes, ""
		}
	}
	converge.Relayout(p)
	for _, h := range p.Hosts {
		if !h.Record.Claimed {
			continue
		}
		roles := world.RolesWhere(func(role spec.Role) bool { return h.Record.Roles[role].Serves() })
		component.SettlePackages(p.Spec, h.Machine(roles), h.Editable())
		if !h.Record.Inherited() {
			converge.AssumeApplied(p, h, converge.Drifts(p, h, virtualip.Machine(p, h), p.Names(h, roles)))
		}
		if spec.IsNode(roles) && (h.Record.Node || !h.Record.Inherited()) {
			p.NodeReady(h, roles)
		}
		seen.Hosts[facts.EndpointOf(h.Entry)] = h.Seen
	}
	seen.Etcd = p.Etcd
	seen.Etcd.Quorum = facts.Known(len(p.Etcd.Members) > 0)
}

// StateOf makes up the state of a cluster that a commit has created.
func StateOf(created *bundle.Bundle, keys *pki.Keys, now time.Time) *state.State {
	return stateOf(created, keys, now, findTwins(created.Spec))
}

// stateOf plans the creation without the twins, and then gives each its model's record.
func stateOf(created *bundle.Bundle, keys *pki.Keys, now time.Time, alike twins) *state.State {
	current := state.Empty()
	entries := *created.Spec
	entries.Hosts = slices.Clone(entries.Hosts)
	for i := range entries.Hosts {
		entries.Hosts[i].Hold = false
	}
	unheld := *created
	unheld.Spec = &entries
	p := graph.New(Input{
		Target:  &unheld,
		State:   current,
		Keys:    keys,
		Seen:    Assume(current, nil, &entries, keys, now),
		Now:     now,
		Began:   now,
		Preview: true,
	})
	world.Survey(p.World)
	intent.Make(p)
	membership.Allot(p, p.Hosts)
	all := p.Hosts
	p.Hosts = slices.DeleteFunc(slices.Clone(all), func(h *world.Host) bool { return alike.has(h.Entry) })
	create(p)
	for _, h := range all {
		if alike.has(h.Entry) {
			record := p.State.Hosts[alike[h.Name()]]
			record.Entry, record.PodCIDR = h.Entry, h.PodCIDR
			p.State.Hosts[h.Name()] = record
		}
	}
	p.Plan.Intent = state.Change{}
	verdict.Complete(p)
	p.State.Completed = p.Plan.Intent.Completed
	p.State.Accepted.Spec = created.Spec
	// The file does not say what `auto` would stand for.
	p.State.Cluster.Network.Chosen = ""
	return p.State
}
