// Package diff is the planner: a pure function from a commit, the state and an
// observation to the steps that make them agree. It does no I/O and reads no clock.
//
// A plan assumes that its steps succeed. When one fails, those that need it are
// skipped, and the caller observes and plans again.
package diff

import (
	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/guard"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/scope"
	"keelson.dev/keelson/diff/internal/verdict"
	"keelson.dev/keelson/diff/internal/work/addons"
	"keelson.dev/keelson/diff/internal/work/adoption"
	"keelson.dev/keelson/diff/internal/work/configure"
	"keelson.dev/keelson/diff/internal/work/etcdcare"
	"keelson.dev/keelson/diff/internal/work/intent"
	"keelson.dev/keelson/diff/internal/work/kubenode"
	"keelson.dev/keelson/diff/internal/work/membership"
	"keelson.dev/keelson/diff/internal/work/podnet"
	"keelson.dev/keelson/diff/internal/work/prove"
	"keelson.dev/keelson/diff/internal/work/recovery"
	"keelson.dev/keelson/diff/internal/work/rollout"
	"keelson.dev/keelson/diff/internal/work/storage"
	"keelson.dev/keelson/diff/internal/work/virtualip"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

type (
	// Input is all that a plan is made from.
	Input = world.Input
	// History is how one commit stands to another.
	History = guard.History
	// Branch is the branch that a pass follows.
	Branch = world.Branch
	// Plan is what to do, or why not.
	Plan = graph.Plan
	// Notice is a warning in a plan.
	Notice = graph.Notice
	// Hold is work that waits.
	Hold = graph.Hold
	// HoldKind is what keeps work waiting.
	HoldKind = obstacle.Kind
)

// The ways in which a target can stand to the accepted commit.
const (
	Descendant = guard.Descendant
	Ancestor   = guard.Ancestor
	Unrelated  = guard.Unrelated
)

// The codes of notices that callers tell apart, or add.
const (
	NoticePreflight = graph.NoticePreflight
	NoticeUndo      = graph.NoticeUndo
	NoticePass      = graph.NoticePass
)

// The kinds of hold.
const (
	Waiting   = obstacle.Waiting
	Failed    = obstacle.Failed
	Suspended = obstacle.Suspended
	Deferred  = obstacle.Deferred
	LeftOut   = obstacle.LeftOut
)

// Compute makes the plan.
func Compute(in Input) *Plan { return compute(graph.New(in)) }

func compute(b *graph.Builder) *Plan {
	b.Plan.Refusals = b.CheckFence(b.In.State, b.Spec, b.In.Seen.Hosts)
	if len(b.Plan.Refusals) > 0 {
		b.Plan.Fenced, b.Plan.ID = true, verdict.PlanID(b, nil)
		return b.Plan
	}
	intent.AdoptDigest(b)
	world.Survey(b.World)
	scope.FindWindow(b.World)
	intent.Make(b)
	storage.Survey(b)
	switch cluster := b.State.Cluster; {
	case b.Plan.Problem != "":
	case cluster.Phase == state.Destroying || cluster.Phase == state.RollingBack:
		membership.TearDown(b)
	case cluster.Restore != nil:
		recovery.Restore(b)
	case cluster.Phase == state.Creating:
		create(b)
	case cluster.Phase == state.Running:
		change(b)
	default:
		membership.FinishCleanups(b)
		membership.PurgeLeftovers(b)
	}
	b.KeepToWindow()
	verdict.ApplyGuards(b)
	verdict.Conclude(b)
	return b.Plan
}

// change is the order of a change to a running cluster.
func change(b *graph.Builder) {
	virtualip.Announce(b)
	if adoption.Resume(b) {
		// What else is due is known only when these hosts work again.
		configure.Revive(b)
		b.Plan.Unplanned = append(b.Plan.Unplanned, "Once these hosts work again, the pass plans the rest.")
		return
	}
	addons.LiftInterceptors(b)
	recovery.RetireFormerMembers(b)
	membership.RemoveDeadMembers(b)
	configure.Revive(b)
	membership.RemoveDeadMembers(b) // in case quorum has only now come back
	membership.FinishCleanups(b)
	virtualip.Advance(b)
	rollout.ResumeRollout(b)
	membership.RollBackJoins(b)
	podnet.Move(b)
	etcdcare.TakeSnapshots(b)
	adoption.Prepare(b)
	rollout.UpgradeControlPlane(b)

	membership.Join(b, membership.Newcomers(b)) // load balancers, etcd, control plane, workers
	configure.All(b)                            // everything points at the hosts that stay
	virtualip.Advance(b)
	membership.ReplaceMachines(b)
	prove.Replacements(b)
	membership.Remove(b) // workers, control plane, etcd, load balancers

	if b.State.Cluster.Adoption.Is(state.Undoing) {
		adoption.Undo(b)
		configure.RenewHeld(b)
		return
	}
	adoption.Advance(b)
	adoption.Finish(b)
	rollout.Disrupt(b)
	virtualip.Finish(b)
	configure.DropFormerAddress(b)
	kubenode.PruneNodes(b)
	kubenode.LabelNodes(b)
	rollout.AddonsAndPlugin(b)
	rollout.FinishHosts(b)
	storage.Finish(b)
	recovery.RefreshPods(b)
	prove.Pods(b)
	configure.RenewHeld(b)
	configure.RotateKeys(b)
	etcdcare.DefragmentIfIdle(b)
	etcdcare.HoldUnknownQuorum(b)
	membership.PurgeLeftovers(b)
	rollout.EndPluginMove(b)
}

// create is a change in which every host joins.
func create(b *graph.Builder) {
	membership.FinishCleanups(b)
	configure.ReviveInitialMembers(b)
	membership.Join(b, membership.Newcomers(b))
	if b.State.Cluster.Phase == state.Running {
		addons.Apply(b)
		if b.HasHooks(spec.Roles(), spec.PostCreate) {
			b.Await(b.AddonsReady)
		}
		rollout.FinishHosts(b)
		prove.Pods(b)
	}
}
