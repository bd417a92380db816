package verdict

import (
	"reflect"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/guard"
	"keelson.dev/keelson/diff/internal/work/addons"
	"keelson.dev/keelson/diff/internal/work/etcdcare"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func describeChange(b *graph.Builder) guard.Change {
	before := b.In.State
	change := guard.Change{
		State: before, Target: b.In.Target.Spec, Commit: b.In.Target.Commit, Digest: b.In.Target.Digest,
		KeyGeneration: b.In.Keys.Generation,
		Quorum:        b.In.Seen.Etcd.Quorum, Restoring: before.Cluster.Restore != nil, RepairOnly: b.In.RepairOnly,
		History: b.In.History, CommitTime: b.In.Target.Time, TightQuotas: etcdcare.TightQuotas(b),
		Losses: addons.Losses(b), Purged: b.ToPurge, Evictions: b.Evictions, BrokenLogins: b.In.Seen.BrokenLogins,
		Hosts: make([]guard.Host, 0, len(b.Hosts)), Awaited: b.In.Awaited,
	}
	if b.PluginMove != nil {
		change.PluginMove = describePluginMove(b)
	}
	if !b.In.Branch.Named {
		change.Branch = b.In.Branch.Name
	}
	// Work that was accepted while it was safe only waits; it is the commit that asks for it that is refused.
	if len(b.Hazards.Quorum) > 0 && changesRole(b, spec.RoleEtcd) {
		change.QuorumHazards = b.Hazards.Quorum
	}
	if len(b.Hazards.API) > 0 && changesRole(b, spec.RoleControlPlane) {
		change.LastAPIServers = b.Hazards.API
	}
	// These can never be done, so they are refused even while something else holds them.
	if h := irreplaceable(b, spec.RoleEtcd); h != nil {
		change.QuorumHazards = append(change.QuorumHazards, guard.Hazard{
			Verb: "remove", Host: h.Name(), Cause: quorum.ErrOnlyMember.Error(),
		})
	}
	if h := irreplaceable(b, spec.RoleControlPlane); h != nil {
		change.LastAPIServers = append(change.LastAPIServers, h.Name())
	}
	for _, h := range b.Hosts {
		described := guard.Host{
			Entry: h.Entry, Wanted: h.Wanted, Record: h.Recorded, Marker: h.Found.Marker, Epoch: h.Found.Epoch,
			Problem: h.Problem, Volumes: b.In.Seen.Storage.VolumesOn(h.Name()),
			Silent: h.Found.Access == facts.Unreachable, Foreign: h.Presence == world.Foreign && h.Wanted != nil,
			Blank:   h.Found.Access == facts.Reachable && h.Found.Marker == nil && !h.FoundInherited,
			Failing: h.FoundFailing,
		}
		if record, edited := b.Plan.Intent.Hosts[h.Name()]; edited && record != nil && h.Recorded.Claimed {
			described.Record.Versions, described.Record.Image = record.Versions, record.Image
		}
		if old := h.Predecessor; old != nil && old.Name() != h.Name() {
			described.Former = &old.Recorded
		}
		change.Hosts = append(change.Hosts, described)
	}
	return change
}

func describePluginMove(b *graph.Builder) (move guard.PluginMove) {
	for _, agent := range b.PluginMove.Agents {
		move.Agents = append(move.Agents, agent.String())
	}
	for _, h := range b.Hosts {
		if b.Ceph(h.Name()).Stores() {
			move.CephHosts = append(move.CephHosts, h.Name())
		}
	}
	return move
}

// irreplaceable finds a role's only holder when it would have to leave before the role's only wanted host can join.
func irreplaceable(b *graph.Builder, role spec.Role) *world.Host {
	var wanted, holders, begun []*world.Host
	for _, h := range b.Plane {
		if h.Wants(role) {
			wanted = append(wanted, h)
		}
		if status := h.Recorded.Roles[role]; status.Serves() {
			holders = append(holders, h)
		} else if status != "" {
			begun = append(begun, h)
		}
	}
	if len(holders) == 0 && role == spec.RoleEtcd && b.In.State.Cluster.Phase == state.Running {
		// Initial members vote even if their hosts then fail to join.
		holders = begun
	}
	if len(wanted) != 1 {
		return nil
	}
	h := wanted[0]
	newImage := h.Recorded.ImageDiffers(h.Entry) && h.Recorded.Claimed &&
		(h.Found.Marker != nil || h.Found.Access != facts.Reachable)
	switch {
	case role == spec.RoleEtcd && newImage:
		return h
	case len(holders) == 1 && holders[0] == h.Predecessor:
		return h.Predecessor
	}
	return nil
}

// changesRole reports whether the commit asks anything new of a role's hosts.
func changesRole(b *graph.Builder, role spec.Role) bool {
	type holder struct {
		name, image string
		endpoint    facts.Endpoint
		etcd        spec.Component
		version     spec.Version
	}
	holders := func(cluster *spec.Cluster) (all []holder) {
		for _, entry := range cluster.Hosts {
			if entry.Has(role) {
				all = append(all, holder{
					entry.Name,
					entry.Image,
					facts.EndpointOf(entry),
					cluster.Component(entry, spec.ComponentEtcd),
					cluster.Etcd.Version,
				})
			}
		}
		return all
	}
	accepted := b.In.State.Accepted
	return accepted != nil && !reflect.DeepEqual(holders(accepted.Spec), holders(b.In.Target.Spec))
}
