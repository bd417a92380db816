package state

import (
	"cmp"
	"fmt"

	"keelson.dev/keelson/spec"
)

// PodNetwork is how the routed plugin stands. The zero value is direct routes.
type PodNetwork struct {
	// Chosen is what `auto` stands for: the encapsulation that the cluster was created with.
	// It is empty where nothing was tried, and then stands for none.
	Chosen spec.Encapsulation `json:"chosen,omitempty"`
	// Transport is what every Node is given.
	Transport Transport `json:"transport,omitzero"`
	// Move is set while Nodes are being moved to another plugin, or back.
	Move *PluginMove `json:"move,omitempty"`
}

// Wanted is the way that a cluster file asks for.
func (n PodNetwork) Wanted(network spec.Network) Way {
	if network.Plugin == spec.PluginRouted && cmp.Or(network.Encapsulation, n.Chosen) == spec.EncapsulationVXLAN {
		return Way(network.VXLANPort())
	}
	return Direct
}

// CreatedWith is the network of a cluster whose first Nodes get this way.
func CreatedWith(way Way) PodNetwork {
	network := PodNetwork{Chosen: spec.EncapsulationVXLAN, Transport: Transport{Send: way}}
	if way == Direct {
		network.Chosen = spec.EncapsulationNone
	}
	return network
}

// Way is how pods' packets travel between Nodes: Direct, or in VXLAN to this UDP port.
type Way uint16

// Direct is plain routes.
const Direct Way = 0

func (w Way) String() string {
	if w == Direct {
		return "direct routes"
	}
	return fmt.Sprintf("VXLAN on UDP port %d", w)
}

// Transport is how a Node sends and receives pods' packets.
type Transport struct {
	Send Way `json:"send,omitempty"`
	// Other is a way that it receives too. It counts only during a move.
	Other Way       `json:"other,omitempty"`
	Stage MoveStage `json:"stage,omitempty"`
}

// MoveStage is how far a move from one way to another has come. It is empty outside a move.
type MoveStage string

// The stages.
const (
	// Opening means that no Node sends the Other way, and that some may not receive it yet.
	Opening MoveStage = "opening"
	// Switching means that every Node receives both ways, and that some may still send the Other.
	Switching MoveStage = "switching"
)

// Receives lists the ways by which packets are taken in.
func (t Transport) Receives() []Way {
	if t.Stage == "" {
		return []Way{t.Send}
	}
	return []Way{t.Send, t.Other}
}

// Towards gives the next stage on the way to a goal, or t itself once that is reached.
// Where everywhere is set, the stage is safe only when every Node has the present one.
func (t Transport) Towards(goal Way) (next Transport, everywhere bool) {
	switch {
	case t.Stage == "" && t.Send != goal:
		return Transport{Send: t.Send, Other: goal, Stage: Opening}, false
	case t.Stage != "" && t.Other == goal:
		return Transport{Send: goal, Other: t.Send, Stage: Switching}, t.Stage == Opening
	}
	return Transport{Send: t.Send}, t.Stage == Switching
}

// TransportOf finds the stage that a cluster had reached, from what its Nodes have.
func TransportOf(nodes []Transport) (reached Transport) {
	for i, node := range nodes {
		if i == 0 || node.follows(reached) {
			reached = node
		}
	}
	return reached
}

// follows reports whether t is the stage after another, in a move that goes forward.
func (t Transport) follows(earlier Transport) bool {
	switch earlier.Stage {
	case Opening:
		return t.Stage == Switching
	case Switching:
		return t == Transport{Send: earlier.Send}
	}
	return t.Stage == Opening || t.Stage == Switching && t.Send != earlier.Send
}
