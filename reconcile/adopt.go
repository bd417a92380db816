package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/git"
	"keelson.dev/keelson/internal/inherited/vet"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

// ErrDeclined marks a request that does not fit the cluster as it stands.
var ErrDeclined = errors.New("nothing was changed")

// guardUnadoptable refuses a cluster that cannot be taken over safely.
const guardUnadoptable = "unadoptable"

// Adoption is a request that begins or steers an adoption, with its plan. Nothing changes before Run.
type Adoption struct {
	Plan *diff.Plan
	// State is how the request leaves the state, before any step. It is nil where the cluster is unadoptable.
	State *state.State

	r       *Reconciler
	fleet   *executor.Executor
	request state.Request
	in      diff.Input
	// first puts the cluster into a state that has none.
	first *state.Change
	// endsUndo is set for a finish that has not begun. What would stop it must be found before that.
	endsUndo bool
}

// PlanAdoption looks at the hosts, and takes no lock. oldKeys is for an installer that keeps them off the hosts.
func (r *Reconciler) PlanAdoption(
	ctx context.Context, request state.Request, oldKeys *pki.Found,
) (_ *Adoption, err error) {
	now := time.Now().UTC()
	a := &Adoption{r: r, request: request, in: diff.Input{
		Now: now, Began: now, Retry: true, Preview: true, Approved: r.options.Approve,
	}}
	if a.in.State, err = r.readState(); err != nil {
		return nil, err
	}
	var findings vet.Findings
	if request.Kind == state.RequestAdopt && !a.in.State.Cluster.Phase.Exists() {
		findings, err = a.inherit(ctx, oldKeys)
	} else {
		findings, err = a.steer(ctx, oldKeys)
	}
	if err != nil {
		return nil, err
	}
	a.Plan = &diff.Plan{Commit: a.in.Target.Commit}
	for _, finding := range findings.Refusals() {
		a.refuse(finding.String())
	}
	if len(a.Plan.Refusals) == 0 {
		err = a.preview(ctx)
	}
	for _, finding := range findings.Warnings() {
		a.Plan.Warn(diff.NoticePass, "", finding.String())
	}
	return a, err
}

func (a *Adoption) refuse(message string) {
	a.Plan.Refusals = append(a.Plan.Refusals, state.Refusal{Guard: guardUnadoptable, Message: message})
}

// inherit reads the old installer's cluster, and makes the first state of it.
func (a *Adoption) inherit(ctx context.Context, oldKeys *pki.Found) (vet.Findings, error) {
	current := a.in.State
	if holder, _ := a.r.store.Holder(); holder != nil && holder.Loop {
		return nil, fmt.Errorf("%w; an adoption cannot begin beside a loop, so stop that, and start it again "+
			"afterwards", &state.LockedError{Holder: *holder})
	}
	if status, err := ReadStatus(a.r.store); err == nil && status.Paused != nil {
		return nil, fmt.Errorf("%w: %w", ErrDeclined, errPaused)
	}
	if err := a.readCommit(ctx); err != nil {
		return nil, err
	}
	fleet, err := a.r.executor()
	if err != nil {
		return nil, err
	}
	seen, err := fleet.Inspect(ctx, executor.InspectQuery{Hosts: a.in.Target.Spec.Hosts, Keys: oldKeys})
	if err != nil {
		return nil, err
	}
	findings := vet.Check(seen, vetFile(a.in.Target, a.in.Secrets), a.in.Now)
	if len(findings.Refusals()) > 0 {
		return findings, nil
	}
	if a.in.Keys, err = seen.Keys(randomID(), a.in.Now); err != nil {
		return nil, err
	}
	head, _ := a.r.source.LastHead()
	change, err := diff.Inherit(current, diff.Inheritance{
		Target: a.in.Target, Branch: head.Branch, Keys: a.in.Keys, Seen: seen, Only: a.request.Hosts, Now: a.in.Now,
	})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDeclined, err)
	}
	a.first, a.request.ClusterID = &change, a.in.Keys.ClusterID
	current.Apply(change)
	a.fleet, err = a.r.observe(ctx, &a.in)
	return findings, err
}

