package diff

import (
	"cmp"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// holdUnknownQuorum reports an etcd that cannot be seen even when no other work needs it.
func (p *planner) holdUnknownQuorum() {
	if seen := p.in.Seen.Etcd; !seen.Quorum.Known() {
		p.blocked(nil, "check etcd", waitingOn(quorum.Present(seen)))
	}
}

// unchecked is an obstacle to restarting what runs on a host whose health checks cannot be made.
func (h *host) unchecked() obstacle {
	if h.seen.Unchecked == "" {
		return obstacle{}
	}
	return waiting("its health cannot be checked (%s)", h.seen.Unchecked)
}

// blindRestart is an obstacle to a restart that no check could show to have worked. A member of etcd can be checked
// through its peers, and package quorum has the say on it.
func (h *host) blindRestart(drift component.Drift) obstacle {
	if drift.Restart && drift.Running && drift.Health.Port != 0 && drift.Name != component.Etcd {
		return h.unchecked()
	}
	return obstacle{}
}

// doubt says why the health of a host that SSH reaches is unknown, if it is.
func (p *planner) doubt(h *host) string {
	if !h.recorded.Claimed || p.in.State.Cluster.Phase != state.Running {
		return ""
	}
	etcd := p.in.Seen.Etcd
	member, listed := etcd.Member(h.name(), h.entry.InternalAddress)
	switch {
	case h.found.Unchecked != "":
		return h.unchecked().reason
	case member.Unknown || !listed && !etcd.Quorum.Known() && h.recorded.Roles[spec.RoleEtcd] != "":
		return "its etcd member cannot be seen: " + cmp.Or(member.Problem, etcd.Quorum.Why())
	case h.recorded.Node && p.in.Seen.Nodes == nil && !etcd.Quorum.Known():
		return "its Node cannot be seen: " + p.in.Seen.APIProblem
	}
	return ""
}
