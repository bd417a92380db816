package diff

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"

	"keelson.dev/keelson/diff/internal/guard"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// guard puts the change before the guards, and lifts what a person has approved.
func (p *planner) guard() {
	change := p.describeChange()
	objections := guard.Check(change)
	p.plan.ID = p.planID(objections)

	p.rewind()
	cluster := p.state.Cluster
	approved := slices.Contains(p.in.Approved, p.plan.ID)
	granted := &state.Approval{Plan: p.plan.ID, Target: p.in.Target.Digest, Guards: map[string][]string{}}
	for _, objection := range objections {
		lifted := approved || covers(cluster.Approval, objection) || change.Restoring && objection.LiftedByRestore
		if objection.Approvable && lifted {
			granted.Guards[objection.Guard] = append(granted.Guards[objection.Guard], objection.Subjects...)
			continue
		}
		p.plan.Refusals = append(p.plan.Refusals, state.Refusal{Guard: objection.Guard, Message: objection.Message, Approvable: objection.Approvable})
	}
	if slices.ContainsFunc(objections, func(o guard.Objection) bool { return o.Approvable && !covers(cluster.Approval, o) }) && len(granted.Guards) > 0 {
		cluster.Approval = granted
		p.recordCluster(cluster)
	}
}

func covers(approval *state.Approval, objection guard.Objection) bool {
	if approval == nil {
		return false
	}
	allowed := map[string]bool{}
	for _, subject := range approval.Guards[objection.Guard] {
		allowed[subject] = true
	}
	return !slices.ContainsFunc(objection.Subjects, func(subject string) bool { return !allowed[subject] })
}

func (p *planner) planID(objections []guard.Objection) string {
	hash := sha256.New()
	fmt.Fprintln(hash, p.in.State.Cluster.ID, p.in.State.Cluster.Generation, p.in.Target.Digest)
	for _, objection := range objections {
		fmt.Fprintf(hash, "%s %q\n", objection.Guard, objection.Subjects)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:6])
}

func (p *planner) describeChange() guard.Change {
	before := p.in.State
	change := guard.Change{
		State: before, Target: p.in.Target.Spec, Commit: p.in.Target.Commit, Digest: p.in.Target.Digest, KeyGeneration: p.in.Keys.Generation,
		Quorum: p.in.Seen.Etcd.Quorum, Restoring: before.Cluster.Restore != nil, RepairOnly: p.in.RepairOnly,
		History: p.in.History, CommitTime: p.in.Target.Time, TightQuotas: p.tightQuotas(),
		Pruned: p.pruned(), Purged: p.doomed, Hosts: make([]guard.Host, 0, len(p.hosts)),
	}
	// Work that was accepted while it was safe only waits; it is the commit that asks for it that is refused.
	if len(p.hazards.quorum) > 0 && p.changesRole(spec.RoleEtcd) {
		change.QuorumHazards = p.hazards.quorum
	}
	if len(p.hazards.api) > 0 && p.changesRole(spec.RoleControlPlane) {
		change.LastAPIServers = p.hazards.api
	}
	// These can never be done, so they are refused even while something else holds them.
	if h := p.irreplaceable(spec.RoleEtcd); h != nil {
		change.QuorumHazards = append(change.QuorumHazards, guard.Hazard{Verb: "remove", Host: h.name(), Cause: quorum.ErrOnlyMember.Error()})
	}
	if h := p.irreplaceable(spec.RoleControlPlane); h != nil {
		change.LastAPIServers = append(change.LastAPIServers, h.name())
	}
	for _, h := range p.hosts {
		described := guard.Host{
			Entry: h.entry, Wanted: h.wanted, Record: h.recorded, Marker: h.found.Marker, Epoch: h.found.Epoch,
			Problem: h.problem, Volumes: p.in.Seen.Storage.VolumesOn(h.name()),
			Silent: h.found.Access == facts.Unreachable, Foreign: h.presence == foreign && h.wanted != nil, Blank: h.found.Access == facts.Reachable && h.found.Marker == nil,
		}
		if record, edited := p.plan.Intent.Hosts[h.name()]; edited && record != nil && h.recorded.Claimed {
			described.Record.Versions, described.Record.Image = record.Versions, record.Image
		}
		if old := h.predecessor; old != nil && old.name() != h.name() {
			described.Former = &old.recorded
		}
		change.Hosts = append(change.Hosts, described)
	}
	return change
}

// irreplaceable finds a role's only holder when it would have to leave before the role's only wanted host can join.
func (p *planner) irreplaceable(role spec.Role) *host {
	var wanted, holders, begun []*host
	for _, h := range p.plane {
		if h.wants(role) {
			wanted = append(wanted, h)
		}
		if status := h.recorded.Roles[role]; status.Serves() {
			holders = append(holders, h)
		} else if status != "" {
			begun = append(begun, h)
		}
	}
	if len(holders) == 0 && role == spec.RoleEtcd && p.in.State.Cluster.Phase == state.Running {
		// Founders vote even if their hosts then fail to join.
		holders = begun
	}
	if len(wanted) != 1 {
		return nil
	}
	h := wanted[0]
	newImage := h.entry.Image != "" && h.entry.Image != h.recorded.Image && h.recorded.Claimed && (h.found.Marker != nil || h.found.Access != facts.Reachable)
	switch {
	case role == spec.RoleEtcd && newImage:
		return h
	case len(holders) == 1 && holders[0] == h.predecessor:
		return h.predecessor
	}
	return nil
}

// changesRole reports whether the commit asks anything new of a role's hosts.
func (p *planner) changesRole(role spec.Role) bool {
	type holder struct {
		name, image string
		endpoint    facts.Endpoint
		etcd        spec.Component
		version     spec.Version
	}
	holders := func(cluster *spec.Cluster) (all []holder) {
		for _, entry := range cluster.Hosts {
			if entry.Has(role) {
				all = append(all, holder{entry.Name, entry.Image, facts.EndpointOf(entry), cluster.Component(entry, spec.ComponentEtcd), cluster.Etcd.Version})
			}
		}
		return all
	}
	accepted := p.in.State.Accepted
	return accepted != nil && !reflect.DeepEqual(holders(accepted.Spec), holders(p.in.Target.Spec))
}
