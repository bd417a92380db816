package graph

import (
	"fmt"
	"slices"

	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
)

// mayTouch reports whether the step may change the host's machine. Of an inherited one, only an adoption's steps may.
func mayTouch(h *world.Host, s *step.Step) bool {
	switch s.Op.(type) {
	case *op.Prepare:
		return true
	case *op.Stage, *op.Claim, *op.TakeDown, *op.Swap, *op.GiveBack, *op.Unstage:
		return h.Presence == world.Ours || h.Presence == world.Inherited
	}
	return h.Presence == world.Ours
}

// endsUndo tells of the step after which an adoption can no longer be undone.
func (b *Builder) endsUndo(s *step.Step) {
	installer := b.State.Cluster.Adoption.Installer
	s.Reason += "; this ends `keelson adopt undo`"
	b.Plan.Notices = slices.Insert(b.Plan.Notices, 0, Notice{Code: NoticeUndo, Message: fmt.Sprintf(
		"this plan ends `keelson adopt undo`: from the step %q on, the cluster cannot go back to %s", s, installer)})
	if b.In.Preview {
		b.Impact.AddDeletion(fmt.Sprintf("the way back to %s, by `keelson adopt undo`", installer))
	}
}
