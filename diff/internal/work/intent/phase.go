package intent

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func advancePhase(b *graph.Builder, newCommit bool) {
	cluster := b.State.Cluster
	claimed := slices.ContainsFunc(b.Hosts, func(h *world.Host) bool { return h.Record.Claimed })
	switch {
	case cluster.Phase == state.Destroying && !claimed:
		cluster = ended(cluster, state.Destroyed)
		cluster.Paused = &state.Pause{Since: b.In.Now, Reason: "the cluster was destroyed"}
		b.Plan.Intent.Objects = &[]state.Object{}
	case cluster.Phase == state.RollingBack && !claimed:
		cluster = ended(cluster, state.RolledBack)
		b.Plan.Intent.Objects = &[]state.Object{}
	case cluster.Phase == state.Creating && !b.In.RepairOnly:
		cause, fresh := failureCause(b)
		switch {
		case cause == "" && !newCommit && !slices.ContainsFunc(b.Plane, (*world.Host).LostEtcdData):
		case fresh && b.In.KeepFailed:
			b.Plan.Problem = "the creation failed, and --keep-failed leaves the hosts as they are: " + cause
		case fresh:
			cluster.Phase, cluster.Failures = state.RollingBack, cluster.Failures.With(state.WorkCreate,
				cause, b.In.Now)
		default:
			cluster.Phase = state.RollingBack
		}
	case !cluster.Phase.Exists() && !b.In.RepairOnly && mayCreate(b):
		cluster.ID = b.In.Keys.ClusterID
		cluster.Phase = state.Creating
		cluster.InitialCluster = map[string]netip.Addr{}
		for _, h := range b.Plane {
			if h.Wants(spec.RoleEtcd) {
				cluster.InitialCluster[h.Name()] = h.Entry.InternalAddress
			}
		}
	}
	b.RecordCluster(cluster)
}

// ended is what is remembered of a cluster that is gone.
func ended(cluster state.Cluster, phase state.Phase) state.Cluster {
	return state.Cluster{
		ID: cluster.ID, Phase: phase, Generation: cluster.Generation,
		Paused: cluster.Paused, Cleanups: cluster.Cleanups, Leftovers: cluster.Leftovers, Failures: cluster.Failures,
	}
}

// failureCause says why a creation can give no control plane, and whether that happened in this pass.
func failureCause(b *graph.Builder) (cause string, fresh bool) {
	for _, role := range []spec.Role{spec.RoleEtcd, spec.RoleControlPlane} {
		var holders int
		var causes []string
		for _, h := range b.Plane {
			record := b.State.Hosts[h.Name()]
			if h.Wants(role) {
				holders++
			}
			if record.Roles[role] == state.Aborted {
				failure := record.Failures[state.WorkJoin]
				causes, fresh = append(causes, failure.Cause), fresh || failure.RetryAt.After(b.In.Began)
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
func mayCreate(b *graph.Builder) bool {
	var problems []string
	if failure := b.ClusterFailed(state.WorkCreate); failure.Kind != "" {
		problems = append(problems, "the creation failed and was rolled back: "+failure.Reason)
	}
	if b.In.WorkersOnly {
		problems = append(problems, "there is no cluster yet; create it without --workers-only")
	}
	for _, h := range b.Hosts {
		essential := h.Wants(spec.RoleEtcd) || h.Wants(spec.RoleControlPlane)
		switch {
		case h.Presence == world.Foreign:
		case h.Seen.Access == facts.Denied, essential && h.Presence == world.Away && b.State.Cluster.Phase != "":
			problems = append(problems, fmt.Sprintf("%s: %s", h.Name(), h.Problem))
		case essential && h.Entry.Hold:
			problems = append(problems, h.Name()+" has hold: true, and the cluster cannot be created without it")
		case h.Presence != world.Away && h.Unfit() != "":
			problems = append(problems, fmt.Sprintf("%s: %s", h.Name(), h.Unfit()))
		}
	}
	b.Plan.Problem = strings.Join(problems, "\n")
	return len(problems) == 0
}
