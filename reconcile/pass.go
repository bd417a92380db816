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
	"keelson.dev/keelson/reconcile/internal/live"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

// maxRuns is how often one step may run in a pass before it is clear that its work does not stick.
const maxRuns = 4

// pass is one pass while it runs.
type pass struct {
	*Reconciler
	writer *statestore.Writer
	fleet  *executor.Executor
	// stop is closed when no more steps may start.
	stop <-chan struct{}
	// stopOnPause starts to watch for a pause that arrives during the pass.
	stopOnPause func()
	// hints are the loop's. hinted is set when the pass has taken one, so that another pass is due.
	hints  Hints
	hinted atomic.Bool
	// bucket outlives a pass of the loop.
	bucket  *openBucket
	monitor Monitor
	live    live.Tracker
	// interactive is set when a person or a CI job waits for the result.
	interactive bool
	record      state.Pass
	clock       stopwatch
	// before is the pass before this one, if there was any.
	before *state.Pass

	// fetched is the hash that the followed ref names, and forcePush the warning if it came there by one.
	fetched, forcePush string
	branch             diff.Branch

	// target is the followed commit. Where it is nil, trouble may say why.
	target  *bundle.Bundle
	trouble error
	// awaited is what the cluster that comes before this one has yet to do with the target.
	awaited string
	asked   requested
	keys    *pki.Keys

	// seen is the latest observation, and decision what was made of it.
	seen     facts.Observation
	decision diff.Decision
	// runs counts how often each step has run, and gone lists the hosts that were cleaned.
	runs     map[string]int
	gone     []spec.Host
	settleBy time.Time
	// preflight has the warnings about new machines, which no plan repeats once they are claimed.
	preflight []diff.Notice
	// changed is set once it has accepted a commit that changes something, which may take no step.
	changed bool
	// stoppedAdoption says why hosts that were asked for are not taken over.
	stoppedAdoption error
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
		p.fleet.RetryLogins()
	}
	p.stopOnPause()
	p.enter(state.StageFetch)
	p.fetch(ctx)
	p.showHead()
	for again := true; again && !p.stopped(); {
		p.enter(state.StageObserve)
		situation, err := p.situation(ctx)
		if err != nil {
			return err
		}
		goal, _ := situation.Goal()
		if goal.Bundle == nil {
			return goal.Unusable
		}
		// Or the last facts of every host would stay in memory beside the new ones.
		p.seen = facts.Observation{}
		if p.seen, err = p.fleet.ObserveAtRest(ctx, goal.Spec, situation.State, p.keys); err != nil {
			return err
		}
		p.showHealth(goal.Spec)
		p.enter(state.StagePlan)
		if err := p.decide(ctx, situation); err != nil || p.decision.Run == nil {
			return err
		}
		if again, err = p.execute(ctx, p.decision.Run, p.decision.Goal); err != nil {
			return err
		}
		if p.gaveBack(p.writer.Snapshot().Cluster) {
			return nil
		}
		again = again || p.settling(ctx)
	}
	p.clock.end()
	if err := p.endStuckDestroy(); err != nil {
		return err
	}
	if p.admitted() {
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
	p.showAccepted(goal.Spec)
	if len(plan.Steps) == 0 {
		return plan.Intent.Cluster != nil && plan.Intent.Cluster.Phase != before.Cluster.Phase, nil
	}
	if err := p.countRuns(plan.Steps); err != nil {
		return false, err
	}
	if fit, err := p.checkSwaps(ctx, plan, goal); !fit {
		return true, err
	}
	snapshots, err := p.snapshots(goal.Spec)
	if err != nil {
		return false, err
	}
	p.showPlan(plan)
	p.enter(state.StageExecute)
	witnesses, err := p.openEpoch(ctx)
	if err != nil {
		return false, err
	}
	accepted := p.writer.Snapshot()
	watch, endWatch := p.watchHead(ctx)
	endHealth := p.watchHealth(ctx, goal.Spec)
	results, err := p.fleet.Run(ctx, executor.Job{
		Epoch: p.writer.Snapshot().Fence.Epoch, Witnesses: witnesses,
		Steps: plan.Steps, Commit: goal.Commit, Keys: p.keys, Journal: p.writer, Snapshots: snapshots, Stop: p.stop,
		Decrypted: goal.Decrypted, Yield: watch.moved, BeforeBatch: watch.beforeBatch, Progress: p.progress,
	})
	endHealth()
	moved := endWatch()
	p.clock.ran(plan.Steps, results)
	p.noteSteps(plan, results)
	p.notePreflight(plan)
	p.record.Created = p.record.Created ||
		before.Cluster.Phase != state.Running && p.writer.Snapshot().Cluster.Phase == state.Running
	p.settleBy = time.Time{}
	if moved {
		p.fetch(ctx)
		p.showHead()
	}
	return true, errors.Join(err, dropCommitsOf(p.writer, accepted))
}

// accept puts keys and intent on disk, before any host is touched.
func (p *pass) accept(before *state.State, intent state.Change, goal *bundle.Bundle) error {
	p.asked.retry = false
	if intent.IsZero() {
		return nil
	}
	p.enter(state.StageRecord)
	p.changed = p.changed || intent.Accepted != nil && p.changesSomething(goal, before)
	if err := putIntent(p.writer, "plan "+p.decision.Last.ID, intent, p.keys, goal); err != nil {
		return err
	}
	if intent.Cluster != nil && intent.Cluster.Restore != nil {
		// From here the state carries the restore, and the request must not start it again.
		p.asked.restore = nil
		if err := p.withdraw(state.RequestRestore, state.RequestRecoverEtcd); err != nil {
			return err
		}
	}
	return dropCommitsOf(p.writer, before)
}

// putIntent stores the keys and the commit that a change needs, and then the change.
func putIntent(
	writer *statestore.Writer, cause string, intent state.Change, keys *pki.Keys, goal *bundle.Bundle,
) error {
	if intent.Cluster != nil && intent.Cluster.Phase.Exists() && !writer.Snapshot().Cluster.Phase.Exists() {
		// In a restore, the identity may only be meant to open the snapshot.
		if intent.Cluster.Restore == nil {
			if err := writer.EncryptByDefault(); err != nil {
				return err
			}
		}
		if err := writer.PutSecret(pki.SecretName(keys.ClusterID), keys.Encode()); err != nil {
			return err
		}
	}
	if intent.Accepted != nil {
		if err := putBundle(writer, goal); err != nil {
			return err
		}
	}
	return writer.Update(cause, func(*state.State) state.Change { return intent })
}

// dropCommitsOf deletes the stored commits that an earlier state needed, and the present one does not.
func dropCommitsOf(writer *statestore.Writer, earlier *state.State) error {
	needed := writer.Snapshot().StoredDigests()
	for _, digest := range earlier.StoredDigests() {
		if slices.Contains(needed, digest) {
			continue
		}
		if err := writer.DeleteSecret(bundle.SecretName(digest)); err != nil {
			return err
		}
	}
	return nil
}

func putBundle(writer *statestore.Writer, content *bundle.Bundle) error {
	data, err := content.Encode()
	if err != nil {
		return err
	}
	return writer.PutSecret(bundle.SecretName(content.Digest), data)
}

func (p *pass) countRuns(steps []*step.Step) error {
	for _, s := range steps {
		if p.runs[s.Key()] >= maxRuns {
			return fmt.Errorf("%s has run %d times and is still due (%s); something on the host or in the cluster "+
				"undoes it, so find that, or set hold: true on the host", s, maxRuns, s.Reason)
		}
	}
	return nil
}
