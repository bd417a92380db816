// Package handover plans what an adoption changes in the Kubernetes API. Until it is finished, that is only what can be
// taken back: two bindings, and the Nodes of the old kube-proxy. DNS stays the old installer's until then.
package handover

import (
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/guard"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/work/addons"
	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Begin applies Keelson's bindings, which its API servers and kubeconfigs need.
func Begin(b *graph.Builder) { b.Await(addons.Builtin(b)) }

// KubeProxy keeps the old DaemonSet on the inherited Nodes, and off Keelson's. A swap sees to its own Node, so this is
// due after a restore, an edit of the DaemonSet, or a commit that adds or removes Nodes.
func KubeProxy(b *graph.Builder) {
	// What cannot be read now is repaired by a later pass. A swap or a join reads it for itself.
	old, _ := b.In.Seen.OldKubeProxy.Get()
	if !old.Exists {
		return
	}
	place := &op.PlaceKubeProxy{Back: slices.Clone(old.KeptOff)}
	for _, h := range b.Hosts {
		name, stage := h.Name(), h.Record.Takeover.Stage
		if !*b.Spec.Network.KubeProxy || stage == state.Inherited || !h.IsNode() && !spec.IsNode(h.Wanted) {
			continue
		}
		place.Back = slices.DeleteFunc(place.Back, func(node string) bool { return node == name })
		if !h.Record.Inherited() && !slices.Contains(old.KeptOff, name) {
			place.Off = append(place.Off, name)
		}
	}
	reason := "keep the old kube-proxy to the inherited Nodes"
	if len(place.Off) > 0 {
		reason = "keep the old kube-proxy off " + guard.List(place.Off)
	}
	if due := len(place.Off)+len(place.Back) > 0 || old.Unsettled; due && !held(b, "hand kube-proxy over") {
		emit(b, place, reason)
	}
}

// Undo is for when every host is back. It returns nil if the work is held.
func Undo(b *graph.Builder) *step.Step {
	if held(b, "undo the adoption") {
		return nil
	}
	b.BuiltinPlanned = true
	return emit(b, &op.Withdraw{}, "leave kube-proxy's DaemonSet as it was, and delete Keelson's own objects")
}

// Finish is for when every host is adopted. It returns its last step, or nil if the work is held.
func Finish(b *graph.Builder) *step.Step {
	if held(b, "finish the adoption") {
		return nil
	}
	dns, inventory := &op.TakeOverDNS{}, b.State.Inventory()
	remove := &op.RemoveInstaller{Addons: map[state.ObjectID]bool{}}
	for _, object := range b.In.Target.Wanted {
		remove.Addons[object.ObjectID] = true
		if object.Addon == addon.CoreDNS {
			dns.Objects = append(dns.Objects, object)
		}
	}
	if slices.ContainsFunc(dns.Objects, func(o addon.Object) bool { return inventory[o.ObjectID].Name == "" }) {
		emit(b, dns, "replace CoreDNS's pods with Keelson's, one at a time, behind the same Service")
	}
	// The built-in objects that were withheld are due now.
	b.BuiltinPlanned = false
	return emit(b, remove, "delete the bootstrap tokens, and the old installer's objects")
}

func held(b *graph.Builder, work string) bool {
	return b.Blocked(nil, work, scope.NodesUnknown(b.World), b.ClusterFailed(state.WorkHandover))
}

func emit(b *graph.Builder, o op.Op, reason string) *step.Step {
	b.Chain = b.Emit(nil, &step.Step{Op: o, Work: state.WorkHandover, Reason: reason}, b.Chain)
	return b.Chain
}
