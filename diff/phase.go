package diff

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func (p *planner) advancePhase(newCommit bool) {
	cluster := p.state.Cluster
	claimed := slices.ContainsFunc(p.hosts, func(h *host) bool { return h.record.Claimed })
	switch {
	case cluster.Phase == state.Destroying && !claimed:
		cluster = ended(cluster, state.Destroyed)
		cluster.Paused = &state.Pause{Since: p.in.Now, Reason: "the cluster was destroyed"}
		p.plan.Intent.Objects = &[]state.Object{}
	case cluster.Phase == state.RollingBack && !claimed:
		cluster = ended(cluster, state.RolledBack)
		p.plan.Intent.Objects = &[]state.Object{}
	case cluster.Phase == state.Creating && !p.in.RepairOnly:
		cause, fresh := p.doom()
		switch {
		case cause == "" && !newCommit && !slices.ContainsFunc(p.plane, (*host).forgotItsVotes):
		case fresh && p.in.KeepFailed:
			p.plan.Problem = "the creation failed, and --keep-failed leaves the hosts as they are: " + cause
		case fresh:
			cluster.Phase, cluster.Failures = state.RollingBack, cluster.Failures.With(state.WorkCreate, cause, p.in.Now)
		default:
			cluster.Phase = state.RollingBack
		}
	case !cluster.Phase.Exists() && !p.in.RepairOnly && p.mayCreate():
		cluster.ID, cluster.Phase, cluster.Founders = p.in.Keys.ClusterID, state.Creating, map[string]netip.Addr{}
		for _, h := range p.plane {
			if h.wants(spec.RoleEtcd) {
				cluster.Founders[h.name()] = h.entry.InternalAddress
			}
		}
	}
	p.recordCluster(cluster)
}

// forgotItsVotes reports whether a founder has started and then lost its data. Only a new creation mends that.
func (h *host) forgotItsVotes() bool {
	return h.record.Roles[spec.RoleEtcd].Serves() && h.presence != away && !h.seen.EtcdData
}

// ended is what is remembered of a cluster that is gone.
func ended(cluster state.Cluster, phase state.Phase) state.Cluster {
	return state.Cluster{
		ID: cluster.ID, Phase: phase, Generation: cluster.Generation,
		Paused: cluster.Paused, Owed: cluster.Owed, Leftovers: cluster.Leftovers, Failures: cluster.Failures,
	}
}

// doom says why a creation can give no control plane, and whether that happened in this pass.
func (p *planner) doom() (cause string, fresh bool) {
	for _, role := range []spec.Role{spec.RoleEtcd, spec.RoleControlPlane} {
		var holders int
		var causes []string
		for _, h := range p.plane {
			record := p.state.Hosts[h.name()]
			if h.wants(role) {
				holders++
			}
			if record.Roles[role] == state.Aborted {
				failure := record.Failures[state.WorkJoin]
				causes, fresh = append(causes, failure.Cause), fresh || failure.RetryAt.After(p.in.Began)
			}
		}
		needed := 1
		if role == spec.RoleEtcd {
			needed = quorum.Of(holders)
		}
		if len(causes) > 0 && holders-len(causes) < needed {
			return strings.Join(causes, "\n"), fresh
		}
	}
	return "", false
}

// mayCreate stops a creation that is known to go wrong, before it touches anything.
// A first creation with hosts that are silent is left to the guard state-missing.
func (p *planner) mayCreate() bool {
	var problems []string
	if failure := p.clusterFailed(state.WorkCreate); failure.kind != "" {
		problems = append(problems, "the creation failed and was rolled back: "+failure.reason)
	}
	if p.in.WorkersOnly {
		problems = append(problems, "there is no cluster yet; create it without --workers-only")
	}
	for _, h := range p.hosts {
		essential := h.wants(spec.RoleEtcd) || h.wants(spec.RoleControlPlane)
		switch {
		case h.presence == foreign:
		case h.seen.Access == facts.Denied, essential && h.presence == away && p.state.Cluster.Phase != "":
			problems = append(problems, fmt.Sprintf("%s: %s", h.name(), h.problem))
		case essential && h.entry.Hold:
			problems = append(problems, h.name()+" has hold: true, and the cluster cannot be created without it")
		case h.presence != away && h.unfit() != "":
			problems = append(problems, fmt.Sprintf("%s: %s", h.name(), h.unfit()))
		}
	}
	p.plan.Problem = strings.Join(problems, "\n")
	return len(problems) == 0
}
