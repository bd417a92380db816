package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/reconcile/internal/page"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// maxRuns is how often one step may run in a pass before it is clear that its work does not stick.
const maxRuns = 4

// pass is one pass while it runs.
type pass struct {
	*Reconciler
	writer *state.Writer
	hands  *executor.Executor
	// stop is closed when no more steps may start.
	stop <-chan struct{}
	// stopOnPause starts to watch for a pause that arrives during the pass.
	stopOnPause func()
	// These are the loop's hints, if there is a loop. hinted is set when the pass has taken one, so that another pass is due.
	inbox, commits, calls <-chan struct{}
	hinted                atomic.Bool
	// bucket outlives a pass of the loop. So do notifier and board, which may be nil.
	bucket   *openBucket
	notifier *notifier
	board    *page.Board
	// patient is set when a person or a CI job waits for the result.
	patient bool
	record  state.Pass
	clock   stopwatch
	// before is the pass before this one, if there was any.
	before *state.Pass

	// fetched is the hash that the followed ref names, and forcePush the warning if it came there by one.
	fetched, forcePush string

	// target is the followed commit. Where it is nil, trouble may say why.
	target  *bundle.Bundle
	trouble error
	asked   requested
	keys    *pki.Keys

	// seen and last are the latest observation and the plan that was made of it.
	seen facts.Observation
	last *diff.Plan
	// proposed is the latest plan that was put before the gate. It is not last when repairs ran in its place.
	proposed *diff.Plan
	// admitted is set while the hosts, as last seen, take this copy of the state for the current one.
	admitted bool
	// runs counts how often each step has run, and gone lists the hosts that were cleaned.
	runs     map[string]int
	gone     []spec.Host
	settleBy time.Time
	// preflight has the warnings about new machines, which no plan repeats once they are claimed.
	preflight map[string][]string
}

// run is the whole of a pass. Each plan assumes that its steps succeed, so the
// pass looks and plans again until nothing is left; the last look is what the result rests on.
func (p *pass) run(ctx context.Context) error {
	p.enter(state.StageLoad)
	if _, err := p.writer.Load(); err != nil && !errors.Is(err, state.ErrNoState) {
		return err
	}
	if err := p.checkSecrets(p.writer.Snapshot()); err != nil {
		return err
	}
	if err := p.takeRequests(ctx); err != nil {
		return err
	}
	if p.asked.own && slices.Contains(p.record.Dropped, p.asked.sole.ID) {
		return errors.New("the request was cancelled")
	}
	if p.asked.retry {
		p.hands.RetryLogins()
	}
	p.stopOnPause()
	p.enter(state.StageFetch)
	p.fetch(ctx)
	p.show(p.showHead)
	for again := true; again && !p.stopped(); {
		p.enter(state.StageObserve)
		current, goal, err := p.goal()
		if goal == nil || err != nil {
			return err
		}
		if p.seen, err = p.hands.ObserveAtRest(ctx, goal.Spec, current, p.keys); err != nil {
			return err
		}
		p.enter(state.StagePlan)
		plan, goal, err := p.gate(ctx, current, goal)
		if plan == nil || err != nil {
			return err
		}
		if again, err = p.execute(ctx, plan, goal); err != nil {
			return err
		}
		again = again || p.settling(ctx)
	}
	p.clock.end()
	if err := p.endStuckDestroy(); err != nil {
		return err
	}
	if p.admitted {
		p.copySnapshots(ctx)
	}
	return nil
}

func (p *pass) stopped() bool {
	select {
	case <-p.stop:
		return true
	default:
		return false
	}
}

// goal reads the state and its keys afresh, and picks the commit to work towards, if there is any.
func (p *pass) goal() (current *state.State, goal *bundle.Bundle, err error) {
	current = p.writer.Snapshot()
	// The keys of a cluster that is about to be created stay the same through the pass.
	if p.keys == nil || current.Cluster.Phase.Exists() || p.keys.ClusterID == current.Cluster.ID {
		if p.keys, err = p.Reconciler.keys(current); err != nil {
			return nil, nil, err
		}
	}
	if p.target != nil && current.Cluster.Phase != state.Destroying && current.Cluster.Paused == nil {
		return current, p.target, nil
	}
	goal, err = p.accepted(current)
	return current, goal, err
}

