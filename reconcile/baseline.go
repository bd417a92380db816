package reconcile

import (
	"fmt"
	"os"
	"slices"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/compare"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/state"
)

// baseline is what a plan compares the commit with.
type baseline struct {
	// commit is the accepted one, or what stands in for it. It is nil where there is none.
	commit *bundle.Bundle
	// settingsOnly is set where only the state's copy of its cluster file can be read.
	settingsOnly bool
	// offline is set where the state is taken to be true.
	offline bool
}

// changes are what the input's target says anew.
func (b baseline) changes(in diff.Input) compare.Changes {
	options := compare.Options{Keys: in.Keys, SettingsOnly: b.settingsOnly && b.commit != nil}
	for _, commit := range []*bundle.Bundle{b.commit, in.Target} {
		if commit != nil {
			for _, name := range commit.Spec.SecretNames() {
				options.Secrets = append(options.Secrets, os.Getenv(name))
			}
		}
	}
	return compare.Commits(b.commit, in.Target, options)
}

// explain adds the commit's changes to a plan that was made against the state, and says what the plan cannot show.
func (b baseline) explain(plan *diff.Plan, in diff.Input) {
	current := in.State
	if phase := current.Cluster.Phase; phase != state.Running && phase != state.Destroying {
		b.commit = nil
	}
	changes := withoutWithheld(b.changes(in), current.Cluster.Adoption)
	if b.commit != nil && current.Cluster.Phase == state.Running {
		accepted, completed := current.Accepted, current.Completed
		finished := completed != nil && completed.Digest == accepted.Digest
		switch {
		case !finished && b.offline:
			plan.Unplanned = append(plan.Unplanned, fmt.Sprintf("No pass has finished the accepted commit %.12s. "+
				"What is left of it shows only without --offline.", accepted.Commit))
		case !finished && changes.Any():
			changes.Notes = append(changes.Notes, fmt.Sprintf("The old values are those of the accepted commit %.12s, "+
				"which no pass has finished.", accepted.Commit))
		case b.offline && completed.Render != component.RenderVersion:
			plan.Unplanned = append(plan.Unplanned,
				"This release of Keelson changes what it puts on the hosts. That shows only without --offline.")
		}
		namesFiles := len(in.Target.Files)+len(in.Target.Spec.Addons) > 0
		if b.settingsOnly && namesFiles && !isAccepted(in.Target, current) {
			plan.Unplanned = append(plan.Unplanned, "Files and add-ons may differ from the accepted commit's, "+
				"whose stored copy cannot be read. Give the state's key, or use --base.")
		}
	}
	diff.Explain(plan, changes)
}

// withoutWithheld leaves out the built-in objects that stay the old installer's until an adoption is finished.
func withoutWithheld(changes compare.Changes, adoption *state.Adoption) compare.Changes {
	if adoption == nil || adoption.Is(state.Finishing) {
		return changes
	}
	shown := []compare.Addon{}
	for _, changed := range changes.Addons {
		all := len(changed.Objects)
		changed.Objects = slices.DeleteFunc(changed.Objects, func(object compare.Object) bool {
			return addon.Object{ObjectID: object.ObjectID, Addon: changed.Name}.ReplacesInstallers()
		})
		if all == 0 || len(changed.Objects) > 0 {
			shown = append(shown, changed)
		}
		if changed.Name == addon.CoreDNS {
			changes.Notes = append(changes.Notes, fmt.Sprintf(
				"CoreDNS stays as %s has set it up, until `keelson adopt finish`.", adoption.Installer))
		}
	}
	changes.Addons = shown
	return changes
}

func isAccepted(commit *bundle.Bundle, current *state.State) bool {
	return commit.Digest == current.Accepted.Digest || commit.FirstDigest() == current.Accepted.Digest
}

// changesSomething reports whether accepting a commit changes what Keelson goes by, as a hold or a new hook does
// with no step.
func (r *Reconciler) changesSomething(commit *bundle.Bundle, current *state.State) bool {
	if current.Accepted == nil || isAccepted(commit, current) {
		return false
	}
	accepted, err := r.accepted(current)
	return err != nil || compare.Commits(accepted, commit, compare.Options{}).Any()
}
