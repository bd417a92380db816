// Package kubenode plans the work on Node objects: labels, drains and deletions.
package kubenode

import (
	"slices"
	"strings"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// StaleNodes lists Keelson's Nodes that a restore has brought back without their hosts.
func StaleNodes(b *graph.Builder) (names []string) {
	if !b.In.State.Cluster.PruneNodes {
		return nil
	}
	for name, node := range b.Nodes {
		if _, wanted := b.Spec.Host(name); !wanted && !b.In.State.Hosts[name].Claimed && len(node.Managed.Labels) > 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// PruneNodes deletes the Nodes that a restore has brought back.
func PruneNodes(b *graph.Builder) {
	for _, name := range StaleNodes(b) {
		DeleteNode(b, name, "the restore has brought back its Node, and it is no longer a host", b.Chain)
	}
}

// DeleteNode deletes a Node that has no host, if it is there.
func DeleteNode(b *graph.Builder, name, reason string, needs ...*step.Step) *step.Step {
	_, registered := b.Nodes[name]
	if !registered || b.Blocked(nil, "delete the Node "+name, b.ClusterFailed(state.WorkRepair)) {
		return nil
	}
	delete(b.Nodes, name)
	return b.Emit(nil, &step.Step{
		Op:     &op.DeleteNode{},
		Target: op.Target{Host: name, Absent: true},
		Work:   state.WorkRepair,
		Reason: reason,
	}, needs...)
}

// LabelNodes brings back deleted Nodes, and gives each what its entry says.
func LabelNodes(b *graph.Builder) {
	if b.Nodes == nil {
		return
	}
	for _, h := range b.Hosts {
		if !spec.IsNode(h.Wanted) || !h.IsNode() || h.Presence == world.Blank || len(b.Lacks(h)) > 0 ||
			h.Record.Inherited() {
			continue
		}
		roles := h.ActiveRoles()
		node, exists := b.Nodes[h.Name()]
		s := &step.Step{
			Op:     &op.Label{},
			Target: op.Target{Machine: h.Machine(roles)},
			Work:   state.WorkRepair,
		}
		obstacles := []obstacle.Obstacle{h.OnHold(), b.Failed(h, state.WorkRepair)}
		differences := node.Differences(s.Machine.NodeMeta())
		switch {
		case !exists:
			s.Op = &op.Register{}
			s.Reason = "its Node was deleted"
			s.Machine = h.Machine(h.Record.Held())
			obstacles = append(obstacles, h.OutOfReach(), h.Masked())
		case h.PodCIDR.IsValid() && !node.PodCIDR.IsValid():
			s.Reason = strings.Join(append(differences, "set its pod CIDR"), ", ")
		case len(differences) > 0:
			s.Reason = strings.Join(differences, ", ")
		default:
			continue
		}
		if !b.Blocked(h, string(s.Action()), obstacles...) {
			b.Emit(h, s, b.Chain)
		}
	}
}

// Taint gives a Node that has been drained the taints that would have evicted its pods.
func Taint(b *graph.Builder, h *world.Host) {
	machine := h.Machine(h.ActiveRoles())
	b.Emit(h, &step.Step{
		Op: &op.Label{}, Target: op.Target{Machine: machine}, Work: state.WorkRollout,
		Reason: strings.Join(b.Nodes[h.Name()].Differences(machine.NodeMeta()), ", "),
	}, b.Chain)
	b.NodeReady(h, machine.Roles)
}
