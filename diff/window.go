package diff

import (
	"slices"
	"time"

	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// window is the maintenance window that is open, or the next. Both times are zero where none applies.
type window struct{ opens, closes time.Time }

func (p *planner) findWindow() {
	if cluster := p.in.State.Cluster; p.spec.Maintenance != nil && cluster.Phase == state.Running && cluster.Restore == nil {
		p.window.opens, p.window.closes = p.spec.Maintenance.Next(p.in.Now)
	}
}

// outsideWindow is an obstacle to disturbing a host that works, or with no host, the cluster.
func (p *planner) outsideWindow(h *host) obstacle {
	switch {
	case h != nil && p.inFlight(h):
		return obstacle{}
	case p.forRestore():
		return notRequested()
	case !p.window.opens.After(p.in.Now):
		return obstacle{}
	}
	return obstacle{Deferred, "the next maintenance window opens on " + p.window.opens.Format("Mon 2006-01-02 at 15:04 MST")}
}

// inFlight reports whether the host is down already, or halfway through a change.
func (p *planner) inFlight(h *host) bool {
	for _, status := range h.record.Roles {
		if status == state.Leaving || status == state.Aborted {
			return true
		}
	}
	// A restore leaves every host looking so for a moment.
	if p.restoring() || p.forRestore() {
		return p.dead(h)
	}
	for _, stamp := range h.found.Stamps {
		if stamp.Digest == "" {
			return true
		}
	}
	return slices.Contains(h.recorded.Owes, spec.PostUpgrade) || p.nodes != nil && p.unavailable(h) || p.dead(h)
}

// keepToWindow keeps a long plan from running on past the window's end. The plan after it finishes the hosts in flight.
func (p *planner) keepToWindow() {
	if p.window.opens.After(p.in.Now) {
		for _, hold := range p.plan.Held {
			if hold.Kind == Deferred {
				p.plan.WakeAt = p.window.opens
			}
		}
		return
	}
	for _, s := range p.plan.Steps {
		if s.Work == state.WorkRollout && !step.Is[*op.Uncordon](s) || s.Work == state.WorkRemove || s.Work == state.WorkRotate {
			s.NotAfter = p.window.closes
		}
	}
}
