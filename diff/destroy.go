package diff

import (
	"maps"
	"slices"

	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// BeginDestroy is what a request to destroy the cluster changes in the state. It also
// serves a destroy that has begun or ended, whose flags it replaces.
func BeginDestroy(current *state.State, request state.Request) state.Change {
	cluster := withPurge(current, request.Purge)
	if !cluster.Phase.Exists() {
		return state.Change{Cluster: &cluster}
	}
	destruction := state.Destruction{SkipHooks: request.SkipHooks}
	switch {
	case cluster.Restore != nil:
	case cluster.Phase != state.Destroying:
		destruction.From = cluster.Phase
	case cluster.Destruction != nil:
		destruction.From = cluster.Destruction.From
	}
	cluster.Phase, cluster.Restore, cluster.Destruction = state.Destroying, nil, &destruction
	return state.Change{Cluster: &cluster}
}

// AbandonDestroy puts the cluster back as it was, once a hook that precedes its destruction has failed.
// Those hooks all run before anything is taken off. From then on there is no way back, and the change is zero.
func AbandonDestroy(current *state.State) state.Change {
	destruction := current.Cluster.Destruction
	if destruction == nil || destruction.From == "" {
		return state.Change{}
	}
	cluster := withPurge(current, false)
	cluster.Phase, cluster.Destruction = destruction.From, nil
	change := state.Change{Cluster: &cluster, Hosts: map[string]*state.Host{}}
	for name, record := range current.Hosts {
		record.Owes = slices.DeleteFunc(slices.Clone(record.Owes), func(event spec.Event) bool {
			return event == spec.PostDestroy || event == spec.PostRemove
		})
		record.Failures = maps.Clone(record.Failures)
		delete(record.Failures, state.WorkHooks)
		change.Hosts[name] = &record
	}
	return change
}

// withPurge records whether the data that the cluster leaves on its machines is to be deleted.
func withPurge(current *state.State, purge bool) state.Cluster {
	cluster := current.Cluster
	if purge {
		for _, leftover := range Leftovers(current) {
			cluster = cluster.WithLeftover(leftover)
		}
	}
	cluster.Leftovers = slices.Clone(cluster.Leftovers)
	for i := range cluster.Leftovers {
		if leftover := &cluster.Leftovers[i]; leftover.ClusterID == cluster.ID {
			leftover.Purge = purge
		}
	}
	return cluster
}

// Leftovers lists the machines on which the cluster's etcd data outlasts its destruction.
func Leftovers(current *state.State) []state.Leftover {
	if current.Accepted == nil {
		return nil
	}
	cluster, accepted := current.Cluster, current.Accepted.Spec
	cluster.Leftovers = slices.DeleteFunc(slices.Clone(cluster.Leftovers), func(l state.Leftover) bool { return l.ClusterID != cluster.ID })
	add := func(entry spec.Host) {
		cluster = cluster.WithLeftover(state.Leftover{ClusterID: cluster.ID, Host: entry, EtcdDir: accepted.DataDirs.Etcd})
	}
	// A rollback records none, and nor did a destroy in the formats before 3.
	if !cluster.Phase.Exists() && len(cluster.Leftovers) == 0 {
		for _, entry := range accepted.Hosts {
			if entry.Has(spec.RoleEtcd) {
				add(entry)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(current.Hosts)) {
		if record := current.Hosts[name]; record.Roles[spec.RoleEtcd] != "" {
			add(record.Entry)
		}
	}
	for _, debt := range cluster.Owed {
		if debt.ClusterID == cluster.ID && debt.Host.Has(spec.RoleEtcd) {
			add(debt.Host)
		}
	}
	return cluster.Leftovers
}
