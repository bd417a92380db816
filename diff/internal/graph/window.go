package graph

import (
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

// KeepToWindow keeps a long plan from running on past the window's end. The plan after it finishes the hosts in flight.
func (b *Builder) KeepToWindow() {
	if b.Window.Opens.After(b.In.Now) {
		for _, hold := range b.Plan.Held {
			if hold.Kind == obstacle.Deferred {
				b.Plan.WakeAt = b.Window.Opens
			}
		}
		return
	}
	for _, s := range b.Plan.Steps {
		if s.Work == state.WorkRollout && !step.Is[*op.Uncordon](s) || s.Work == state.WorkRemove ||
			s.Work == state.WorkRotate {
			s.NotAfter = b.Window.Closes
		}
	}
}
