package adoption

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/work/converge"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// components are those that a swap installs. The floating address follows, in its own order.
func components(b *graph.Builder, h *world.Host) []component.Name {
	return world.Without(component.Names(b.Spec, h.Record.Held()), component.VirtualIP)
}

// stageBinaries gives no step for a host that has them all.
func stageBinaries(b *graph.Builder, h *world.Host, work state.Work) *step.Step {
	names := components(b, h)
	fetch := converge.StageBinaries(b, h, converge.HostDrifts(b, h, names...))
	if fetch == nil {
		return nil
	}
	return b.Emit(h, &step.Step{
		Op: &op.Stage{Components: names}, Work: work, Reason: "put Keelson's binaries beside the running ones",
	}, fetch)
}

// memberRuns reports whether etcd would lose a vote with the host.
func memberRuns(b *graph.Builder, h *world.Host) bool {
	member, listed := b.Member(h)
	return h.HoldsRole(spec.RoleEtcd) && listed && !member.Down()
}

// swapStopsMember is false where Keelson's etcd has taken over already.
func swapStopsMember(b *graph.Builder, h *world.Host) bool {
	restarts := func(drift component.Drift) bool { return drift.Restart }
	return memberRuns(b, h) &&
		(!h.Seen.TakenDown || slices.ContainsFunc(converge.HostDrifts(b, h, component.Etcd), restarts))
}

func swap(b *graph.Builder, h *world.Host, reason string) {
	h.KeptTaints = nil
	machine, names := h.Machine(h.Record.Held()), components(b, h)
	change := &op.Swap{
		Components: names, Replaced: b.Swapped(h), StopsMember: swapStopsMember(b, h),
		Added: lacking(b.Nodes[h.Name()].Meta, machine.NodeMeta()),
	}
	if change.StopsMember {
		reason += b.Outage(h)
	}
	reasons := append([]string{reason}, converge.Provisions(b, h, machine)...)
	if !h.Record.Node && spec.IsNode(machine.Roles) {
		reasons = append(reasons, "it becomes a Node")
	}
	s := &step.Step{Op: change, Work: state.WorkRollout, Reason: strings.Join(reasons, "; ")}
	converge.Apply(b, h, s, converge.HostDrifts(b, h, names...), b.Chain)
	h.Presence = world.Ours
	h.Editable().CPUPolicy, h.Editable().MemoryPolicy = "", ""
	if spec.IsNode(machine.Roles) {
		b.NodeReady(h, machine.Roles)
	}
}

// lacking names the keys of want that a Node does not have.
func lacking(have, want facts.NodeMeta) (keys state.NodeKeys) {
	absent := func(have, want map[string]string) (keys []string) {
		for _, key := range slices.Sorted(maps.Keys(want)) {
			if _, present := have[key]; !present {
				keys = append(keys, key)
			}
		}
		return keys
	}
	keys.Labels, keys.Annotations = absent(have.Labels, want.Labels), absent(have.Annotations, want.Annotations)
	present := have.Keys().Taints
	for _, taint := range want.Keys().Taints {
		if !slices.Contains(present, taint) {
			keys.Taints = append(keys.Taints, taint.Key+":"+string(taint.Effect))
		}
	}
	return keys
}

func giveBack(b *graph.Builder, h *world.Host, cause string, work state.Work) {
	change := &op.GiveBack{Replaced: b.Swapped(h), StopsMember: memberRuns(b, h)}
	reason := fmt.Sprintf("%s, so the components of %s start again", cause, b.State.Cluster.Adoption.Installer)
	if change.StopsMember {
		reason += b.Outage(h)
	}
	if h.Record.Takeover.NoNode {
		reason += "; it was no Node, so its Node is deleted"
		delete(b.Nodes, h.Name())
	}
	b.Emit(h, &step.Step{Op: change, Work: work, Reason: reason}, b.Chain)
	h.Forget(component.All()...)
	h.Presence = world.Inherited
}

// ClaimForRestore lets a restore, or a recovery of etcd, work on the inherited hosts that use etcd. It changes nothing
// that runs there.
func ClaimForRestore(b *graph.Builder) {
	var claimed []*step.Step
	for _, h := range b.Plane {
		if h.Presence != world.Inherited {
			continue
		}
		stageBinaries(b, h, state.WorkRestore)
		claimed = append(claimed, converge.Apply(b, h, &step.Step{
			Op: &op.Claim{}, Work: state.WorkRestore,
			Reason: "claim the host, which is adopted without a drain as etcd starts anew",
		}, converge.HostDrifts(b, h, component.Identity), b.Chain))
		h.Presence = world.Ours
	}
	b.Await(claimed...)
}

// TakeDown stops the old components of a host that ClaimForRestore has claimed. It does nothing for any other.
func TakeDown(b *graph.Builder, h *world.Host, reason string, work state.Work) *step.Step {
	if h.Presence != world.Ours || !h.Record.Inherited() {
		return nil
	}
	return b.Emit(h, &step.Step{Op: &op.TakeDown{Replaced: b.Swapped(h)}, Work: work, Reason: reason}, b.Chain)
}
