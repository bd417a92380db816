// Package rollout plans upgrades, reboots and reimaging, in rolling batches.
package rollout

import (
	"slices"
	"strings"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/work/converge"
	"keelson.dev/keelson/diff/internal/work/kubenode"
	"keelson.dev/keelson/diff/internal/work/membership"
	"keelson.dev/keelson/diff/internal/work/prove"
	"keelson.dev/keelson/diff/internal/work/storage"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Disrupt takes hosts down the disruption path: those of the control plane one
// at a time, then workers in batches. Hosts that are already drained or down go first.
func Disrupt(b *graph.Builder) {
	hosts := slices.DeleteFunc(slices.Clone(b.Hosts), func(h *world.Host) bool {
		acts := b.DueDisruptions(h)
		return len(acts) == 0 || world.ChangesPlugin(acts) || b.DueHandover(h) != ""
	})
	if len(hosts) == 0 {
		return
	}
	behind := planeBehind(b)
	stranded := stranded(b, hosts)
	unproven := imageUnproven(b)
	b.Rollout(hosts, func(h *world.Host) string {
		return describe(b.DueDisruptions(h))
	}, func(h *world.Host) []obstacle.Obstacle { return cannotDisrupt(b, h, behind, stranded, unproven) },
		func(batch []*world.Host) { DisruptBatch(b, batch, act) })
}

// stranded is an obstacle to taking more hosts down while one has not come back from its reboot or reimage.
func stranded(b *graph.Builder, hosts []*world.Host) obstacle.Obstacle {
	for _, h := range hosts {
		_, failed := h.Record.Failures[state.WorkRollout]
		if h.Presence == world.Away && (failed || b.Nodes[h.Name()].OurCordon) && world.TakesDown(b.DueDisruptions(h)) {
			return obstacle.WaitingFor("%s has not come back; bring it back, or take it out of the file", h.Name())
		}
	}
	return obstacle.Obstacle{}
}

func describe(acts []world.Disruption) string {
	texts := make([]string, len(acts))
	for i, a := range acts {
		texts[i] = string(a)
	}
	return strings.Join(texts, " and ")
}

func cannotDisrupt(b *graph.Builder, h *world.Host, behind, stranded, unproven obstacle.Obstacle) []obstacle.Obstacle {
	limit := disruptionScope(b, h)
	obstacles := append(b.Admission(h, limit), scope.NodesUnknown(b.World), kubenode.CannotEvict(b, h, limit),
		storage.Unknown(b, h), storage.Busy(b, h), scope.OutsideWindow(b.World, h))
	if len(b.Lacks(h)) > 0 && !b.MidReimage(h) {
		obstacles = append(obstacles, obstacle.WaitingFor("it has yet to finish joining"))
	}
	if obstacle.Any(obstacles) {
		return obstacles
	}
	for _, a := range b.DueDisruptions(h) {
		switch a {
		case world.UpgradeNode:
			obstacles = append(obstacles, behind, b.ClusterFailed(state.WorkFetch))
		case world.Reboot:
			obstacles = append(obstacles, stranded, prove.FailedElsewhere(b, h), b.CannotStopMember(h),
				b.OnlyAPIServer(h))
		case world.Reimage:
			if !b.MidReimage(h) {
				obstacles = append(obstacles, stranded, unproven, prove.FailedElsewhere(b, h), b.OnlyAPIServer(h))
			}
			obstacles = append(obstacles, membership.CannotReimage(b, h)...)
		case world.RestartRuntime:
			obstacles = append(obstacles, converge.Unfetched(b, runtimeDrifts(b, h)))
		case world.ReturnToRoutes:
			obstacles = append(obstacles, stranded, b.CannotStopMember(h), b.OnlyAPIServer(h))
		case world.ResetPolicy, world.Shrink, world.Taint, world.Adopt, world.GiveBack, world.LeaveRoutes:
		}
	}
	return obstacles
}

// disruptionScope lets a pass for a reboot do that, and nothing else that is due on the host.
func disruptionScope(b *graph.Builder, h *world.Host) obstacle.Obstacle {
	if h.Record.Reboot {
		return scope.OutOfScopeUnless(b.World, state.RequestReboot, h.Record.Held()...)
	}
	return scope.OutOfScope(b.World, h.Record.Held()...)
}

// DisruptBatch drains the hosts, has act plan each disruption that is due, and lets pods back.
func DisruptBatch(b *graph.Builder, batch []*world.Host, act func(*graph.Builder, *world.Host, world.Disruption)) {
	prove.BeforeTakingDown(b, batch)
	var blanked []*world.Host
	for _, h := range batch {
		acts := b.DueDisruptions(h)
		if slices.Contains(acts, world.RestartRuntime) {
			stageRuntime(b, h)
		}
		if slices.Contains(acts, world.UpgradeNode) {
			announce(b, h, spec.PreUpgrade, spec.PostUpgrade, "it is about to be upgraded")
		}
		storage.StopCeph(b, h, state.WorkRollout, nil)
		how := &op.Drain{StopsMember: h.HoldsRole(spec.RoleEtcd) && world.TakesDown(acts)}
		before := "Keelson can " + describe(acts)
		if b.DueHandover(h) != "" {
			before = "it changes hands"
		}
		kubenode.Drain(b, h, how, "its pods must move before "+before, state.WorkRollout)
		for _, a := range acts {
			act(b, h, a)
		}
		if h.Presence == world.Blank {
			blanked = append(blanked, h)
		}
	}
	membership.Join(b, blanked)
	var last []*step.Step
	for _, h := range batch {
		if len(b.Lacks(h)) == 0 && !h.Record.Plugin.Halfway() {
			endReboot(b, h)
			kubenode.Uncordon(b, h, state.WorkRollout)
			storage.StartCeph(b, h)
			runPendingHooks(b, h)
		}
		last = append(last, h.Last)
	}
	b.Await(last...)
}

func runtimeDrifts(b *graph.Builder, h *world.Host) []component.Drift {
	return converge.HostDrifts(b, h, component.Containerd)
}

// stageRuntime comes before the drain, so that no pod moves for a release that cannot be had.
func stageRuntime(b *graph.Builder, h *world.Host) {
	if fetch := converge.StageBinaries(b, h, runtimeDrifts(b, h)); fetch != nil {
		b.Emit(h, &step.Step{
			Op:     &op.Stage{Components: []component.Name{component.Containerd}},
			Target: op.Target{Machine: h.Machine(h.Record.Held())},
			Reason: "put the new runtime beside the running one",
			Work:   state.WorkRollout,
		}, fetch)
	}
}

func act(b *graph.Builder, h *world.Host, a world.Disruption) {
	switch a {
	case world.UpgradeNode:
		upgrade(b, h, spec.RoleWorker, b.Chain)
	case world.ResetPolicy:
		drifts := converge.HostDrifts(b, h, component.Kubelet)
		s := &step.Step{
			Op:     &op.Configure{Components: []component.Name{component.Kubelet}, Restarts: true},
			Work:   state.WorkRollout,
			Reason: "the kubelet's CPU or memory policy changes, so its checkpoint goes",
		}
		converge.Apply(b, h, s, drifts, b.Chain)
	case world.RestartRuntime:
		h.RuntimeChanges = false
		restart(b, h, component.Containerd)
	case world.Shrink:
		restart(b, h, component.Kubelet)
	case world.Taint:
		h.KeptTaints = nil
		kubenode.Taint(b, h)
	case world.Reboot:
		reboot(b, h)
	case world.Reimage:
		reimage(b, h)
	case world.Adopt, world.GiveBack, world.LeaveRoutes, world.ReturnToRoutes:
	}
	if a == world.UpgradeNode || a == world.ResetPolicy || a == world.Shrink || a == world.Reimage {
		h.Editable().CPUPolicy, h.Editable().MemoryPolicy = "", ""
		h.Shrinks = false
	}
}

func restart(b *graph.Builder, h *world.Host, name component.Name) {
	drifts := converge.HostDrifts(b, h, name)
	converge.Apply(b, h, &step.Step{Op: converge.Change(drifts), Work: state.WorkRollout}, drifts, b.Chain)
}

// ResumeRollout finishes the hosts that an earlier pass left halfway, before another is begun.
func ResumeRollout(b *graph.Builder) {
	uncordonIdle(b, obstacle.Obstacle{})
	for _, h := range b.Hosts {
		if h.Presence == world.Away && h.Record.RebootFrom != "" && h.Wanted != nil && !h.Entry.Hold {
			awaitReboot(b, h)
		}
		pending := h.Record.PendingHooks
		if slices.Contains(pending, spec.PostUpgrade) || slices.Contains(pending, spec.PostReboot) {
			runPendingHooks(b, h)
			b.Await(h.Last)
		}
	}
}

// FinishHosts ends what is still open on hosts when all else is done.
func FinishHosts(b *graph.Builder) {
	uncordonIdle(b, planeBehind(b))
	for _, h := range b.Hosts {
		runPendingHooks(b, h)
	}
	noteRequiredReboots(b)
}
