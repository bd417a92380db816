package observe

import (
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/state"
)

// lostBoots holds, by Node, a boot whose kubelet went with its system. It
// outlasts an observation, since a machine can go out of reach while it joins afresh.
type lostBoots map[string]string

func (l lostBoots) Has(name string, node facts.Node) bool {
	boot, lost := l[name]
	return lost && boot == node.BootID
}

// after gives what is known once this has been seen too.
func (l lostBoots) after(current *state.State, seen facts.Observation) lostBoots {
	if seen.Nodes == nil {
		return l
	}
	next := lostBoots{}
	for name, node := range seen.Nodes {
		have := seen.Hosts[facts.EndpointOf(current.Hosts[name].Entry)]
		if reinstalled(have, node) || have.Access != facts.Reachable && l.Has(name, node) {
			next[name] = node.BootID
		}
	}
	return next
}

// reinstalled reports whether the Node last reported from a system that the machine no longer has.
// A machine that is out of reach says nothing, and one that has only rebooted still has its kubelet.
// At another address it is another machine, and the Node's own may run on.
func reinstalled(have facts.Host, node facts.Node) bool {
	_, installed := have.Stamps[string(component.Kubelet)]
	return have.Access == facts.Reachable && have.Foreign == "" && have.BootID != node.BootID &&
		slices.Contains(have.Addresses, node.Address) &&
		!installed && !have.Units[component.Kubelet.Unit()].Running
}
