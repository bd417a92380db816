package reconcile

import (
	"fmt"
	"slices"

	"keelson.dev/keelson/state"
)

// endStuckDestroy runs when a pass has nothing more to do. It gives up a destroy whose hook has
// failed before anything was taken off, so that no later pass destroys a cluster that people
// are using again, and so that a commit can fix the hook. Otherwise it names the way on.
func (p *pass) endStuckDestroy() error {
	current := p.writer.Snapshot()
	i := slices.IndexFunc(p.record.Steps, func(s state.StepResult) bool {
		return s.Status == state.StepFailed && len(s.Hooks) > 0 && s.Hooks[len(s.Hooks)-1].Error != ""
	})
	if current.Cluster.Phase != state.Destroying || i < 0 {
		return nil
	}
	cause := p.record.Steps[i].Host + ": " + p.record.Steps[i].Error
	const skip = "`keelson destroy --skip-hooks`"
	if current.AbandonDestroy().IsZero() {
		return fmt.Errorf("the cluster is partly destroyed, and a hook holds up the rest: %s\n"+
			"Fix the cause and run `keelson destroy` again, or run %s", cause, skip)
	}
	if err := p.writer.Update("the destroy is given up", (*state.State).AbandonDestroy); err != nil {
		return err
	}
	return fmt.Errorf("the cluster was not destroyed, and runs on: %s\n"+
		"Fix the cause, or commit a better hook and let a pass apply it, and run `keelson destroy` again. Or run %s",
		cause, skip)
}

// destroyIsPartial reports whether machines of a cluster that is gone have yet to be cleaned or purged.
func destroyIsPartial(cluster state.Cluster) bool {
	return len(cluster.Cleanups) > 0 ||
		slices.ContainsFunc(cluster.Leftovers, func(l state.Leftover) bool { return l.Purge })
}
