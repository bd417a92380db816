// Package verdict judges a finished plan: it puts the change before the guards, and says how each host stands.
// It emits no step.
package verdict

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/guard"
	"keelson.dev/keelson/state"
)

// ApplyGuards puts the change before the guards, and lifts what a person has approved.
func ApplyGuards(b *graph.Builder) {
	change := describeChange(b)
	objections := guard.Check(change)
	b.Plan.ID = PlanID(b, objections)
	if b.In.Preview && b.Plan.Problem == "" {
		b.Impact.AddHeld(b.World)
		b.Impact.AddLostAddress(b.World)
		b.Impact.AddLosses(change.Losses, b.Plan.Steps)
		b.Plan.Disturbed = b.Impact.Sorted()
	}

	if accepted := b.In.State.Accepted; b.In.Preview && b.Spec.After != "" &&
		(accepted == nil || accepted.Digest != change.Digest) {
		b.Plan.Warn(graph.NoticeFile, "", "a pass takes this commit only once "+b.Spec.After+" has completed it")
	}

	b.Rewind()
	cluster := b.State.Cluster
	approved := slices.Contains(b.In.Approved, b.Plan.ID)
	granted := &state.Approval{Plan: b.Plan.ID, Target: b.In.Target.Digest, Guards: map[string][]string{}}
	for _, objection := range objections {
		lifted := approved || covers(cluster.Approval, objection) || change.Restoring && objection.LiftedByRestore
		if objection.Approvable && lifted {
			granted.Guards[objection.Guard] = append(granted.Guards[objection.Guard], objection.Subjects...)
			continue
		}
		b.Plan.Refusals = append(b.Plan.Refusals, state.Refusal{
			Guard: objection.Guard, Message: objection.Message, Approvable: objection.Approvable,
		})
	}
	if slices.ContainsFunc(objections, func(o guard.Objection) bool {
		return o.Approvable && !covers(cluster.Approval, o)
	}) && len(granted.Guards) > 0 {
		cluster.Approval = granted
		b.RecordCluster(cluster)
	}
}

func covers(approval *state.Approval, objection guard.Objection) bool {
	if approval == nil {
		return false
	}
	allowed := map[string]bool{}
	for _, subject := range approval.Guards[objection.Guard] {
		allowed[subject] = true
	}
	return !slices.ContainsFunc(objection.Subjects, func(subject string) bool { return !allowed[subject] })
}

// PlanID is what an approval names. It changes with the commit's content and with what the guards object to.
func PlanID(b *graph.Builder, objections []guard.Objection) string {
	hash := sha256.New()
	fmt.Fprintln(hash, b.In.State.Cluster.ID, b.In.State.Cluster.Generation, b.In.Target.Digest)
	for _, objection := range objections {
		// An approval that is given during the wait is for the plan that follows it.
		if objection.Guard != state.GuardAfter {
			fmt.Fprintf(hash, "%s %q\n", objection.Guard, objection.Subjects)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:6])
}
