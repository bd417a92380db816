// Package executor observes hosts, etcd and Kubernetes, and carries out a
// plan's steps on them. It needs no port but SSH. It must not decide what to
// do: where it finds that a step has become unsafe, the step fails.
package executor

import (
	"context"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/executor/internal/observe"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/state"
)

type (
	// Options say how hosts are reached, and what they are given.
	Options = observe.Options
	// Job is a plan's steps, with what they need.
	Job = run.Job
	// OvertakenError ends the work of a state whose hosts have heard from a newer copy.
	OvertakenError = observe.OvertakenError
	// LogQuery says which of a host's journal is wanted.
	LogQuery = machine.LogQuery
	// Search says where a recovery of the state looks.
	Search = observe.Search
	// Recovered is what it finds.
	Recovered = observe.Recovered
	// Survivor is an etcd host after the loss of quorum.
	Survivor = observe.Survivor
)

// ErrNoMember means that a recovery of the state has found no host of the cluster.
var ErrNoMember = observe.ErrNoMember

// Executor keeps its connections from one pass to the next. Observe and Run must not overlap.
type Executor struct{ *observe.Fleet }

// New contacts nothing.
func New(options Options) (*Executor, error) {
	fleet, err := observe.New(options)
	if err != nil {
		return nil, err
	}
	return &Executor{fleet}, nil
}

// Run runs the steps as a graph, on the machines of the last observation. The
// error is only for what ends the whole job; a step's failure is in its result.
func (e *Executor) Run(ctx context.Context, job Job) ([]state.StepResult, error) {
	return run.All(ctx, e.Fleet, job, withHooks)
}

// SnapshotOwner tells the cluster's own snapshots from those of others.
func SnapshotOwner(current *state.State, keys *pki.Keys) snapshot.Owner {
	return observe.SnapshotOwner(current, keys)
}
