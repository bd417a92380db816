package reconcile

import (
	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/state"
)

// recoveredNetwork believes the Nodes. Without a backup, `auto` stands for the way that they send by.
func recoveredNetwork(recovered *executor.Recovered, saved *state.State) state.PodNetwork {
	var found []state.Transport
	for _, have := range membersOf(recovered) {
		if _, routed := have.Stamps[string(component.Routes)]; routed {
			found = append(found, have.Transport)
		}
	}
	var network state.PodNetwork
	reached := state.TransportOf(found)
	switch {
	case saved != nil:
		network = saved.Cluster.Network
	case reached.Send != state.Direct:
		network = state.CreatedWith(reached.Send)
	}
	if len(membersOf(recovered)) > 0 {
		network.Move = recoveredPluginMove(recovered)
	}
	if len(found) > 0 {
		network.Transport = reached
	}
	return network
}
