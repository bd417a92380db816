package kubenode

import (
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/guard"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Drain plans the emptying of a host's Node. It returns nil where there is no Node to drain.
func Drain(b *graph.Builder, h *world.Host, how *op.Drain, reason string, work state.Work) *step.Step {
	if !b.Drainable(h) {
		return nil
	}
	node := b.Nodes[h.Name()]
	node.OurCordon, h.Drained = node.OurCordon || !node.Cordoned, true
	b.Nodes[h.Name()] = node
	pods, _ := b.In.Seen.Pods[h.Name()].Get()
	how.Unmanaged = pods.Unmanaged()
	if names := how.Unmanaged; len(names) > 0 {
		reason += "; no controller brings back " + guard.List(names)
	}
	if names := pods.WithEmptyDir(); len(names) > 0 {
		reason += "; the emptyDir data of " + guard.List(names) + " is deleted"
	}
	return b.Emit(h, &step.Step{Op: how, Reason: reason, Work: work}, b.Chain)
}

// Uncordon verifies a host, and lets pods back onto it.
func Uncordon(b *graph.Builder, h *world.Host, work state.Work) {
	s := &step.Step{
		Op:     &op.Uncordon{Components: slices.DeleteFunc(b.Components(h), h.AwaitsFirstSysctls)},
		Reason: "check its services, and lift Keelson's cordon",
		Work:   work,
	}
	if h.Record.Inherited() {
		s.Reason = "lift Keelson's cordon"
	}
	if node, exists := b.Nodes[h.Name()]; exists {
		node.OurCordon, node.Ready = false, true
		b.Nodes[h.Name()] = node
	}
	h.Drained = false
	b.Emit(h, s)
}

// CannotEvict puts the pods of a host that is due to be drained before the guards, even while the drain waits.
// A plan that the guards do not see may delete only the pods that were approved. limit is the obstacle of its scope.
func CannotEvict(b *graph.Builder, h *world.Host, limit obstacle.Obstacle) obstacle.Obstacle {
	if !b.Drainable(h) || h.OnHold().Kind != "" || limit.Kind != "" {
		return obstacle.Obstacle{}
	}
	observed, asked := podsOn(b, h)
	if !asked {
		return obstacle.Obstacle{}
	}
	pods, known := observed.Get()
	switch {
	case !known:
		return obstacle.WaitingFor("its pods are unknown (%s)", observed.Why())
	case b.In.Request == state.RequestReboot, b.In.Request == "" && !b.In.RepairOnly:
		b.Evictions[h.Name()] = guard.Eviction{Pods: pods, Tainted: h.KeptTaints != nil}
		return obstacle.Obstacle{}
	}
	for _, name := range pods.Unmanaged() {
		approval := b.State.Cluster.Approval
		if approval == nil || !slices.Contains(approval.Guards[guard.UnmanagedPods], name) {
			return obstacle.WaitingFor("no controller would bring back its pod %s, and nobody has approved that", name)
		}
	}
	return obstacle.Obstacle{}
}

// podsOn asks for a Node's pods, if they have not been listed.
func podsOn(b *graph.Builder, h *world.Host) (_ facts.Observed[facts.Pods], listed bool) {
	observed, listed := b.In.Seen.Pods[h.Name()]
	if !listed && !slices.Contains(b.Plan.PodsWanted, h.Name()) {
		b.Plan.PodsWanted = append(b.Plan.PodsWanted, h.Name())
	}
	return observed, listed
}

// Overfull reports whether the Node's pods may not fit under the kubelet's new settings. As it starts, a kubelet ends
// those that do not, whatever their budgets.
func Overfull(b *graph.Builder, h *world.Host) bool {
	node := b.Nodes[h.Name()]
	room := b.Spec.Component(h.Entry, spec.ComponentKubelet).Allocatable(node.Capacity)
	if node.Capacity == (spec.Room{}) || !node.Allocatable.Exceeds(room) {
		return false
	}
	observed, _ := podsOn(b, h)
	pods, known := observed.Get()
	return !known || pods.Room().Exceeds(room)
}
