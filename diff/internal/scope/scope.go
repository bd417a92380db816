// Package scope gives the obstacles that come from the pass as a whole: what it was asked to do, the maintenance
// window, and whether etcd and the API can be used. It changes no plan.
package scope

import (
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// frozen reports whether the unfinished work of the accepted commit must stay unfinished: the commit that
// cannot be applied may be meant to undo it, and a request for something else has not asked for it.
func frozen(w *world.World) bool {
	if w.In.Request != "" {
		return !forRestore(w) && w.In.Request != state.RequestDestroy
	}
	completed := w.In.State.Completed
	return w.In.RepairOnly && (completed == nil || completed.Digest != w.In.Target.Digest ||
		completed.Render != component.RenderVersion)
}

// forRestore reports whether the pass is for a restore, which also joins and repairs hosts until the cluster works.
func forRestore(w *world.World) bool {
	return w.In.Request == state.RequestRestore || w.In.Request == state.RequestRecoverEtcd
}

// Restoring reports whether a restore has yet to leave a cluster that works.
func Restoring(w *world.World) bool {
	cluster := w.In.State.Cluster
	return cluster.Restore != nil || cluster.PruneNodes || cluster.Refresh != nil
}

// OutOfScope is an obstacle to a change of these roles in a pass that is limited.
func OutOfScope(w *world.World, roles ...spec.Role) obstacle.Obstacle {
	switch {
	case !frozen(w):
		return WorkersOnly(w, roles...)
	case w.In.Request != "":
		return obstacle.NotRequested()
	}
	return obstacle.OnlyRepairs()
}

// OutOfScopeUnless is OutOfScope for work that a request of this kind asks for.
func OutOfScopeUnless(w *world.World, kind state.RequestKind, roles ...spec.Role) obstacle.Obstacle {
	if w.In.Request == kind {
		return WorkersOnly(w, roles...)
	}
	return OutOfScope(w, roles...)
}

// Unrequested is an obstacle to a repair that can wait, in a pass for a request.
func Unrequested(w *world.World) obstacle.Obstacle {
	if w.In.Request != "" {
		return obstacle.NotRequested()
	}
	return obstacle.Obstacle{}
}

// WorkersOnly leaves out work on these roles under --workers-only.
func WorkersOnly(w *world.World, roles ...spec.Role) obstacle.Obstacle {
	if w.In.WorkersOnly && world.InPlane(roles) {
		return obstacle.Obstacle{Kind: obstacle.LeftOut, Reason: "--workers-only"}
	}
	return obstacle.Obstacle{}
}

// NewRelease reports whether this release has yet to be accepted, as a commit must be.
func NewRelease(w *world.World) bool {
	accepted := w.In.State.Accepted
	return accepted != nil && accepted.Render != component.RenderVersion
}

// AsInstalled reports whether repairs must do without what this release would change on hosts.
func AsInstalled(w *world.World) bool {
	cluster := w.In.State.Cluster
	return w.In.RepairOnly && NewRelease(w) && cluster.Phase == state.Running && cluster.Restore == nil
}

// Unapproved is an obstacle to a loss of data in a plan that only repairs, since the guards do not see such a plan.
func Unapproved(w *world.World) obstacle.Obstacle {
	if w.In.RepairOnly {
		return obstacle.OnlyRepairs()
	}
	return obstacle.Obstacle{}
}
