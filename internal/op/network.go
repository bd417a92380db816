package op

import (
	"fmt"
	"net/netip"
	"time"

	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const actionNetwork Action = "network"

// Peer is a Node, as the other Nodes' routes see it.
type Peer struct {
	Entry   spec.Host
	PodCIDR netip.Prefix
}

// ChooseNetwork decides what `auto` stands for, before any Node has routes. A plan assumes direct ones.
// Where the runner finds that they do not work, it records VXLAN, and the plan is made again.
type ChooseNetwork struct {
	defaults
	Peers []Peer
}

func (*ChooseNetwork) Action(Target) Action { return actionNetwork }

func (*ChooseNetwork) Effects(Target) Effects { return Effects{} }

func (*ChooseNetwork) Done(_ Target, current *state.State, _ time.Time) state.Change {
	return Choose(state.Direct, current)
}

// Choose records the way that a cluster is created with.
func Choose(way state.Way, current *state.State) state.Change {
	return editCluster(state.Change{}, current, func(cluster *state.Cluster) {
		cluster.Network = state.CreatedWith(way)
	})
}

// MoveNetwork begins the next stage of a move between direct routes and VXLAN, or between two ports.
// It changes only the state. Nodes follow as they follow any change to their routes.
type MoveNetwork struct {
	defaults
	From, To state.Transport
	// Peers, if any, must first show that the new way works between them.
	Peers []Peer
}

func (*MoveNetwork) Action(Target) Action { return actionNetwork }

func (o *MoveNetwork) Effects(Target) Effects {
	effects := Effects{Sign: Changes}
	if o.From.Send != o.To.Send {
		// The kernel ends a masqueraded connection whose route moves to another interface.
		effects.Pauses = "connections to another Node's pods through a NodePort, or from a host through a Service"
	}
	return effects
}

func (o *MoveNetwork) Key() string { return fmt.Sprint(o.To) }

func (o *MoveNetwork) Done(_ Target, current *state.State, _ time.Time) state.Change {
	change := state.Change{Hosts: map[string]*state.Host{}}
	for name, host := range current.Hosts {
		if o.From.Send != o.To.Send {
			markUnproven(&host)
			change.Hosts[name] = &host
		}
	}
	return editCluster(change, current, func(cluster *state.Cluster) { cluster.Network.Transport = o.To })
}
