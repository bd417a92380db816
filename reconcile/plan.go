package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/git"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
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
	var from baseline
	var requests []state.Request
	switch {
	case options.Base != "":
		from, err = r.assumeBase(ctx, &in, options)
	case options.From != "":
		from, err = r.assumeFrom(ctx, &in, options.From)
	default:
		if from, err = r.fromState(ctx, &in, options.Offline); err == nil {
			requests, err = r.foresee(&in)
		}
	}
	if err != nil {
		return nil, err
	}
	var fleet *executor.Executor
	if options.Base == "" && options.From == "" && !options.Offline {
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
		from.warnings, lockedWarnings(in.Target), expiryWarnings(in.State, in.Seen, in.Keys, now, false))...)
	if pause := in.State.Cluster.Paused; pause != nil {
		plan.Warn(diff.NoticePass, "", "the cluster is paused, so no pass changes anything until `keelson resume`")
	}
	return plan, nil
}

func (r *Reconciler) assumeFrom(ctx context.Context, in *diff.Input, file string) (baseline, error) {
	before, err := loadFile(ctx, r.loader(), file)
	if err != nil {
		return baseline{}, err
	}
	return baseline{commit: before, warnings: unseenChanges(before, in.Target)}, assumeApplied(in, before)
}

// assumeBase checks no signature: the base is only compared with, and never applied.
func (r *Reconciler) assumeBase(ctx context.Context, in *diff.Input, options PlanOptions) (from baseline, err error) {
	if r.source == nil {
		return from, errors.New("there is no repository to read the base from; name one with --repo")
	}
	name, err := r.options.pathInTree()
	if err != nil {
		return from, err
	}
	revision := options.Base
	name = cmp.Or(options.BasePath, name)
	base, err := r.source.ResolveBase(ctx, revision)
	if err != nil {
		return from, fmt.Errorf("find the base: %w", err)
	}
	before, err := r.loadBase(ctx, base, name, revision+":"+name)
	if err != nil {
		return from, err
	}
	if before == nil {
		warning := fmt.Sprintf(
			"the base has no %s, so this plan creates a cluster; if one exists, check --base and --path", name)
		return baseline{warnings: []string{warning}}, assumeApplied(in, nil)
	}
	var warnings []string
	// A reviewer must see every step, whenever the plan is made.
	if maintenance := in.Target.Spec.Maintenance; maintenance.HasWindows() {
		in.Now, _ = maintenance.Next(in.Now)
		in.Began, from.inWindow = in.Now, true
	}
	if head := in.Target.Commit; head != "" && head != base.Hash && in.Target.Digest != before.Digest {
		follows, err := r.source.IsAncestor(ctx, base.Hash, head)
		if err != nil {
			return from, err
		}
		if !follows && r.source.IsShallow() {
			warnings = append(warnings, "this shallow clone does not show whether the commit is based on the base; "+
				"if it is not, the plan may undo changes that a merge would keep; run `git fetch --unshallow`")
		} else if !follows {
			warnings = append(warnings, "the base is not in this commit's known history, "+
				"so the plan may undo changes that a merge would keep; rebase, or give --base the merge base")
		}
	}
	from.commit, from.warnings = before, slices.Concat(warnings, unseenChanges(before, in.Target))
	return from, assumeApplied(in, before)
}

// loadBase gives nil for a base that has no cluster file.
func (r *Reconciler) loadBase(
	ctx context.Context, base *git.Commit, name, label string,
) (loaded *bundle.Bundle, err error) {
	err = r.source.ReadFiles(base, func(files fs.FS) (err error) {
		if _, err := fs.Lstat(files, name); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if loaded, err = r.loader().Commit(ctx, files, name, label); err != nil {
			return fmt.Errorf("%w\nThe new cluster file is valid, but that of the base (commit %.12s) is not; "+
				"give --base the last commit that was applied", err, base.Hash)
		}
		return nil
	})
	return loaded, err
}

// unseenChanges says where a plan from two files cannot show all of their difference.
func unseenChanges(before, after *bundle.Bundle) (warnings []string) {
	was, is := before.Spec.Network, after.Spec.Network
	routed := was.Plugin == spec.PluginRouted && is.Plugin == spec.PluginRouted
	differs := was.Encapsulation != is.Encapsulation || was.VXLANPort() != is.VXLANPort()
	if routed && differs && (was.Encapsulation == "" || is.Encapsulation == "") {
		warnings = append(warnings, "this plan takes `encapsulation: auto` for direct routes; if the cluster was "+
			"created with VXLAN, only a plan against its state shows whether pods' traffic moves")
	}
	for _, entry := range after.Spec.Addons {
		if name := entry.Name; after.WhyUnseen(name) != "" && before.Inputs[name] != after.Inputs[name] {
			warnings = append(warnings, "add-on "+name+" changes, and may do so in more than this plan shows")
		}
	}
	return warnings
}

// assumeApplied makes up the cluster that before would have created; without one, there is none yet.
func assumeApplied(in *diff.Input, before *bundle.Bundle) (err error) {
	// A fixed ID gives the same plan ID on every run.
	if in.Keys, err = pki.New("assumed", in.Now); err != nil {
		return err
	}
	in.State = emptyState()
	if before != nil {
		in.State = diff.StateOf(before, in.Keys, in.Now)
	}
	in.Seen = diff.Assume(in.State, before, in.Target.Spec, in.Keys, in.Now)
	return nil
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

// observe adds the keys and the observation to an input that has its target and state.
func (r *Reconciler) observe(ctx context.Context, in *diff.Input) (fleet *executor.Executor, err error) {
	if in.Keys, err = r.keys(in.State); err != nil {
		return nil, err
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
	current, clusterID := in.State, "assumed"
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
