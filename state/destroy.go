package state

import (
	"maps"
	"slices"

	"keelson.dev/keelson/spec"
)

// BeginDestroy is what a request to destroy the cluster changes in the state. It also
// serves a destroy that has begun or ended, whose flags it replaces. A cluster that is being adopted stays.
func (s *State) BeginDestroy(request Request) Change {
	if s.Cluster.Adoption != nil {
		return Change{}
	}
	cluster := s.withPurge(request.Purge)
	if !cluster.Phase.Exists() {
		if request.Purge && len(cluster.Leftovers) > 0 {
			cluster.Destruction = &Destruction{From: cluster.Phase, Request: request.ID}
		}
		return Change{Cluster: &cluster}
	}
	destruction := Destruction{SkipHooks: request.SkipHooks, Request: request.ID}
	switch {
	case cluster.Restore != nil:
	case cluster.Phase != Destroying:
		destruction.From = cluster.Phase
	case cluster.Destruction != nil:
		destruction.From = cluster.Destruction.From
	}
	cluster.Phase = Destroying
	cluster.Restore = nil
	cluster.Destruction = &destruction
	return Change{Cluster: &cluster}
}

// AbandonDestroy puts the cluster back as it was. The hooks that precede a destruction all run
// before anything is taken off. From then on there is no way back, and the change is zero.
func (s *State) AbandonDestroy() Change {
	destruction := s.Cluster.Destruction
	if destruction == nil || destruction.From == "" {
		return Change{}
	}
	cluster := s.withPurge(false)
	cluster.Phase, cluster.Destruction = destruction.From, nil
	change := Change{Cluster: &cluster, Hosts: map[string]*Host{}}
	for name, record := range s.Hosts {
		record.PendingHooks = slices.DeleteFunc(slices.Clone(record.PendingHooks), func(event spec.Event) bool {
			return event == spec.PostDestroy || event == spec.PostRemove
		})
		record.Failures = maps.Clone(record.Failures)
		delete(record.Failures, WorkHooks)
		change.Hosts[name] = &record
	}
	return change
}

// withPurge records whether the data that the cluster leaves on its machines is to be deleted.
func (s *State) withPurge(purge bool) Cluster {
	cluster := s.Cluster
	if purge {
		for _, leftover := range s.LeftByDestroy() {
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

// LeftByDestroy lists the machines on which the cluster's etcd data outlasts its destruction.
func (s *State) LeftByDestroy() []Leftover {
	if s.Accepted == nil || s.Cluster.Phase == Returned {
		return nil
	}
	cluster, accepted := s.Cluster, s.Accepted.Spec
	cluster.Leftovers = slices.DeleteFunc(slices.Clone(cluster.Leftovers), func(l Leftover) bool {
		return l.ClusterID != cluster.ID
	})
	add := func(entry spec.Host) {
		cluster = cluster.WithLeftover(Leftover{ClusterID: cluster.ID, Host: entry, EtcdDir: accepted.DataDirs.Etcd})
	}
	// A rollback records none, and nor did a destroy in the formats before 3.
	if !cluster.Phase.Exists() && len(cluster.Leftovers) == 0 {
		for _, entry := range accepted.Hosts {
			if entry.Has(spec.RoleEtcd) {
				add(entry)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Hosts)) {
		if record := s.Hosts[name]; record.Roles[spec.RoleEtcd] != "" {
			add(record.Entry)
		}
	}
	for _, cleanup := range cluster.Cleanups {
		if cleanup.ClusterID == cluster.ID && cleanup.Host.Has(spec.RoleEtcd) {
			add(cleanup.Host)
		}
	}
	return cluster.Leftovers
}

// Destruction is how a destroy that is under way was asked for.
type Destruction struct {
	// From is the phase that a failed hook returns the cluster to. It is empty once there is no way back.
	From      Phase `json:"from,omitempty"`
	SkipHooks bool  `json:"skipHooks,omitempty"`
	// Request is the ID of the request for the destruction.
	Request string `json:"request,omitempty"`
}
