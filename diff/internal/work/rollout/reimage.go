package rollout

import (
	"fmt"
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/work/membership"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// imageUnproven is an obstacle to wiping more hosts while one has not joined with its image.
// Such a host may have been rolled back, and then no longer counts as a worker that is down.
func imageUnproven(b *graph.Builder) obstacle.Obstacle {
	for _, h := range b.Hosts {
		if h.Entry.Image != "" && h.Predecessor == nil && len(b.Lacks(h)) > 0 &&
			!slices.Contains(b.DueDisruptions(h), world.Reimage) {
			return obstacle.WaitingFor("%s has not joined with the image %q yet", h.Name(), h.Entry.Image)
		}
	}
	return obstacle.Obstacle{}
}

func reimage(b *graph.Builder, h *world.Host) {
	if h.HoldsRole(spec.RoleEtcd) {
		b.Await(h.Last)
		membership.RemoveMember(b, h, "its data goes with the old image", state.WorkRollout)
	}
	b.Emit(h, &step.Step{
		Op:     &op.Reimage{BootID: h.Seen.BootID},
		Target: op.Target{Roles: h.Wanted},
		Reason: fmt.Sprintf("image %q → %q", h.Image, h.Entry.Image),
		Work:   state.WorkRollout,
		Pre:    []spec.Event{spec.Reimage},
	}, b.Chain)
	h.Forget(component.All()...)
	clear(h.Editable().Binaries)
	h.Presence = world.Blank
}
