package install

import (
	"context"
	"fmt"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/executor/internal/proof"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// podCheck stops a change that breaks pods on its host. It compares with how they worked before, so that a cluster
// which is ill can take its fix, or a revert.
type podCheck struct {
	task   *run.Task
	before proof.Outcome
	// witnesses stay the same, or an ill one would be taken for a fault of the change.
	witnesses []proof.Node
}

// beginPodCheck returns nil for changes that need none, and otherwise puts them on trial.
func beginPodCheck(ctx context.Context, t *run.Task, changes []machine.Change) *podCheck {
	// A swap has a proof of its own, and no kubelet to compare with.
	if t.Work != state.WorkRollout || !spec.IsNode(t.Machine.Roles) || step.Is[*op.Swap](t.Step) {
		return nil
	}
	var cluster state.Cluster
	t.Journal.View(func(current *state.State) { cluster = current.Cluster })
	// New keys and a restore restart everything, and there is no going back from them.
	if len(t.Layout.Keys.Rotating()) > 0 || cluster.Rotation != nil || cluster.Restore != nil ||
		cluster.PruneNodes || cluster.Refresh != nil {
		return nil
	}
	onTrial, resumed := false, false
	for i, change := range changes {
		if change.Name.CarriesPods() && change.Interrupts() {
			changes[i].OnTrial, onTrial = true, true
			resumed = resumed || t.Remote.LeftOnTrial(ctx, change.Name)
		}
	}
	if !onTrial {
		return nil
	}
	// After a kill, the change runs already. If pods fail, it is put back, and the next pass can compare.
	check := &podCheck{task: t, before: proof.Flawless(), witnesses: t.PodWitnesses(t.Layout.Spec)}
	if !resumed {
		check.before = check.prove(ctx, proof.Settled())
	}
	return check
}

func (c *podCheck) prove(ctx context.Context, patience proof.Patience) proof.Outcome {
	t := c.task
	node := proof.Node{Entry: t.Machine.Entry, Machine: t.Remote.Machine}
	return proof.Run(ctx, t.Layout.Spec, []proof.Node{node}, c.witnesses, patience)[0]
}

// judge fails only for what the change has broken. Anything else is left to a proof at the end of the pass.
func (c *podCheck) judge(ctx context.Context) error {
	t := c.task
	after := c.prove(ctx, proof.Settled())
	// The witness may have been restarted beside this host, or CoreDNS moved by its drain.
	if after.WorseThan(c.before) {
		t.Report("waiting for pods to work")
		after = c.prove(ctx, proof.AfterChange(t.Layout.Spec))
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case after.WorseThan(c.before):
		return fmt.Errorf("pods worked before this change, and now %w", after.Finding)
	case after.Failed():
		return t.Journal.Update("due for the proof: "+t.Host, func(current *state.State) state.Change {
			return op.DueForProof(t.Target, current)
		})
	case after.Skipped != "":
		t.Report("pods are not shown to work: " + after.Skipped)
	}
	return nil
}
