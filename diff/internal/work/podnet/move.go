package podnet

import (
	"fmt"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/work/converge"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Move takes the cluster through as many stages as it can. Nodes get the last of them with their other settings.
// A move between plugins keeps the stage that it finds, and has its gate set before any host joins.
func Move(b *graph.Builder) {
	if b.PluginMove != nil {
		Gate(b, nil)
		return
	}
	goal := b.State.Cluster.Network.Wanted(b.Spec.Network)
	for {
		present := b.State.Cluster.Network.Transport
		next, everywhere := present.Towards(goal)
		if next == present {
			return
		}
		move := &op.MoveNetwork{From: present, To: next}
		if b.Blocked(nil, "move pods to "+goal.String(), obstacles(b, move, everywhere)...) {
			return
		}
		needs := []*step.Step{b.Chain}
		if everywhere {
			needs = append(needs, spread(b, move)...)
		}
		b.Chain = b.Emit(nil, &step.Step{Op: move, Work: state.WorkNetwork, Reason: reason(move)}, needs...)
		b.Joined = b.Gate(b.Joined, b.Chain)
		converge.Repoint(b)
	}
}

func reason(move *op.MoveNetwork) string {
	switch move.To.Stage {
	case state.Opening:
		return fmt.Sprintf("let every Node receive by %s too", move.To.Other)
	case state.Switching:
		return fmt.Sprintf("every Node receives both ways, so all can send by %s", move.To.Send)
	}
	return fmt.Sprintf("no Node sends by %s, so that way can close", move.From.Other)
}

// obstacles lets a move end, or turn back, outside the maintenance window.
func obstacles(b *graph.Builder, move *op.MoveNetwork, everywhere bool) []obstacle.Obstacle {
	all := []obstacle.Obstacle{scope.OutOfScope(b.World, spec.Roles()...), b.ClusterFailed(state.WorkNetwork)}
	if move.To.Stage != "" && move.From.Stage != state.Switching {
		all = append(all, scope.OutsideWindow(b.World, nil))
	}
	for _, h := range b.Hosts {
		if everywhere && (!canFollow(b, h) || isUntried(h, move)) {
			all = append(all, obstacle.WaitingFor("%s cannot be given this stage, and its pods would be cut off; "+
				"repair it, lift its hold, or remove it", h.Name()))
		}
	}
	return all
}

// canFollow reports whether a host has the present stage, can be given it, or needs none.
func canFollow(b *graph.Builder, h *world.Host) bool {
	if len(drifts(b, h)) == 0 {
		return !isMissed(h)
	}
	return h.OnHold().Kind == "" && b.Failed(h, state.WorkRepair).Kind == "" &&
		!h.Seen.Units[component.Routes.Unit()].Masked
}

// isUntried reports whether the others would begin to send to a Node that its hold keeps out of the trial.
func isUntried(h *world.Host, move *op.MoveNetwork) bool {
	return move.To.Stage == state.Switching && hasRoutes(h) && h.OnHold().Kind != ""
}

// isMissed reports whether the host is a Node that is out of reach, and is to stay.
func isMissed(h *world.Host) bool {
	return h.Presence == world.Away && h.Record.Node && spec.IsNode(h.Wanted)
}

func hasRoutes(h *world.Host) bool {
	return h.Presence == world.Ours && h.Record.Node && h.Installed(component.Routes)
}

func drifts(b *graph.Builder, h *world.Host) []component.Drift {
	if !hasRoutes(h) {
		return nil
	}
	return converge.HostDrifts(b, h, component.Routes)
}

// spread gives every Node the present stage, and names those between which a new way is to be tried.
func spread(b *graph.Builder, move *op.MoveNetwork) (steps []*step.Step) {
	for _, h := range b.Hosts {
		if !hasRoutes(h) {
			continue
		}
		if move.To.Stage == state.Switching && !h.Entry.Hold {
			move.Peers = append(move.Peers, peerOf(h))
		}
		if due := drifts(b, h); len(due) > 0 {
			converge.Apply(b, h, &step.Step{Op: converge.Change(due), Work: state.WorkRepair}, due, b.Chain)
		}
		// An earlier step of this plan may be what brings the stage.
		steps = append(steps, h.Last)
	}
	return steps
}
