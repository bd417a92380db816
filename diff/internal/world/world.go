// Package world matches the commit's hosts with the state's records and the machines that answered, and answers
// questions about them. It emits no step.
package world

import (
	"maps"
	"slices"
	"time"

	"keelson.dev/keelson/diff/internal/guard"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/fence"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Input is all that a plan depends on. Compute changes none of it.
type Input struct {
	Target *bundle.Bundle
	// Secrets holds the variables that the cluster file reads.
	Secrets map[string]string
	State   *state.State
	// Keys are the cluster's, or fresh ones when there is no cluster.
	Keys *pki.Keys
	Seen facts.Observation
	Now  time.Time
	// Began is the start of the pass. Work that failed since then is not tried again.
	Began time.Time

	// History is how the target stands to the accepted commit.
	History guard.History
	// Branch is where the target was found.
	Branch Branch
	// Awaited is what the cluster that the target comes after lacks of having completed it, if anything.
	Awaited string
	// Request limits the plan to what a request of this kind asks for, and repairs.
	Request state.RequestKind
	// Approved lists the IDs of plans that a person has approved.
	Approved []string
	// Snapshots names the snapshots that were asked for.
	Snapshots []string
	// Retry ends every back-off.
	Retry bool
	// RepairOnly says that Target is the accepted commit, standing in for one that cannot be applied.
	RepairOnly  bool
	WorkersOnly bool
	// KeepFailed leaves hosts that failed to join as they are.
	KeepFailed bool
	// Preview is for a plan that will not run. It is of the followed commit even in a pause, and makes do with what
	// can be read of that.
	Preview bool
}

// EditableCopy is a state that changes can be applied to.
func EditableCopy(original *state.State) *state.State {
	copied := *original
	copied.Hosts = maps.Clone(original.Hosts)
	return &copied
}

// Window is the maintenance window that is open, or the next. Both times are zero where none applies.
type Window struct{ Opens, Closes time.Time }

// World is the cluster as it will be once the steps so far have run.
type World struct {
	// In is as it was observed, and is not changed.
	In Input
	// Spec is the commit's, except for its network during a PluginMove, which is nil otherwise.
	Spec       *spec.Cluster
	PluginMove *PluginMove
	Pure

	State *state.State
	Etcd  facts.Etcd
	// MayRegainQuorum is set when members start, and those out of reach decide whether that is enough.
	MayRegainQuorum bool
	// Nodes is nil while they are unknown.
	Nodes map[string]facts.Node
	// API is set once an API server will answer.
	API bool

	// Hosts are the wanted hosts, then those that leave. Plane are those with any role but worker.
	Hosts, Plane []*Host
	Layout       *component.Layout
	Window       Window
	// Stopped names a host whose failure stops every rollout.
	Stopped string

	// ToPurge lists the OSDs that are to be purged, by host.
	ToPurge map[string][]state.OSD
	// CephLeft holds the hosts whose daemons the steps so far take away.
	CephLeft map[string]bool
}

// Pure holds the functions of other packages that the simulation replaces: it breaks the checks to
// see that it notices, and remembers what is rendered from plan to plan.
type Pure struct {
	CanAdd                func(facts.Etcd, string) error
	CanRemove, CanRestart func(facts.Etcd, uint64) error
	CheckFence            func(*state.State, *spec.Cluster, fence.Machines) []state.Refusal
	RendererFor           func(*component.Layout, component.Machine) component.Renderer
}

// New has no hosts until Survey has run.
func New(in Input) *World {
	w := &World{
		In: in, Spec: in.Target.Spec, State: EditableCopy(in.State), Etcd: in.Seen.Etcd,
		Nodes: maps.Clone(in.Seen.Nodes), API: in.Seen.Nodes != nil,
		ToPurge: map[string][]state.OSD{}, CephLeft: map[string]bool{},
		Pure: Pure{quorum.CanAdd, quorum.CanRemove, quorum.CanRestart, fence.Check, (*component.Layout).For},
	}
	w.Etcd.Members = slices.Clone(w.Etcd.Members)
	w.findPluginMove()
	return w
}

// Branch is the branch that a pass follows. It has no name for a tag, a commit or a detached HEAD.
type Branch struct {
	Name string
	// Named is set when a person has asked for it, and it is not merely checked out.
	Named bool
}
