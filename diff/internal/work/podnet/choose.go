// Package podnet plans how the routed plugin carries pods' packets: the choice at creation, and later moves.
// It also steers a move to another plugin, whose Nodes package rollout takes in turn.
package podnet

import (
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/preflight"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// maxTried is how many Nodes a creation waits for, to try direct routes between them.
const maxTried = 32

// Intended is the network that the plan starts from. Where no Node has routes, as in a restore onto new machines,
// there is nothing to move in stages.
func Intended(b *graph.Builder) state.PodNetwork {
	if !slices.ContainsFunc(b.Hosts, func(h *world.Host) bool { return h.Record.Claimed }) {
		return initial(b)
	}
	network := b.State.Cluster.Network
	if !slices.ContainsFunc(b.Hosts, func(h *world.Host) bool { return hasRoutes(h) || isMissed(h) }) {
		network.Transport = state.Transport{Send: network.Wanted(b.Spec.Network)}
	}
	return network
}

// initial is the network for a cluster that has no host yet, as far as the file and the hosts' own routes decide it.
func initial(b *graph.Builder) state.PodNetwork {
	network := b.Spec.Network
	if network.Encapsulation != "" {
		return state.CreatedWith(state.PodNetwork{}.Wanted(network))
	}
	site := preflight.NewSite(b.Spec, func(entry spec.Host) facts.Host {
		return b.In.Seen.Hosts[facts.EndpointOf(entry)]
	})
	if slices.ContainsFunc(b.Spec.Hosts, site.BehindRouter) {
		return state.CreatedWith(state.Way(network.VXLANPort()))
	}
	return state.PodNetwork{}
}

// Choose tries direct routes between the first Nodes, once they are prepared. It returns nil where there is nothing
// to choose or to try. Only the Nodes' routes wait for it, so it runs while etcd and the API servers start.
func Choose(b *graph.Builder) *step.Step {
	cluster := b.State.Cluster
	if cluster.Phase != state.Creating || cluster.Network.Chosen != "" || b.Spec.Network.Plugin != spec.PluginRouted ||
		slices.ContainsFunc(b.Hosts, func(h *world.Host) bool { return h.Installed(component.Routes) }) {
		return nil
	}
	choice := &op.ChooseNetwork{}
	var prepared []*step.Step
	for _, h := range b.Hosts {
		if spec.IsNode(h.Joins) && len(choice.Peers) < maxTried {
			choice.Peers = append(choice.Peers, peerOf(h))
		}
		// The runner waits for the others too, but a creation goes on without those that fail.
		if slices.Contains(h.Joins, spec.RoleEtcd) {
			prepared = append(prepared, h.Last)
		}
	}
	if len(choice.Peers) < 2 {
		return nil
	}
	return b.Emit(nil, &step.Step{
		Op: choice, Work: state.WorkNetwork, Reason: "try direct routes between the Nodes, and take VXLAN if they fail",
	}, prepared...)
}

func peerOf(h *world.Host) op.Peer { return op.Peer{Entry: h.Entry, PodCIDR: h.PodCIDR} }
