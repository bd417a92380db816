package diff

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/state"
)

// intend makes the edits to the state that need no step, and that the steps build on.
func (p *planner) intend() {
	accepted := p.state.Accepted
	newCommit := accepted == nil || accepted.Digest != p.in.Target.Digest
	release := p.newRelease() && !p.in.RepairOnly
	if p.in.Retry || newCommit || release {
		p.endBackOffs()
	}
	p.advancePhase(newCommit)
	cluster := p.state.Cluster
	cluster.Owed = slices.DeleteFunc(slices.Clone(cluster.Owed), p.debtIsVoid)
	if cluster.Phase == state.Creating || cluster.Phase == state.Running {
		cluster.KeyGeneration = p.in.Keys.Generation
		p.accept(newCommit || release)
	}
	if len(p.in.Keys.Rotating()) == 0 && cluster.Rotation == nil {
		cluster.RotationRequest = nil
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

// accept records the target. An older commit with the same content does not take the place of a newer one.
func (p *planner) accept(newContent bool) {
	accepted, target := p.state.Accepted, p.in.Target
	if !newContent && (p.in.RepairOnly || !accepted.Recovered) {
		same := accepted.Commit == target.Commit && accepted.Time.Equal(target.Time)
		if same || target.Time.Before(accepted.Time) && p.in.History != Descendant {
			return
		}
	}
	p.record(state.Change{Accepted: &state.Revision{
		Commit: target.Commit, Time: target.Time, Digest: target.Digest, Spec: p.spec, Render: component.RenderVersion,
	}})
}

func (p *planner) endBackOffs() {
	p.editFailures(func(_ task, failure *state.Failure) bool {
		failure.RetryAt = time.Time{}
		return true
	})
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
	if h.presence == ours {
		record.Image, record.Rewound = h.image, h.seen.Rewound
	}
	if _, registered := p.nodes[h.name()]; registered && h.installed(component.Kubelet) {
		// Its Node was deleted while it was away, and its kubelet has registered again.
		record.Node = true
	}
	if h.presence == ours && record.RebootFrom != "" && record.RebootFrom != h.seen.BootID || h.presence == blank {
		record.Reboot, record.RebootFrom, record.RebootRequest = false, "", ""
	}
	if !reflect.DeepEqual(record, h.record) {
		h.record = record
		p.record(state.Change{Hosts: map[string]*state.Host{h.name(): &record}})
	}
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
