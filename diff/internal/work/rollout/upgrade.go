package rollout

import (
	"fmt"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/work/converge"
	"keelson.dev/keelson/diff/internal/work/etcdcare"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// upgraded lists the components that a role's version governs on a host.
func upgraded(b *graph.Builder, h *world.Host, role spec.Role) []component.Name {
	if role == spec.RoleWorker {
		return world.Only(b.Components(h), component.Kubelet, component.KubeProxy)
	}
	return world.Only(b.Components(h), component.OfRole(role)...)
}

func cannotUpgrade(b *graph.Builder, h *world.Host) []obstacle.Obstacle {
	return append(b.Admission(h, scope.OutOfScope(b.World, h.Record.Held()...)), scope.Unrequested(b.World),
		b.ClusterFailed(state.WorkFetch))
}

// UpgradeControlPlane stages every host, then upgrades etcd and the control
// plane, one host at a time. Nodes follow on the disruption path.
func UpgradeControlPlane(b *graph.Builder) {
	stageUpgrade(b)
	for _, role := range []spec.Role{spec.RoleEtcd, spec.RoleControlPlane} {
		for _, h := range b.Plane {
			if !b.Outdated(h, role) {
				continue
			}
			obstacles := append(cannotUpgrade(b, h), b.ClusterFailed(state.WorkSnapshot))
			if role == spec.RoleEtcd {
				obstacles = append(obstacles, b.CannotStopMember(h), scope.NoQuorum(b.World))
			} else {
				obstacles = append(obstacles, scope.NoQuorum(b.World), b.OwnMemberDown(h))
			}
			if role == spec.RoleEtcd && b.LostData(h) ||
				b.Blocked(h, "upgrade "+string(role), append(obstacles, scope.OutsideWindow(b.World, h))...) {
				continue
			}
			etcdcare.SnapshotFirst(b)
			announce(b, h, spec.PreUpgrade, spec.PostUpgrade, "it is about to be upgraded")
			b.Chain = upgrade(b, h, role, b.Chain)
		}
	}
}

func stageUpgrade(b *graph.Builder) {
	var staged []*step.Step
	for _, h := range b.Hosts {
		current := h.Versions
		var names []component.Name
		for _, role := range []spec.Role{spec.RoleEtcd, spec.RoleControlPlane, spec.RoleWorker} {
			if b.Outdated(h, role) {
				h.SetVersion(role, b.TargetVersion(role))
				names = append(names, upgraded(b, h, role)...)
			}
		}
		machine := h.Machine(h.Record.Held())
		h.Versions = current
		if len(names) == 0 || obstacle.Any(cannotUpgrade(b, h)) {
			continue
		}
		if fetch := converge.StageBinaries(b, h, converge.Drifts(b, h, machine, names)); fetch != nil {
			staged = append(staged, b.Emit(h, &step.Step{
				Op:     &op.Stage{Components: names},
				Target: op.Target{Machine: machine},
				Reason: "put the new binaries beside the running ones",
				Work:   state.WorkRollout,
			}, fetch))
		}
	}
	b.Await(staged...)
}

func upgrade(b *graph.Builder, h *world.Host, role spec.Role, after *step.Step) *step.Step {
	upgrade := &op.Upgrade{}
	s := &step.Step{
		Op:     upgrade,
		Target: op.Target{Role: role},
		Work:   state.WorkRollout,
		Reason: fmt.Sprintf("%s → %s", h.Trailing(role, b.TargetVersion(role)), b.TargetVersion(role)),
	}
	switch role {
	case spec.RoleEtcd:
		s.Reason += b.Outage(h)
	case spec.RoleWorker:
		s.Role, s.Reason = "", "kubelet "+s.Reason
	}
	if roles := h.ActiveRoles(); b.HasHooks(roles, spec.PreUpgrade) || b.HasHooks(roles, spec.PostUpgrade) {
		upgrade.PendingHooks = spec.PostUpgrade
	}
	h.SetVersion(role, b.TargetVersion(role))
	s.Machine = h.Machine(h.Record.Held())
	drifts := converge.Drifts(b, h, s.Machine, upgraded(b, h, role))
	upgrade.Configure = *converge.Change(drifts)
	upgrade.StopsMember = role == spec.RoleEtcd
	converge.Apply(b, h, s, drifts, after)
	if role != spec.RoleWorker {
		runPendingHooks(b, h)
	}
	return h.Last
}

// planeBehind is an obstacle to upgrading Nodes until etcd and the control plane are upgraded and healthy.
func planeBehind(b *graph.Builder) obstacle.Obstacle {
	for _, h := range b.Plane {
		for _, role := range []spec.Role{spec.RoleEtcd, spec.RoleControlPlane} {
			switch {
			case !h.Active(role):
			case b.Outdated(h, role) ||
				b.PointedAt(h, role) && role == spec.RoleControlPlane && h.Version(role) != b.TargetVersion(role):
				return obstacle.WaitingFor("%s on %s is not upgraded yet", role, h.Name())
			case h.Wants(role) && !b.Works(h, role):
				return obstacle.WaitingFor("%s on %s is not healthy", role, h.Name())
			}
		}
	}
	return obstacle.Obstacle{}
}
