package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/git"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
)

// assumedID is that of a cluster which is made up. It is fixed, which gives the same plan ID on every run.
const assumedID = "assumed"

// planFrom compares the target with a file or a base, and needs neither the state nor the hosts.
func (r *Reconciler) planFrom(ctx context.Context, in diff.Input, options PlanOptions) (_ *diff.Plan, err error) {
	var before *bundle.Bundle
	var warnings []string
	if options.From != "" {
		before, err = loadFile(ctx, r.loader(), options.From)
	} else {
		before, warnings, err = r.findBase(ctx, in.Target, options)
	}
	if err != nil {
		return nil, err
	}
	// A reviewer must see every step, whenever the plan is made.
	maintenance := in.Target.Spec.Maintenance
	inWindow := options.Base != "" && before != nil && maintenance.HasWindows()
	if inWindow {
		in.Now, _ = maintenance.Next(in.Now)
		in.Began = in.Now
	}
	if in.Keys, err = pki.New(assumedID, in.Now); err != nil {
		return nil, err
	}
	plan := diff.PlanFrom(before, in)
	changes := baseline{commit: before}.changes(in)
	if inWindow && len(plan.Disturbed) > 0 {
		changes.Notes = append(changes.Notes, "Work that disturbs running hosts waits for a maintenance window.")
	}
	diff.Explain(plan, changes)
	plan.Warn(diff.NoticePass, "",
		slices.Concat(warnings, unseenChanges(before, in.Target), lockedWarnings(in.Target))...)
	return plan, nil
}

// findBase checks no signature: the base is only compared with, and never applied.
func (r *Reconciler) findBase(
	ctx context.Context, target *bundle.Bundle, options PlanOptions,
) (before *bundle.Bundle, warnings []string, err error) {
	if r.source == nil {
		return nil, nil, errors.New("there is no repository to read the base from; name one with --repo")
	}
	name, err := r.options.pathInTree()
	if err != nil {
		return nil, nil, err
	}
	name = cmp.Or(options.BasePath, name)
	base, err := r.source.ResolveBase(ctx, options.Base)
	if err != nil {
		return nil, nil, fmt.Errorf("find the base: %w", err)
	}
	before, err = r.loadBase(ctx, base, name, options.Base+":"+name)
	switch {
	case err != nil:
	case before == nil:
		warnings = append(warnings, fmt.Sprintf(
			"the base has no %s, so this plan creates a cluster; if one exists, check --base and --path", name))
	case target.Commit != "" && target.Commit != base.Hash && target.Digest != before.Digest:
		warnings, err = r.ancestryWarnings(ctx, base.Hash, target.Commit)
	}
	return before, warnings, err
}

func (r *Reconciler) ancestryWarnings(ctx context.Context, base, head string) ([]string, error) {
	if follows, err := r.source.IsAncestor(ctx, base, head); follows || err != nil {
		return nil, err
	}
	if r.source.IsShallow() {
		return []string{"this shallow clone does not show whether the commit is based on the base; " +
			"if it is not, the plan may undo changes that a merge would keep; run `git fetch --unshallow`"}, nil
	}
	return []string{"the base is not in this commit's known history, " +
		"so the plan may undo changes that a merge would keep; rebase, or give --base the merge base"}, nil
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
	if before == nil {
		return nil
	}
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
