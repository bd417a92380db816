package impact

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/spec"
)

// AddHeld notes the work on hosts that is not in the plan. That is whatever still differs from the commit once the
// World has been carried past every step, so a kind of work need not say what it holds.
func (l *List) AddHeld(w *world.World) {
	kinds := map[string]obstacle.Kind{}
	for _, h := range w.Hosts {
		if !h.Record.Claimed || len(h.Holds) == 0 && h.Presence != world.Away {
			continue
		}
		kind := heldBy(h)
		kinds[h.Name()] = kind
		add := func(o op.Op) {
			on := op.Target{Host: h.Name()}
			on.APIServer = w.APIServerFate(h, o.Effects(on))
			l.Add(w, Work{On: h, Target: on, Op: o, Held: kind})
		}
		// By then its API server has left, uses the other members, or goes down with the host.
		remove := func(role spec.Role) {
			l.Add(w, Work{On: h, Target: op.Target{Host: h.Name(), Role: role}, Op: &op.Remove{}, Held: kind})
		}
		restarts, acts := dueRestarts(w, h), w.DueDisruptions(h)
		member := h.HoldsRole(spec.RoleEtcd)
		drains := len(acts) > 0 || h.ShedsPods() || slices.Contains(restarts, component.Containerd)
		if drains && h.Record.Node && !w.Dead(h) {
			add(&op.Drain{})
		}
		if slices.Contains(acts, world.Reimage) {
			if member {
				remove(spec.RoleEtcd)
			}
			add(&op.Reimage{})
			continue
		}
		for _, name := range restarts {
			add(&op.Configure{Restarted: []component.Name{name}, StopsMember: name == component.Etcd})
		}
		if w.DueHandover(h) != "" {
			add(&op.Swap{Replaced: w.Swapped(h), StopsMember: member})
		}
		if world.ChangesPlugin(acts) {
			add(&op.LeaveRoutes{})
		}
		if slices.Contains(acts, world.Reboot) || slices.Contains(acts, world.ReturnToRoutes) {
			add(&op.Reboot{StopsMember: member})
		}
		for _, role := range world.GoingDown(h.Unwanted()) {
			remove(role)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.ToPurge)) {
		if osds := w.ToPurge[name]; len(osds) > 0 {
			kind := cmp.Or(kinds[name], obstacle.Waiting)
			l.Add(w, Work{Target: op.Target{Host: name}, Op: &op.CephPurge{OSDs: osds}, Held: kind})
		}
	}
}

// heldBy picks the obstacle that is the least likely to pass by itself.
func heldBy(h *world.Host) obstacle.Kind {
	for _, kind := range []obstacle.Kind{obstacle.Suspended, obstacle.LeftOut, obstacle.Failed, obstacle.Deferred} {
		if slices.ContainsFunc(h.Holds, func(o obstacle.Obstacle) bool { return o.Kind == kind }) {
			return kind
		}
	}
	return obstacle.Waiting
}

// dueRestarts lists the components that stay on a host, and that have yet to take a version or a setting.
func dueRestarts(w *world.World, h *world.Host) []component.Name {
	if h.Wanted == nil {
		return nil
	}
	names := world.Only(w.Components(h), component.Names(w.Spec, h.Wanted)...)
	return slices.DeleteFunc(names, func(name component.Name) bool {
		return !outdated(w, h, name) && !differs(w, h, name)
	})
}

func outdated(w *world.World, h *world.Host, name component.Name) bool {
	switch name {
	case component.Etcd:
		return w.Outdated(h, spec.RoleEtcd)
	case component.APIServer, component.ControllerManager, component.Scheduler:
		return w.Outdated(h, spec.RoleControlPlane)
	case component.Kubelet, component.KubeProxy:
		return w.Outdated(h, spec.RoleWorker)
	}
	return false
}

// differs goes by the accepted commit where the host cannot be asked.
func differs(w *world.World, h *world.Host, name component.Name) bool {
	if h.Presence == world.Ours {
		want, err := w.RendererFor(w.Layout, h.Machine(h.Record.Held()))(name)
		return err == nil && Restarts(component.Compare(want, h.Seen, w.In.Keys, w.In.Now))
	}
	accepted, settings := w.In.State.Accepted, spec.ComponentName(name)
	return h.Presence == world.Away && accepted != nil &&
		!reflect.DeepEqual(accepted.Spec.Component(h.Recorded.Entry, settings), w.Spec.Component(h.Entry, settings))
}
