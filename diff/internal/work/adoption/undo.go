package adoption

import (
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/work/handover"
	"keelson.dev/keelson/diff/internal/work/rollout"
	"keelson.dev/keelson/diff/internal/work/storage"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

const undone = "the adoption is undone"

// Undo gives every host back, in the opposite order, and then ends the adoption. It needs nothing of the newest commit.
func Undo(b *graph.Builder) {
	workers, plane := due(b, world.GiveBack)
	for _, hosts := range [][]*world.Host{plane, workers} {
		b.Rollout(hosts, func(*world.Host) string { return string(world.GiveBack) },
			func(h *world.Host) []obstacle.Obstacle {
				return append([]obstacle.Obstacle{b.Failed(h, state.WorkRollout)},
					cannotHandOver(b, h, undoScope(b, h))...)
			},
			func(batch []*world.Host) {
				rollout.DisruptBatch(b, batch, func(b *graph.Builder, h *world.Host, _ world.Disruption) {
					giveBack(b, h, undone, state.WorkRollout)
				})
			})
	}
	storage.Finish(b)
	endUndo(b)
}

func undoScope(b *graph.Builder, h *world.Host) obstacle.Obstacle {
	if limit := scope.Unrequested(b.World); limit.Kind != "" {
		return limit
	}
	return scope.WorkersOnly(b.World, h.Record.Held()...)
}

func endUndo(b *graph.Builder) {
	obstacles := []obstacle.Obstacle{scope.Unrequested(b.World)}
	for _, h := range b.Hosts {
		switch stage := h.Record.Takeover.Stage; {
		case len(h.Holds) > 0 && (stage != state.Inherited || b.Nodes[h.Name()].OurCordon):
			// Its own held work says why.
			return
		case stage == "" && h.Record.Claimed:
			obstacles = append(obstacles, obstacle.WaitingFor(
				"%s has no old installation to go back to; take it out of the cluster file", h.Name()))
		case stage != state.Inherited && h.Record.Claimed:
			obstacles = append(obstacles, obstacle.WaitingFor("%s is not back yet", h.Name()))
		case b.Ceph(h.Name()).IsParked():
			obstacles = append(obstacles, obstacle.WaitingFor("Ceph's daemons on %s are still stopped", h.Name()))
		}
	}
	if b.Blocked(nil, "undo the adoption", obstacles...) {
		return
	}
	b.Await(slices.Clone(b.Plan.Steps)...)
	if handover.Undo(b) == nil {
		return
	}
	var cleaned []*step.Step
	for _, h := range b.Hosts {
		cleaned = append(cleaned, unstage(b, h))
	}
	b.Await(cleaned...)
	b.Emit(nil, &step.Step{Op: &op.EndUndo{}, Work: state.WorkAdopt}, b.Chain)
}

// unstage leaves files that do no harm, rather than hold the undo up.
func unstage(b *graph.Builder, h *world.Host) *step.Step {
	found := h.Found
	staged := found.Marker != nil || len(found.Binaries)+len(found.Archives) > 0
	if h.Recorded.Takeover.Stage != state.Inherited || h.Presence != world.Inherited || !staged {
		return nil
	}
	if obstacle.Any([]obstacle.Obstacle{h.OnHold(), b.Failed(h, state.WorkRepair)}) {
		b.Plan.Warn(graph.NoticeLeftover, "",
			h.Name()+" keeps Keelson's files; delete /opt/keelson, /etc/keelson and /var/lib/keelson there")
		return nil
	}
	return b.Emit(h, &step.Step{
		Op: &op.Unstage{}, Work: state.WorkRepair, Reason: "delete the files that Keelson had put there",
	}, b.Chain)
}