// execute records the plan's intent and runs its steps. It reports whether there may be more to do.
func (p *pass) execute(ctx context.Context, plan *diff.Plan, goal *bundle.Bundle) (bool, error) {
	if plan.Problem != "" {
		return false, errors.New(plan.Problem)
	}
	before := p.writer.Snapshot()
	// What has arrived since the inbox was read may be the end of this very work.
	if p.stopped() {
		return false, nil
	}
	if err := p.accept(before, plan.Intent, goal); err != nil {
		return false, err
	}
	if len(plan.Steps) == 0 {
		return plan.Intent.Cluster != nil && plan.Intent.Cluster.Phase != before.Cluster.Phase, nil
	}
	if err := p.countRuns(plan.Steps); err != nil {
		return false, err
	}
	snapshots, err := p.snapshots(goal.Spec)
	if err != nil {
		return false, err
	}
	p.showPlan(plan)
	p.options.Observer.Plan(plan)
	p.enter(state.StageExecute)
	witnesses, err := p.openEpoch(ctx)
	if err != nil {
		return false, err
	}
	accepted := p.writer.Snapshot()
	results, err := p.hands.Run(ctx, executor.Job{
		Epoch: p.writer.Snapshot().Fence.Epoch, Witnesses: witnesses,
		Steps: plan.Steps, Commit: goal.Commit, Keys: p.keys, Journal: p.writer, Snapshots: snapshots, Stop: p.stop, Progress: p.progress,
	})
	p.clock.ran(plan.Steps, results)
	p.noteSteps(plan, results)
	p.notePreflight(plan)
	p.record.Created = p.record.Created || before.Cluster.Phase != state.Running && p.writer.Snapshot().Cluster.Phase == state.Running
	p.settleBy = time.Time{}
	return true, errors.Join(err, p.dropCommitsOf(accepted))
}

// accept puts keys and intent on disk, before any host is touched.
func (p *pass) accept(before *state.State, intent state.Change, goal *bundle.Bundle) error {
	p.asked.retry = false
	if intent.IsZero() {
		return nil
	}
	p.enter(state.StageRecord)
	if intent.Cluster != nil && intent.Cluster.Phase.Exists() && !before.Cluster.Phase.Exists() {
		// A restore arrives as Running. There the identity may only be meant to open the snapshot.
		if intent.Cluster.Phase == state.Creating {
			if err := p.writer.EncryptByDefault(); err != nil {
				return err
			}
		}
		if err := p.writer.PutSecret(pki.SecretName(p.keys.ClusterID), p.keys.Encode()); err != nil {
			return err
		}
	}
	if intent.Accepted != nil {
		if err := putBundle(p.writer, goal); err != nil {
			return err
		}
	}
	if err := p.writer.Update("plan "+p.last.ID, func(*state.State) state.Change { return intent }); err != nil {
		return err
	}
	if intent.Cluster != nil && intent.Cluster.Restore != nil {
		// From here the state carries the restore, and the request must not start it again.
		p.asked.restore = nil
		if err := p.withdraw(state.RequestRestore, state.RequestRecoverEtcd); err != nil {
			return err
		}
	}
	return p.dropCommitsOf(before)
}

// dropCommitsOf deletes the stored commits that an earlier state needed, and the present one does not.
func (p *pass) dropCommitsOf(earlier *state.State) error {
	needed := p.writer.Snapshot().StoredDigests()
	for _, digest := range earlier.StoredDigests() {
		if slices.Contains(needed, digest) {
			continue
		}
		if err := p.writer.DeleteSecret(bundle.SecretName(digest)); err != nil {
			return err
		}
	}
	return nil
}

func putBundle(writer *state.Writer, content *bundle.Bundle) error {
	data, err := content.Encode()
	if err != nil {
		return err
	}
	return writer.PutSecret(bundle.SecretName(content.Digest), data)
}

func (p *pass) countRuns(steps []*step.Step) error {
	for _, s := range steps {
		if p.runs[runKey(string(s.Action()), s.Host, s.Reason)] >= maxRuns {
			return fmt.Errorf("%s has run %d times and is still due (%s); something on the host or in the cluster undoes it, so find that, or set hold: true on the host", s, maxRuns, s.Reason)
		}
	}
	return nil
}

func runKey(action, host, reason string) string { return action + "\n" + host + "\n" + reason }
