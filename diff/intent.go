package diff

import (
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// intend makes the edits to the state that need no step, and that the steps build on.
func (p *planner) intend() {
	accepted := p.state.Accepted
	newCommit := accepted == nil || accepted.Digest != p.in.Target.Digest
	if p.in.Retry || newCommit {
		p.editFailures(func(_ task, failure *state.Failure) bool {
			failure.RetryAt = time.Time{}
			return true
		})
	}
	p.advancePhase(newCommit)
	cluster := p.state.Cluster
	cluster.Owed = slices.DeleteFunc(slices.Clone(cluster.Owed), p.debtIsVoid)
	if cluster.Phase == state.Creating || cluster.Phase == state.Running {
		cluster.KeyGeneration = p.in.Keys.Generation
		if newCommit || accepted.Commit != p.in.Target.Commit {
			p.record(state.Change{Accepted: &state.Revision{Commit: p.in.Target.Commit, Digest: p.in.Target.Digest, Spec: p.spec}})
		}
	}
	if cluster.Approval != nil && cluster.Approval.Target != p.in.Target.Digest {
		cluster.Approval = nil
	}
	p.recordCluster(cluster)
	for _, h := range p.hosts {
		p.refreshRecord(h)
		if p.failedIn(h, state.WorkRollout) {
			p.stopped = h.name()
		}
	}
	for name, record := range p.state.Hosts {
		if _, wanted := p.spec.Host(name); !record.Claimed && (!wanted || !cluster.Phase.Exists()) {
			p.record(state.Change{Hosts: map[string]*state.Host{name: nil}})
		}
	}
	p.relayout()
}

func (p *planner) failedIn(h *host, work state.Work) bool {
	return h.record.Failures[work].RetryAt.After(p.in.Began)
}

// record adds to the plan's intent. Steps that follow build on it.
func (p *planner) record(change state.Change) {
	p.state.Apply(change)
	intent := &p.plan.Intent
	if change.Cluster != nil {
		intent.Cluster = change.Cluster
	}
	if change.Accepted != nil {
		intent.Accepted = change.Accepted
	}
	if len(change.Hosts) > 0 && intent.Hosts == nil {
		intent.Hosts = map[string]*state.Host{}
	}
	maps.Copy(intent.Hosts, change.Hosts)
}

func (p *planner) recordCluster(cluster state.Cluster) {
	if len(cluster.Owed) == 0 {
		cluster.Owed = nil
	}
	if !reflect.DeepEqual(cluster, p.state.Cluster) {
		p.record(state.Change{Cluster: &cluster})
	}
}

// refreshRecord keeps a record's entry as the file has it, and its versions as the host has them.
func (p *planner) refreshRecord(h *host) {
	if h.predecessor != nil {
		return
	}
	h.record = p.state.Hosts[h.name()]
	if !h.record.Claimed {
		return
	}
	record := h.record
	record.Entry, record.Versions = h.entry, h.versions
	if _, registered := p.nodes[h.name()]; registered && h.installed(component.Kubelet) {
		// Its Node was deleted while it was away, and its kubelet has registered again.
		record.Node = true
	}
	if h.presence == ours && record.RebootFrom != "" && record.RebootFrom != h.seen.BootID || h.presence == blank {
		record.Reboot, record.RebootFrom = false, ""
	}
	if !reflect.DeepEqual(record, h.record) {
		h.record = record
		p.record(state.Change{Hosts: map[string]*state.Host{h.name(): &record}})
	}
}

// debtIsVoid reports whether the machine has answered, and is no longer the one that was removed.
func (p *planner) debtIsVoid(debt state.Debt) bool {
	seen := p.in.Seen.Hosts[facts.EndpointOf(debt.Host)]
	return seen.Access == facts.Reachable && !seen.Is(debt.ClusterID, debt.Host.Name)
}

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
		Paused: cluster.Paused, Owed: cluster.Owed, Failures: cluster.Failures,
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

// editFailures visits each recorded failure, and drops those for which edit says no.
func (p *planner) editFailures(edit func(task, *state.Failure) (keep bool)) {
	edited := func(owner string, failures state.Failures) state.Failures {
		var kept state.Failures
		for work, failure := range failures {
			if edit(task{owner, work}, &failure) {
				if kept == nil {
					kept = state.Failures{}
				}
				kept[work] = failure
			}
		}
		return kept
	}
	cluster := p.state.Cluster
	cluster.Failures, cluster.Owed = edited("", cluster.Failures), slices.Clone(cluster.Owed)
	for i, debt := range cluster.Owed {
		cluster.Owed[i].Failures = edited(debt.Host.Name, debt.Failures)
	}
	p.recordCluster(cluster)
	for name, record := range p.state.Hosts {
		if failures := edited(name, record.Failures); !maps.Equal(failures, record.Failures) {
			record.Failures = failures
			p.record(state.Change{Hosts: map[string]*state.Host{name: &record}})
		}
	}
}
