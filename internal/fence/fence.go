// Package fence tells old copies from current ones: of the state, by the epochs that hosts hold, and of
// a host's disk. It does no I/O, and plans nothing.
package fence

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// The guards of the fence. Neither can be approved, and each stops the whole pass, repairs included.
const (
	StaleState = "stale-state"
	ClonedHost = "cloned-host"
)

// Machines are the facts of one observation.
type Machines = map[facts.Endpoint]facts.Host

// Check refuses a state that another copy has overtaken, and a cluster file that points at a clone of a host.
func Check(current *state.State, target *spec.Cluster, machines Machines) (refusals []state.Refusal) {
	var newest *facts.Host
	for _, have := range machines {
		if !member(current, have) || current.Fence.Admits(have.Epoch) {
			continue
		}
		if newest == nil || newer(have, *newest) {
			newest = new(have)
		}
	}
	if newest != nil {
		return []state.Refusal{Overtaken(current.Fence.Epoch, newest.Marker.Name, newest.Epoch)}
	}
	for _, entry := range target.Hosts {
		if refusal, cloned := clone(current, entry, machines); cloned {
			refusals = append(refusals, refusal)
		}
	}
	return refusals
}

func member(current *state.State, have facts.Host) bool {
	return have.Marker != nil && have.Marker.ClusterID == current.Cluster.ID
}

// newer picks the same host for the message at each pass.
func newer(a, b facts.Host) bool {
	return cmp.Or(cmp.Compare(a.Epoch.Serial, b.Epoch.Serial), cmp.Compare(b.Marker.Name, a.Marker.Name)) > 0
}

// Overtaken is the refusal of a state at one epoch by a host that holds another.
func Overtaken(own state.Epoch, host string, held state.Epoch) state.Refusal {
	standing := fmt.Sprintf("This copy of the state is out of date: it is at epoch %d, and %s is at %d.",
		own.Serial, host, held.Serial)
	if held.Serial <= own.Serial {
		standing = fmt.Sprintf("Two copies of the state have gone separate ways: %s holds an epoch %d that this one "+
			"never issued.", host, held.Serial)
	}
	return state.Refusal{Guard: StaleState, Message: fmt.Sprintf(
		"%s The newer copy is %s. Going on would undo its work, so nothing is changed. Use that copy, or if it is "+
			"in git and its branch was moved back, move the branch forward again. Only if it is lost, run "+
			"`keelson state recover`, which shuts out every other copy.", standing, held.Origin())}
}

func clone(current *state.State, entry spec.Host, machines Machines) (state.Refusal, bool) {
	at := facts.EndpointOf(entry)
	have := machines[at]
	// A machine that left while it was away rightly has the marker of the one that took its name.
	pendingCleanup := func(cleanup state.Cleanup) bool { return facts.EndpointOf(cleanup.Host) == at }
	if !member(current, have) || slices.ContainsFunc(current.Cluster.Cleanups, pendingCleanup) {
		return state.Refusal{}, false
	}
	name := have.Marker.Name
	record := current.Hosts[name]
	recordedAt := facts.EndpointOf(record.Entry)
	other := machines[recordedAt]
	alsoThere := record.Claimed && recordedAt != at && other.Is(current.Cluster.ID, name)
	var original string
	switch {
	case alsoThere && other.Identity() != have.Identity():
		original = record.Entry.Address
	case have.Twin:
		original = have.Marker.Address.String()
	default:
		return state.Refusal{}, false
	}
	return state.Refusal{Guard: ClonedHost, Message: fmt.Sprintf(
		"The machine at %s has a copy of the disk of %s, which still runs at %s and has the newer data. Taking the "+
			"copy would put its older data in their place, so nothing is changed. Power the copy off, and point %[2]s "+
			"at %[3]s again. To move the host, add a blank machine under a new name, and then remove %[2]s.",
		entry.Address, name, original)}, true
}

// IsWitness reports whether the host gets every epoch, and not only those of the steps that touch it.
func IsWitness(record state.Host) bool {
	return record.Roles[spec.RoleEtcd] != "" || record.Roles[spec.RoleControlPlane] != ""
}

// Witnesses names the etcd and control-plane hosts that answer, in the order in which they get a new epoch.
// Two copies that start together then meet at the first.
func Witnesses(current *state.State, machines Machines) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(current.Hosts)), func(name string) bool {
		record := current.Hosts[name]
		if !IsWitness(record) || record.Inherited() {
			return true
		}
		have := machines[facts.EndpointOf(record.Entry)]
		// Until the state has noted that a disk is old, its epoch is the only proof.
		return !have.Is(current.Cluster.ID, name) || have.Rewound && !record.Rewound
	})
}
