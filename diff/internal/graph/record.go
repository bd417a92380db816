package graph

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/state"
)

// Rewind puts the state back to how it stands before the first step, so that the intent can be added to.
func (b *Builder) Rewind() {
	b.State = world.EditableCopy(b.In.State)
	b.State.Apply(b.Plan.Intent)
}

// EndBackOffs lets all failed work be tried again at once.
func (b *Builder) EndBackOffs() {
	b.EditFailures(func(_ WorkItem, failure *state.Failure) bool {
		failure.RetryAt = time.Time{}
		return true
	})
}

// Record adds to the plan's intent. Steps that follow build on it.
func (b *Builder) Record(change state.Change) {
	b.State.Apply(change)
	intent := &b.Plan.Intent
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

// RecordCluster writes the cluster's record only if it has changed.
func (b *Builder) RecordCluster(cluster state.Cluster) {
	if len(cluster.Cleanups) == 0 {
		cluster.Cleanups = nil
	}
	if !reflect.DeepEqual(cluster, b.State.Cluster) {
		b.Record(state.Change{Cluster: &cluster})
	}
}

// EditFailures visits each recorded failure, and drops those for which edit says no.
func (b *Builder) EditFailures(edit func(WorkItem, *state.Failure) (keep bool)) {
	edited := func(owner string, failures state.Failures) state.Failures {
		var kept state.Failures
		for work, failure := range failures {
			if edit(WorkItem{owner, work}, &failure) {
				if kept == nil {
					kept = state.Failures{}
				}
				kept[work] = failure
			}
		}
		return kept
	}
	cluster := b.State.Cluster
	cluster.Failures, cluster.Cleanups = edited("", cluster.Failures), slices.Clone(cluster.Cleanups)
	for i, cleanup := range cluster.Cleanups {
		cluster.Cleanups[i].Failures = edited(cleanup.Host.Name, cleanup.Failures)
	}
	b.RecordCluster(cluster)
	for name, record := range b.State.Hosts {
		if failures := edited(name, record.Failures); !maps.Equal(failures, record.Failures) {
			record.Failures = failures
			b.Record(state.Change{Hosts: map[string]*state.Host{name: new(record)}})
		}
	}
}
