package adoption

import (
	"fmt"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/work/handover"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Finish deletes what is left of the old installer, in the API and on the hosts, and ends the adoption.
func Finish(b *graph.Builder) {
	adoption := b.State.Cluster.Adoption
	if !adoption.Is(state.Finishing) {
		return
	}
	const work = "finish the adoption"
	if b.Blocked(nil, work, scope.OutOfScope(b.World, spec.Roles()...), scope.Unrequested(b.World),
		b.ClusterFailed(state.WorkAdopt), scope.OutsideWindow(b.World, nil)) {
		return
	}
	var keepers []*world.Host
	held := false
	for _, h := range b.Hosts {
		if h.Record.Takeover.Stage != "" {
			keepers = append(keepers, h)
			held = b.Blocked(h, work, h.OnHold(), h.OutOfReach(), b.Failed(h, state.WorkAdopt), leaving(h)) || held
		}
	}
	if held || handover.Finish(b) == nil {
		return
	}
	var dropped []*step.Step
	for _, h := range keepers {
		dropped = append(dropped, b.Emit(h, &step.Step{
			Op: &op.DropSaved{}, Work: state.WorkAdopt,
			Reason: fmt.Sprintf("delete the files of %s that were saved", adoption.Installer),
		}, b.Chain))
	}
	b.Await(dropped...)
	reason := "end the adoption"
	for _, purpose := range b.In.Keys.ToReplace() {
		reason += fmt.Sprintf("; begin the rotation of the %s key", purpose)
	}
	b.Chain = b.Emit(nil, &step.Step{Op: &op.EndAdoption{}, Work: state.WorkAdopt, Reason: reason}, b.Chain)
}

func leaving(h *world.Host) obstacle.Obstacle {
	if h.Wanted == nil {
		return obstacle.WaitingFor("its removal comes first")
	}
	return obstacle.Obstacle{}
}
