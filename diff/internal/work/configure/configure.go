// Package configure plans repairs, changes of settings and renewals, on hosts that keep their roles.
package configure

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/work/converge"
	"keelson.dev/keelson/diff/internal/work/kubenode"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// hostDrifts is a host's drift, by how much care its repair takes.
type hostDrifts struct {
	*world.Host
	// gentle drifts interrupt nothing.
	gentle, etcd, plane, agents []component.Drift
}

// All makes every running component equal to what is rendered for it:
// etcd and the control plane one host at a time, and Nodes in batches after a first one.
func All(b *graph.Builder) {
	converge.Repoint(b)
	restartBeforeOthersLeave(b)
	var all []hostDrifts
	var gentle []*step.Step
	for _, h := range b.Hosts {
		if h.Presence == world.Ours && h.Record.Claimed && len(h.ActiveRoles()) > 0 {
			sorted := sortDrifts(b, h)
			all = append(all, sorted)
			gentle = append(gentle, applyWithoutRestart(b, h, sorted.gentle))
		}
	}
	for _, h := range all {
		gentle = append(gentle, provide(b, h.Host))
	}
	b.EndTurns()
	for i, h := range all {
		runs, moves := h.Active(spec.RoleEtcd) && h.Seen.EtcdData && !h.Down(component.Etcd), h.EtcdAddressChanges()
		if len(h.etcd) > 0 || runs && b.Moved(h.Host) && b.Etcd.HasQuorum() {
			restartMember(b, h.Host, h.etcd)
		}
		if !moves || !b.APIUsesOwnMember(h.Host) {
			continue
		}
		// Its API server follows the member to the new address: not before it, and before the next member stops.
		if !h.EtcdAddressChanges() {
			restartControlPlane(b, h.Host, h.plane)
		}
		all[i].plane = nil
	}
	for _, h := range all {
		restartControlPlane(b, h.Host, h.plane)
	}
	var agents []*step.Step
	for _, h := range all {
		agents = append(agents, restart(b, h.Host, "", h.agents, b.Chain))
	}
	b.EndTurns()
	b.Await(slices.Concat(gentle, agents)...)
}

// restartBeforeOthersLeave is for the one API server that stays, which has to take all of etcd's members. It restarts
// while the proxies still know those that leave.
func restartBeforeOthersLeave(b *graph.Builder) {
	pointedAt := func(h *world.Host) bool { return b.PointedAt(h, spec.RoleControlPlane) }
	standsIn := func(h *world.Host) bool { return b.HasWorkingAPI(h) && !pointedAt(h) }
	if len(b.Layout.APIServers) != 1 || !slices.ContainsFunc(b.Plane, standsIn) {
		return
	}
	for _, h := range b.Plane {
		if h.Presence != world.Ours || !h.Active(spec.RoleControlPlane) || !pointedAt(h) || h.EtcdAddressChanges() {
			continue
		}
		drifts := converge.PermittedDrifts(b, h, []component.Name{component.APIServer})
		if slices.ContainsFunc(drifts, component.Drift.Interrupts) {
			b.Joined = b.Gate(b.Joined, restartControlPlane(b, h, drifts))
		}
	}
}

// restartControlPlane returns nil where nothing differs, or the work is held.
func restartControlPlane(b *graph.Builder, h *world.Host, drifts []component.Drift) *step.Step {
	s := restart(b, h, spec.RoleControlPlane, drifts, b.Chain)
	b.Chain = cmp.Or(s, b.Chain)
	return s
}

func sortDrifts(b *graph.Builder, h *world.Host) hostDrifts {
	sorted := hostDrifts{Host: h}
	controlPlane := component.OfRole(spec.RoleControlPlane)
	names := b.Components(h)
	if member, _ := b.Member(h); !h.Seen.EtcdData || b.Etcd.HasQuorum() && member.ID == 0 {
		// It could not start: it must join afresh.
		names = world.Without(names, component.OfRole(spec.RoleEtcd)...)
	}
	for _, drift := range converge.PermittedDrifts(b, h, names) {
		switch {
		case !drift.Restart || drift.Reloads || drift.Name == component.Snapshots:
			sorted.gentle = append(sorted.gentle, drift)
		case drift.Name == component.Etcd:
			if h.Wants(spec.RoleEtcd) || !drift.Changed {
				sorted.etcd = append(sorted.etcd, drift)
			}
		case slices.Contains(controlPlane, drift.Name):
			if b.PointedAt(h, spec.RoleControlPlane) {
				sorted.plane = append(sorted.plane, drift)
			}
		case drift.Name == component.Kubelet && b.StaleCheckpoints(h):
		case drift.Name == component.Kubelet && drift.Interrupts() && h.IsNode() && h.NewImage():
			// Its fixed settings may change with the image, and the running pods would not survive them.
		case drift.Name == component.Kubelet && drift.Interrupts() && h.IsNode() && kubenode.Overfull(b, h):
			h.Shrinks = spec.IsNode(h.Wanted)
		case drift.Name == component.Containerd && drift.Interrupts() && h.IsNode():
			h.RuntimeChanges = spec.IsNode(h.Wanted)
		case drift.Name == component.KubeProxy && !b.API:
			b.Blocked(h, "configure kube-proxy", obstacle.WaitingFor("no API server answers"))
		case spec.IsNode(h.Wanted), !drift.Changed, drift.Name == component.System && h.Wanted != nil && !h.IsNode():
			sorted.agents = append(sorted.agents, drift)
		}
	}
	return sorted
}

