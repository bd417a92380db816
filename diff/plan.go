// Package diff is the planner: a pure function from a commit, the state and an
// observation to the steps that make them agree. It does no I/O and reads no clock.
//
// A plan assumes that its steps succeed. When one fails, those that need it are
// skipped, and the caller observes and plans again.
package diff

import (
	"time"

	"keelson.dev/keelson/diff/internal/guard"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/step"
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
	History History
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
}

// History is how one commit stands to another.
type History = guard.History

// The ways in which a target can stand to the accepted commit.
const (
	Descendant = guard.Descendant
	Ancestor   = guard.Ancestor
	Unrelated  = guard.Unrelated
)

// Plan is what to do, or why not.
type Plan struct {
	ID     string
	Commit string
	// Steps stand in an order in which they could run.
	Steps []*step.Step
	// Refusals forbid the whole plan.
	Refusals []state.Refusal
	// Fenced is set when the refusals forbid repairs too, and any write to a host.
	Fenced bool
	// Problem says why the cluster can be neither created nor restored.
	Problem string
	// Held is work that is due and is not in the plan.
	Held     []Hold
	Warnings []string
	// WakeAt is when work that is deferred can be done, if any is.
	WakeAt time.Time
	// Requests are those that a pass would act on. The planner leaves them to its caller.
	Requests []state.Request
	// Intent must be on disk before the first step.
	Intent state.Change
	// Hosts says how each host stands before the plan.
	Hosts []state.HostResult
}

// Hold is work that waits.
type Hold struct {
	Host   string   `json:"host,omitempty"`
	Work   string   `json:"work"`
	Reason string   `json:"reason"`
	Kind   HoldKind `json:"kind"`
}

// HoldKind is what keeps work waiting.
type HoldKind string

// The kinds of hold.
const (
	// Waiting work depends on something that is down or unfinished.
	Waiting HoldKind = "waiting"
	// Failed work is backing off.
	Failed HoldKind = "failed"
	// Suspended work is on a host that a person holds, or on a masked unit.
	Suspended HoldKind = "suspended"
	// Deferred work waits for a maintenance window.
	Deferred HoldKind = "deferred"
	// LeftOut work is outside the scope of the pass.
	LeftOut HoldKind = "left-out"
)

// Compute makes the plan.
func Compute(in Input) *Plan { return newPlanner(in).compute() }

func (p *planner) compute() *Plan {
	if p.plan.Refusals = p.checkFence(p.in.State, p.spec, p.in.Seen.Hosts); len(p.plan.Refusals) > 0 {
		p.plan.Fenced, p.plan.ID = true, p.planID(nil)
		return p.plan
	}
	p.adoptDigest()
	p.survey()
	p.findWindow()
	p.intend()
	p.surveyStorage()
	switch cluster := p.state.Cluster; {
	case p.plan.Problem != "":
	case cluster.Phase == state.Destroying || cluster.Phase == state.RollingBack:
		p.tearDown()
	case cluster.Restore != nil:
		p.restore()
	case cluster.Phase == state.Creating:
		p.create()
	case cluster.Phase == state.Running:
		p.change()
	default:
		p.payDebts()
		p.purgeLeftovers()
	}
	p.keepToWindow()
	p.guard()
	p.conclude()
	return p.plan
}

// change is the order of a change to a running cluster.
func (p *planner) change() {
	p.retireFormerMembers()
	p.removeDeadMembers()
	p.revive()
	p.removeDeadMembers() // in case quorum has only now come back
	p.payDebts()
	p.resumeRollout()
	p.rollBackJoins()
	p.takeSnapshots()
	p.upgradeControlPlane()

	p.join(p.newcomers()) // load balancers, etcd, control plane, workers
	p.configure()         // everything points at the hosts that stay
	p.replaceMachines()
	p.remove() // workers, control plane, etcd, load balancers

	p.disrupt()
	p.pruneNodes()
	p.labelNodes()
	p.applyAddons()
	p.finishHosts()
	p.finishStorage()
	p.refreshPods()
	p.renewHeld()
	p.rotateKeys()
	p.defragmentEtcd()
	p.holdUnknownQuorum()
	p.purgeLeftovers()
}

// create is a change in which every host joins.
func (p *planner) create() {
	p.payDebts()
	p.reviveFounders()
	p.join(p.newcomers())
	if p.state.Cluster.Phase == state.Running {
		p.finishHosts()
	}
}
