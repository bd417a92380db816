// Package adoption plans the takeover of another installer's hosts, the way back, and the end of both.
package adoption

import (
	"fmt"
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/work/converge"
	"keelson.dev/keelson/diff/internal/work/etcdcare"
	"keelson.dev/keelson/diff/internal/work/handover"
	"keelson.dev/keelson/diff/internal/work/kubenode"
	"keelson.dev/keelson/diff/internal/work/rollout"
	"keelson.dev/keelson/diff/internal/work/storage"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Prepare gives the API what Keelson's hosts need, before any joins or is swapped.
func Prepare(b *graph.Builder) {
	adoption := b.State.Cluster.Adoption
	if adoption == nil {
		return
	}
	untouched := len(b.State.Objects) == 0 && len(b.State.HostsAt(state.Inherited)) == len(b.State.Hosts)
	if adoption.Is(state.Adopting) && untouched && !obstacle.Any(cannotBegin(b)) {
		etcdcare.SnapshotFirst(b)
	}
	if !adoption.Is(state.Undoing) {
		handover.Begin(b)
	}
	handover.KubeProxy(b)
}

func cannotBegin(b *graph.Builder) []obstacle.Obstacle {
	return []obstacle.Obstacle{
		scope.OutOfScope(b.World), scope.Unrequested(b.World), scope.NodesUnknown(b.World),
		b.ClusterFailed(state.WorkSnapshot), b.ClusterFailed(state.WorkAddons), b.ClusterFailed(state.WorkHandover),
	}
}

// Advance swaps the hosts that are asked for: one worker, the other workers in batches, and then the hosts with other
// roles one at a time.
func Advance(b *graph.Builder) {
	// The pods that a restore has left behind may fail the proof. Their refresh is followed by another plan.
	if !b.State.Cluster.Adoption.Is(state.Adopting) || b.In.State.Cluster.Refresh != nil {
		return
	}
	proveSwapped(b, b.Hosts)
	workers, plane := due(b, world.Adopt)
	if len(workers)+len(plane) == 0 {
		return
	}
	converge.Repoint(b)
	stage(b, slices.Concat(workers, plane))
	// A host that was drained before more workers were asked for counts against their budget, and so cannot wait.
	drained := func(h *world.Host) bool { return b.In.Seen.Nodes[h.Name()].OurCordon }
	begun := slices.DeleteFunc(slices.Clone(plane), func(h *world.Host) bool { return !drained(h) })
	for _, hosts := range [][]*world.Host{begun, workers, slices.DeleteFunc(plane, drained)} {
		b.Rollout(hosts, func(*world.Host) string { return string(world.Adopt) },
			func(h *world.Host) []obstacle.Obstacle { return cannotAdopt(b, h) },
			func(batch []*world.Host) { adoptBatch(b, batch) })
	}
}

// due lists the hosts that are to change hands.
func due(b *graph.Builder, handover world.Disruption) (workers, plane []*world.Host) {
	for _, h := range b.Hosts {
		switch {
		case b.DueHandover(h) != handover:
		case world.InPlane(h.AllRoles()):
			plane = append(plane, h)
		default:
			workers = append(workers, h)
		}
	}
	b.SortLeaderLast(plane)
	return workers, plane
}

// stage comes before the first drain, so that no pod moves for a release that cannot be had.
func stage(b *graph.Builder, hosts []*world.Host) {
	var staged []*step.Step
	for _, h := range hosts {
		if !obstacle.Any(cannotStage(b, h)) {
			staged = append(staged, stageBinaries(b, h, state.WorkRollout))
		}
	}
	b.Await(staged...)
}

func cannotStage(b *graph.Builder, h *world.Host) []obstacle.Obstacle {
	var wentBack, unfit obstacle.Obstacle
	if h.WentBack() {
		b.Due[graph.WorkItem{Host: h.Name(), Work: state.WorkRollout}] = true
		wentBack = obstacle.Obstacle{Kind: obstacle.Failed, Reason: fmt.Sprintf(
			"it has gone back to %s; correct the cause, and run `keelson adopt` again: %s",
			b.State.Cluster.Adoption.Installer, h.Record.Failures[state.WorkRollout].Cause)}
	}
	if problem := h.Unfit(); problem != "" {
		unfit = obstacle.Obstacle{Kind: obstacle.Failed, Reason: problem}
	}
	return slices.Concat([]obstacle.Obstacle{
		h.OnHold(), wentBack, scope.OutOfScope(b.World, h.Record.Held()...), h.Unanswered(), unfit, b.RolloutStopped(h),
		b.ClusterFailed(state.WorkFetch),
	}, cannotBegin(b))
}

func cannotAdopt(b *graph.Builder, h *world.Host) []obstacle.Obstacle {
	obstacles := append(cannotStage(b, h), unwell(b, h))
	for _, other := range b.Hosts {
		worker := b.DueHandover(other) == world.Adopt && !world.InPlane(other.AllRoles()) && !other.Entry.Hold
		switch {
		case other.Record.Takeover.Stage == state.Swapped && !other.Entry.Hold:
			obstacles = append(obstacles, obstacle.WaitingFor("pods have yet to work on %s", other.Name()))
		case worker && world.InPlane(h.AllRoles()) && !b.Nodes[h.Name()].OurCordon:
			obstacles = append(obstacles, afterWorker(other))
		}
	}
	return append(obstacles, cannotHandOver(b, h, scope.OutOfScope(b.World, h.Record.Held()...))...)
}

// afterWorker is of the same kind as what holds the worker, unless that is a failure of its own.
func afterWorker(worker *world.Host) obstacle.Obstacle {
	wait := obstacle.WaitingFor("workers go first, and %s is not adopted yet", worker.Name())
	if len(worker.Holds) > 0 && worker.Holds[0].Kind != obstacle.Failed {
		wait.Kind = worker.Holds[0].Kind
	}
	return wait
}

// unwell is an obstacle on a host that does not work under its old installer. It could not go back, and what runs at
// its address may be another machine.
func unwell(b *graph.Builder, h *world.Host) obstacle.Obstacle {
	node, registered := b.Nodes[h.Name()]
	member, _ := b.Member(h)
	switch {
	case h.Record.Node && !registered:
		return obstacle.WaitingFor("it has no Node; restart its kubelet")
	case h.Record.Node && !node.Joined(b.Spec.Network.Plugin):
		return obstacle.WaitingFor("its Node is not Ready: %s", node.Problem)
	case h.Record.Node && node.BootID != "" && node.BootID != h.Seen.BootID:
		return obstacle.WaitingFor("its Node has not reported from the machine at %s since that booted",
			h.Entry.Address)
	case h.HoldsRole(spec.RoleEtcd) && !member.Votes():
		return obstacle.WaitingFor("its etcd member is not healthy; repair it, or replace the host with a commit")
	case h.HoldsRole(spec.RoleControlPlane) && !b.ServesAPI(h):
		return obstacle.WaitingFor("its API server is not ready")
	}
	return obstacle.Obstacle{}
}

// noData keeps etcd from starting on none, where the old installer's would found a second cluster.
func noData(b *graph.Builder, h *world.Host) obstacle.Obstacle {
	if h.HoldsRole(spec.RoleEtcd) && !h.Seen.EtcdData {
		return obstacle.WaitingFor("it has no etcd data in %s", b.Spec.DataDirs.Etcd)
	}
	return obstacle.Obstacle{}
}

// cannotHandOver lists what keeps a host that works from being stopped, in either direction.
func cannotHandOver(b *graph.Builder, h *world.Host, limit obstacle.Obstacle) []obstacle.Obstacle {
	obstacles := []obstacle.Obstacle{h.OnHold(), limit, h.Unanswered(), h.Masked(), h.Unchecked(), noData(b, h)}
	for _, other := range b.Hosts {
		// A host that is out of reach counts against the budget and quorum, like any that is down.
		if b.Halfway(other) && other.Presence != world.Away {
			obstacles = append(obstacles, obstacle.WaitingFor("%s has yet to work again", other.Name()))
		}
	}
	obstacles = append(obstacles, scope.NodesUnknown(b.World), kubenode.CannotEvict(b, h, limit),
		storage.Unknown(b, h), storage.Busy(b, h), scope.OutsideWindow(b.World, h))
	if obstacle.Any(obstacles) {
		return obstacles
	}
	return []obstacle.Obstacle{b.CannotStopMember(h), b.OnlyAPIServer(h)}
}

func adoptBatch(b *graph.Builder, batch []*world.Host) {
	first := len(b.State.HostsAt(state.TakenOver)) == 0
	if first && len(batch) > 1 {
		adoptBatch(b, batch[:1])
		batch = batch[1:]
	}
	if first || batch[0].HoldsRole(spec.RoleEtcd) {
		etcdcare.SnapshotFirst(b)
	}
	rollout.DisruptBatch(b, batch, func(b *graph.Builder, h *world.Host, _ world.Disruption) {
		swap(b, h, fmt.Sprintf("stop the components of %s, and start Keelson's in their place",
			b.State.Cluster.Adoption.Installer))
	})
	proveSwapped(b, batch)
}

// proveSwapped follows the uncordon, since the cluster's DNS may have no other Node to run on.
func proveSwapped(b *graph.Builder, hosts []*world.Host) {
	var proofs []*step.Step
	for _, h := range hosts {
		var cordon obstacle.Obstacle
		if b.Nodes[h.Name()].OurCordon {
			cordon = obstacle.WaitingFor("its Node is still cordoned")
		}
		if h.Record.Takeover.Stage != state.Swapped || h.Wanted == nil || !h.IsNode() {
			continue
		}
		if b.Blocked(h, "prove that pods work",
			h.OnHold(), scope.WorkersOnly(b.World, h.Record.Held()...), h.OutOfReach(), h.Masked(),
			scope.NodesUnknown(b.World), b.Failed(h, state.WorkRepair), cordon) {
			continue
		}
		proofs = append(proofs, b.Emit(h, &step.Step{
			Op: &op.ProveSwap{}, Work: state.WorkRollout, Reason: "check that pods work there, or it goes back",
		}, b.Chain))
	}
	b.Await(proofs...)
}