// steer foresees a request in an adoption that has begun.
func (a *Adoption) steer(ctx context.Context, oldKeys *pki.Found) (_ vet.Findings, err error) {
	current := a.in.State
	a.request.ClusterID = current.Cluster.ID
	if current.Cluster.Phase.Exists() {
		if a.in.Keys, err = a.r.keys(current); err != nil {
			return nil, err
		}
	}
	if _, err := a.r.foresee(&a.in); err != nil {
		return nil, err
	}
	if err := decline(a.request, current); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDeclined, err)
	}
	a.endsUndo = a.request.Kind == state.RequestAdoptFinish && !current.Cluster.Adoption.Is(state.Finishing)
	current.Apply(a.request.Effect(current))
	if a.request.Kind == state.RequestAdoptUndo {
		err = a.readAccepted()
	} else if err = a.readCommit(ctx); err == nil {
		a.in.History, err = a.r.history(ctx, a.in.Target, current)
	}
	if err != nil {
		return nil, err
	}
	if a.fleet, err = a.r.observe(ctx, &a.in); err != nil {
		return nil, err
	}
	return a.vetDue(ctx, oldKeys)
}

// vetDue reads again the hosts that are asked for, which may have changed since the adoption began.
func (a *Adoption) vetDue(ctx context.Context, oldKeys *pki.Found) (vet.Findings, error) {
	due := slices.DeleteFunc(slices.Clone(a.in.Target.Spec.Hosts), func(entry spec.Host) bool {
		takeover := a.in.State.Hosts[entry.Name].Takeover
		return takeover.Stage != state.Inherited || !takeover.Asked
	})
	if len(due) == 0 {
		return nil, nil
	}
	query := executor.InspectQuery{Hosts: due, Keys: oldKeys, APIObserved: a.in.Seen.Nodes != nil}
	seen, err := a.fleet.Inspect(ctx, query)
	if err != nil {
		return nil, err
	}
	return vet.CheckRemaining(seen, vetFile(a.in.Target, a.in.Secrets), a.in.Keys, a.in.Now), nil
}

func (a *Adoption) readAccepted() (err error) {
	if a.in.Target, err = a.r.accepted(a.in.State); err == nil {
		a.in.Secrets, err = secretsOf(a.in.Target.Spec)
	}
	return err
}

func (a *Adoption) readCommit(ctx context.Context) (err error) {
	a.in.Target, _, err = a.r.head(ctx)
	if errors.Is(err, git.ErrUnknownRevision) || errors.Is(err, git.ErrNoRepository) {
		return fmt.Errorf("an adoption reads %s from a commit: %w", a.r.options.Path, err)
	}
	if err != nil {
		return err
	}
	a.in.Target = a.r.filled(a.in.Target, a.in.State)
	a.in.Secrets, err = secretsOf(a.in.Target.Spec)
	return errors.Join(a.r.allowsHooks(a.in.Target.Spec), err, checkUnlocked(a.in.Target))
}

func (a *Adoption) preview(ctx context.Context) error {
	in := a.in
	situation, commit := diff.Situation{Input: in}, diff.Commit{Bundle: in.Target, Secrets: in.Secrets}
	if a.request.Kind == state.RequestAdoptUndo {
		situation.Accepted = commit
	} else {
		situation.Followed = commit
	}
	decision, err := decideAsking(ctx, a.fleet, situation)
	if err != nil {
		return err
	}
	a.Plan, a.State = decision.Proposed, in.State
	before := baseline{commit: in.Target}
	if a.first == nil {
		if before.commit, err = a.r.accepted(in.State); err != nil {
			return err
		}
	}
	before.explain(a.Plan, in)
	a.Plan.Warn(diff.NoticePass, "", expiryWarnings(in.State, in.Seen, in.Keys, in.Now, false)...)
	if !a.endsUndo {
		return nil
	}
	obstacles, err := a.fleet.FinishObstacles(ctx, in.Target.Spec)
	for _, obstacle := range obstacles {
		a.refuse(obstacle)
	}
	return err
}

// Run does what the plan has shown, and follows it to its end.
func (a *Adoption) Run(ctx context.Context) (state.Pass, error) {
	if a.first != nil {
		if err := a.begin(); err != nil {
			return state.Pass{}, err
		}
	}
	return a.r.Ask(ctx, a.request)
}

// begin puts the keys and the commit on disk before the state that needs them. No host knows of Keelson yet.
func (a *Adoption) begin() error {
	writer, err := a.r.store.Lock(statestore.LockOptions{})
	if err != nil {
		return err
	}
	defer writer.Close()
	if _, err := writer.Load(); err != nil && !errors.Is(err, state.ErrNoState) {
		return err
	}
	before := writer.Snapshot()
	if before.Cluster.Phase.Exists() {
		return fmt.Errorf("%w: the state has been given a cluster meanwhile; run the command again", ErrDeclined)
	}
	if err := putIntent(writer, "adopt", *a.first, a.in.Keys, a.in.Target); err != nil {
		return err
	}
	return dropCommitsOf(writer, before)
}
