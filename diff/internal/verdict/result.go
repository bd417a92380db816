package verdict

import (
	"cmp"
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// unknownReason says why the health of a host that SSH reaches is unknown, if it is.
func unknownReason(b *graph.Builder, h *world.Host) string {
	if !h.Recorded.Claimed || b.In.State.Cluster.Phase != state.Running {
		return ""
	}
	etcd := b.In.Seen.Etcd
	member, listed := etcd.Member(h.Name(), h.Entry.InternalAddress)
	switch {
	case h.Found.Unchecked != "":
		return h.Unchecked().Reason
	case member.Unknown || !listed && !etcd.Quorum.Known() && h.Recorded.Roles[spec.RoleEtcd] != "":
		return "its etcd member cannot be seen: " + cmp.Or(member.Problem, etcd.Quorum.Why())
	case h.Recorded.Node && b.In.Seen.Nodes == nil && !etcd.Quorum.Known():
		return "its Node cannot be seen: " + b.In.Seen.APIProblem
	}
	return ""
}

// result says how a host stands, by what was observed.
func result(b *graph.Builder, h *world.Host) state.HostResult {
	result := state.HostResult{Name: h.Name(), Address: h.Entry.Address, Roles: h.Entry.Roles, Result: state.HostReady}
	if version := h.Recorded.Versions.Node; !version.IsZero() {
		result.Version = version.String()
	}
	hold := func(kind obstacle.Kind) string {
		if i := slices.IndexFunc(h.Holds, func(o obstacle.Obstacle) bool { return o.Kind == kind }); i >= 0 {
			return h.Holds[i].Reason
		}
		return ""
	}
	causeIf := func(when bool, cause string) string {
		if when {
			return cause
		}
		return ""
	}
	for _, candidate := range []struct {
		result state.Result
		cause  string
	}{
		{state.HostHeld, h.OnHold().Reason},
		{state.HostUnreachable, causeIf(h.Found.Access == facts.Unreachable, h.Problem)},
		{state.HostFailed, cmp.Or(hold(obstacle.Failed), h.Problem)},
		{state.HostHeld, hold(obstacle.Suspended)},
		{state.HostUnhealthy, unhealthyReason(b, h)},
		{state.HostUnknown, unknownReason(b, h)},
		{state.HostHeld, hold(obstacle.Deferred)},
		{state.HostWaiting, hold(obstacle.Waiting)},
		{state.HostHeld, hold(obstacle.LeftOut)},
		{state.HostWaiting, causeIf(!h.Recorded.Claimed, "it has not joined")},
	} {
		if candidate.cause != "" {
			result.Result, result.Cause = candidate.result, candidate.cause
			break
		}
	}
	return result
}

// unhealthyReason names the first thing on a member that fails its health check.
func unhealthyReason(b *graph.Builder, h *world.Host) string {
	roles := world.RolesWhere(func(role spec.Role) bool { return h.Recorded.Roles[role] == state.Active })
	if len(roles) == 0 {
		return ""
	}
	seen := b.In.Seen
	expected := slices.DeleteFunc(component.Expected(b.Spec, roles, h.Found), h.AwaitsFirstSysctls)
	if h.Recorded.Inherited() {
		expected = nil
		if problem := h.Found.Unhealthy[string(component.APIServer)]; problem != "" {
			return string(component.APIServer) + ": " + problem
		}
	}
	for _, name := range expected {
		if problem := h.Found.Unhealthy[string(name)]; problem != "" {
			return string(name) + ": " + problem
		}
		if name.Unit() != "" && !h.Found.Units[name.Unit()].Running {
			return name.Unit() + " is not running"
		}
	}
	if problem, remedy := h.Found.PodFault.Explain(); problem != "" {
		return problem + "; " + remedy
	}
	member, listed := seen.Etcd.Member(h.Name(), h.Entry.InternalAddress)
	if slices.Contains(roles, spec.RoleEtcd) && member.Down() && (listed || seen.Etcd.Quorum.Known()) {
		return "etcd: " + cmp.Or(member.Problem, seen.Etcd.Problem, "it is not a member")
	}
	node, exists := seen.Nodes[h.Name()]
	switch {
	case h.Recorded.Inherited() && !h.Recorded.Node:
		return ""
	case !spec.IsNode(roles) || node.Joined(b.Spec.Network.Plugin) || seen.Nodes == nil && !seen.Etcd.Quorum.Known():
		return ""
	case seen.Nodes == nil:
		return "the Kubernetes API does not answer: " + seen.APIProblem
	case !exists:
		return "it has no Node"
	}
	return "its Node is not Ready: " + node.Problem
}
