package hostwork

import (
	"context"
	"fmt"
	"slices"

	"keelson.dev/keelson/executor/internal/observe"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/preflight"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

// ChooseNetwork takes VXLAN where direct routes fail, unless that fails too and they can at least be set up:
// a host's firewall may stop the trial's packets, and let those of pods pass. The proof then has the last word.
func ChooseNetwork(ctx context.Context, t *run.Task, o *op.ChooseNetwork) error {
	peers := slices.Clone(o.Peers)
	for _, s := range t.Steps {
		isPeer := func(peer op.Peer) bool { return peer.Entry.Name == s.Host }
		if step.Is[*op.Prepare](s) && slices.ContainsFunc(peers, isPeer) && !t.Succeeds(s) {
			peers = slices.DeleteFunc(peers, isPeer)
		}
	}
	faults, err := t.TryWay(ctx, t.Layout.Spec.Network, state.Direct, peers)
	if err != nil || len(faults) == 0 {
		return err
	}
	tunnel := state.Way(t.Layout.Spec.Network.VXLANPort())
	if !slices.ContainsFunc(faults, func(fault observe.WayFault) bool { return fault.Unable }) {
		blocked, err := t.TryWay(ctx, t.Layout.Spec.Network, tunnel, peers)
		if err != nil {
			return err
		}
		if len(blocked) > 0 {
			t.Report(fmt.Sprintf("warning: neither way works, so routes stay direct: %v; %v", faults[0], blocked[0]))
			return nil
		}
	}
	choose := func(current *state.State) state.Change { return op.Choose(tunnel, current) }
	if err := t.Journal.Update("choose VXLAN", choose); err != nil {
		return err
	}
	return run.Outdated(fmt.Sprintf("%v, so the cluster takes %s", faults[0], tunnel))
}

// MoveNetwork keeps Nodes from sending by a way that does not work.
func MoveNetwork(ctx context.Context, t *run.Task, o *op.MoveNetwork) error {
	faults, err := t.TryWay(ctx, t.Layout.Spec.Network, o.To.Send, o.Peers)
	if err != nil || len(faults) == 0 {
		return err
	}
	remedy := preflight.OpenVXLAN(o.To.Send)
	if o.To.Send == state.Direct {
		remedy = fmt.Sprintf("%s, or put all Nodes on one network segment that lets packets from and to %s pass",
			preflight.UseVXLAN, t.Layout.Spec.Network.PodCIDR)
	}
	return fmt.Errorf("%w. Pods still use %s; %s", faults[0], o.From.Send, remedy)
}
