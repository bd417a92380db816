package kubenode

import (
	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

func Drain(b *graph.Builder, h *world.Host, how *op.Drain, reason string, work state.Work) *step.Step {
	if !b.Drainable(h) {
		return nil
	}
	node := b.Nodes[h.Name()]
	node.OurCordon, h.Drained = node.OurCordon || !node.Cordoned, true
	b.Nodes[h.Name()] = node
	return b.Emit(h, &step.Step{Op: how, Reason: reason, Work: work}, b.Chain)
}

// Uncordon verifies a host, and lets pods back onto it.
func Uncordon(b *graph.Builder, h *world.Host, work state.Work) {
	s := &step.Step{
		Op:     &op.Uncordon{Components: b.Components(h)},
		Reason: "check its services, and lift Keelson's cordon",
		Work:   work,
	}
	if node, exists := b.Nodes[h.Name()]; exists {
		node.OurCordon, node.Ready = false, true
		b.Nodes[h.Name()] = node
	}
	h.Drained = false
	b.Emit(h, s)
}