// provide brings the packages and images that a member lacks.
func provide(b *graph.Builder, h *world.Host) *step.Step {
	if h.Wanted == nil {
		return nil
	}
	machine := h.Machine(h.ActiveRoles())
	stage := &op.Stage{Packages: component.MissingPackages(b.Spec, machine, h.Seen)}
	lacking := converge.Provisions(b, h, machine)
	if len(lacking) == 0 {
		return nil
	}
	return b.Add(h, strings.Join(lacking, " and "), &step.Step{
		Op: stage, Target: op.Target{Machine: machine}, Reason: strings.Join(lacking, "; "), Work: state.WorkRollout,
	})
}

func applyWithoutRestart(b *graph.Builder, h *world.Host, drifts []component.Drift) *step.Step {
	if len(drifts) == 0 {
		return nil
	}
	if b.Blocked(h, "configure", b.Failed(h, state.WorkRepair), converge.Unfetched(b, drifts)) {
		converge.NoteBehind(b, h, drifts...)
		return nil
	}
	return converge.Apply(b, h, &step.Step{Op: converge.Change(drifts), Work: state.WorkRepair}, drifts, b.Joined)
}

// mayRestart picks the kind of work for drifts, or none if it is held. New
// inputs can be wrong on every host, so their failure stops the rollout; damage is one host's own.
func mayRestart(
	b *graph.Builder, h *world.Host, what string, drifts []component.Drift, more ...obstacle.Obstacle,
) state.Work {
	work, obstacles := state.WorkRepair, []obstacle.Obstacle{b.Failed(h, state.WorkRepair)}
	if converge.Changed(drifts) {
		work, obstacles = state.WorkRollout, append(obstacles, b.CannotChange(h, drifts)...)
	} else if len(drifts) > 0 && !slices.ContainsFunc(drifts, func(d component.Drift) bool { return !d.CanWait }) {
		obstacles = append(obstacles, scope.Unrequested(b.World), scope.OutsideWindow(b.World, h))
	}
	if b.Blocked(h, "configure "+what,
		slices.Concat(obstacles, more, []obstacle.Obstacle{converge.Unfetched(b, drifts)})...) {
		converge.NoteBehind(b, h, drifts...)
		return ""
	}
	return work
}

func restart(b *graph.Builder, h *world.Host, role spec.Role, drifts []component.Drift, after *step.Step) *step.Step {
	if len(drifts) == 0 {
		return nil
	}
	change := converge.Change(drifts)
	change.Restarts = change.Restarts || h.AwaitsFirstSysctls(drifts[0].Name)
	s := &step.Step{Op: change, Target: op.Target{Role: role}}
	// After a restore, everything that watches the API must restart at once.
	takesTurn := role == "" && s.Effects().Disturbs() && !scope.Restoring(b.World)
	// A repair waits for no window and no budget. But the same edit may have been made on every host.
	restartsRuntime := slices.ContainsFunc(drifts, func(d component.Drift) bool {
		return d.Name == component.Containerd && d.Running
	})
	var limit obstacle.Obstacle
	switch {
	case role == spec.RoleControlPlane:
		limit = cmp.Or(scope.NoQuorum(b.World), b.OwnMemberDown(h))
	case takesTurn:
		limit = b.OverBudget(h)
	}
	s.Work = mayRestart(b, h, string(drifts[0].Name), drifts, limit)
	if s.Work == "" {
		return nil
	}
	needs := []*step.Step{after}
	if takesTurn || restartsRuntime {
		needs = b.TakeTurn(h, s)
	}
	return converge.Apply(b, h, s, drifts, needs...)
}

func restartMember(b *graph.Builder, h *world.Host, drifts []component.Drift) {
	work := mayRestart(b, h, "etcd", drifts, h.OnHold(), scope.WorkersOnly(b.World, spec.RoleEtcd),
		b.CannotStopMember(h))
	if work == "" {
		return
	}
	s := converge.MemberStep(b, h, drifts, work, true)
	if len(drifts) == 0 {
		s.Reason = "etcd knows its member at another address"
	}
	b.Chain = converge.Apply(b, h, s, drifts, b.Chain)
	s.Reason += b.Outage(h)
	if b.Etcd.HasQuorum() {
		b.MemberUp(h)
	}
}

// FollowRoutes takes the routes of Nodes that have left off the others.
func FollowRoutes(b *graph.Builder) {
	before := b.Layout.Routes
	converge.Relayout(b)
	if maps.Equal(b.Layout.Routes, before) {
		return
	}
	for _, h := range b.Hosts {
		if h.Presence != world.Ours {
			continue
		}
		drifts := converge.PermittedDrifts(b, h, world.Only(b.Components(h), component.Routes))
		if len(drifts) > 0 && !b.Blocked(h, "configure", b.Failed(h, state.WorkRepair)) {
			converge.Apply(b, h, &step.Step{Op: converge.Change(drifts), Work: state.WorkRepair}, drifts, b.Chain)
		}
	}
}
