package reconcile

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/state"
)

// PlanOptions say what to compare.
type PlanOptions struct {
	// File is a cluster file to take in place of the commit, and From one to take in place of the state.
	File, From string
	// Base is a revision whose cluster file to take in place of the state. It cannot be set with From.
	Base string
	// BasePath is the file's path in that revision, if it has moved since.
	BasePath string
	// Offline contacts no host, and assumes that the state is true. From and Base imply it.
	Offline bool
}

// Plan says what a pass would do. It changes nothing, and takes no lock.
func (r *Reconciler) Plan(ctx context.Context, options PlanOptions) (*diff.Plan, error) {
	if options.Base != "" && options.From != "" {
		return nil, errors.New("a plan starts from either a base or a file, not both")
	}
	now := time.Now().UTC()
	in := diff.Input{
		Now:         now,
		Began:       now,
		Retry:       true,
		Preview:     true,
		Approved:    r.options.Approve,
		WorkersOnly: r.options.WorkersOnly,
		KeepFailed:  r.options.KeepFailed,
	}
	var err error
	if in.Target, err = r.fileOrHead(ctx, options.File); err != nil {
		return nil, err
	}
	if options.Base != "" || options.From != "" {
		return r.planFrom(ctx, in, options)
	}
	from, err := r.fromState(ctx, &in, options.Offline)
	if err != nil {
		return nil, err
	}
	requests, err := r.foresee(&in)
	if err != nil {
		return nil, err
	}
	var fleet *executor.Executor
	if !options.Offline {
		// The observation has made it.
		fleet, _ = r.executor()
	}
	decision, err := decideAsking(ctx, fleet, diff.Situation{
		Input: in, Followed: diff.Commit{Bundle: in.Target, Secrets: in.Secrets},
	})
	if err != nil {
		return nil, err
	}
	plan := decision.Proposed
	plan.Requests = requests
	from.explain(plan, in)
	plan.Warn(diff.NoticePass, "", slices.Concat(
		lockedWarnings(in.Target), expiryWarnings(in.State, in.Seen, in.Keys, now, false))...)
	if pause := in.State.Cluster.Paused; pause != nil {
		plan.Warn(diff.NoticePass, "", "the cluster is paused, so no pass changes anything until `keelson resume`")
	}
	return plan, nil
}

func (r *Reconciler) fromState(ctx context.Context, in *diff.Input, offline bool) (from baseline, err error) {
	if in.State, err = r.CheckState(); errors.Is(err, state.ErrNoState) {
		in.State = emptyState()
	} else if err != nil {
		return from, err
	}
	if in.History, err = r.history(ctx, in.Target, in.State); err != nil {
		return from, err
	}
	in.Target = r.withAcceptedFiles(in.Target, in.State)
	from.offline = offline
	from.commit, err = r.accepted(in.State)
	// A plan that asks the hosts needs the stored copy only to show values.
	if errors.Is(err, state.ErrNoKey) || errors.Is(err, fs.ErrPermission) || err != nil && !offline {
		// Without it, the files that the spec names are taken not to have changed.
		from.settingsOnly = true
		from.commit, err = bundle.New(bundle.Bundle{Given: in.State.Accepted.Spec, Files: in.Target.Files})
	}
	if err != nil {
		return from, err
	}
	if offline {
		return from, assume(in, from.commit)
	}
	in.Target = r.filled(in.Target, in.State)
	if in.Secrets, err = secretsOf(in.Target.Spec); err != nil {
		return from, err
	}
	_, err = r.observe(ctx, in)
	return from, err
}

// foresee does to the input what a pass would do with the inbox, and lists the requests that it would act on.
func (r *Reconciler) foresee(in *diff.Input) (requests []state.Request, err error) {
	inbox, err := r.store.Requests()
	if err != nil {
		return nil, err
	}
	holder, err := r.store.Holder()
	if err != nil {
		return nil, err
	}
	withoutAbandonedWork(in.State, holder)
	requests = waiting(in.State, inbox, holder)
	for _, request := range inbox {
		if request.Kind == state.RequestCancel {
			if change, possible := in.State.Cancel(request.Subject); possible {
				in.State.Apply(change)
			}
		}
		listed := slices.ContainsFunc(requests, func(other state.Request) bool { return other.ID == request.ID })
		if !listed || decline(request, in.State) != nil {
			continue
		}
		in.State.Apply(request.Effect(in.State))
		switch request.Kind {
		case state.RequestApprove:
			in.Approved = append(slices.Clip(in.Approved), request.Plan)
		case state.RequestSnapshot:
			in.Snapshots = append(in.Snapshots, request.Snapshot)
		case state.RequestRotate:
			if in.Keys, err = rotated(in.Keys, request); err != nil {
				return nil, err
			}
		default:
		}
	}
	return requests, nil
}

// observe adds the observation to an input that has its target and state, and the keys unless it has those too.
func (r *Reconciler) observe(ctx context.Context, in *diff.Input) (fleet *executor.Executor, err error) {
	if in.Keys == nil {
		if in.Keys, err = r.keys(in.State); err != nil {
			return nil, err
		}
	}
	if fleet, err = r.executor(); err == nil {
		in.Seen, err = fleet.Observe(ctx, in.Target.Spec, in.State, in.Keys)
	}
	if err == nil {
		err = r.catchUpEpoch(in.State)
	}
	return fleet, err
}

// assume needs no secret: made-up keys serve as well as real ones to compare two files.
func assume(in *diff.Input, accepted *bundle.Bundle) (err error) {
	current, clusterID := in.State, assumedID
	if current.Cluster.Phase.Exists() {
		clusterID = current.Cluster.ID
	}
	if in.Keys, err = pki.New(clusterID, in.Now); err != nil {
		return err
	}
	in.Keys.Generation = max(1, current.Cluster.KeyGeneration)
	in.Seen = diff.Assume(current, accepted, in.Target.Spec, in.Keys, in.Now)
	return nil
}
