package guard

import (
	"fmt"
	"time"

	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// History is how a commit stands to the accepted one.
type History int

// The ways to stand.
const (
	// Descendant also covers the same commit, and a file that is not committed.
	Descendant History = iota
	Ancestor
	// Unrelated is all that the repository can say after a force push, in a shallow clone,
	// and in a checkout that has not been pulled.
	Unrelated
)

// staleCommit keeps an old commit from undoing newer ones. Where history cannot tell,
// it goes by the commits' times and by what the change would take away.
func staleCommit(c Change) []Objection {
	accepted := c.State.Accepted
	if !c.State.Cluster.Phase.Exists() || accepted == nil || accepted.Digest == c.Digest && !accepted.Recovered {
		return nil
	}
	if c.History == Ancestor {
		return askApproval("stale-commit", []string{c.Commit},
			"Commit %.12s is an ancestor of %.12s, which is applied. It would undo newer changes, "+
				"as when an old CI job is run again. Run the newest commit, make a revert commit, or approve.",
			c.Commit, accepted.Commit)
	}
	if c.History == Descendant && !accepted.Recovered {
		return nil
	}
	const remedy = "Run `git pull` or fetch the whole history, or if this is meant, read the plan and approve."
	unknown := fmt.Sprintf("Commit %.12s is not known to follow %.12s, which is applied: this checkout has not been "+
		"pulled or is shallow, or the branch was force-pushed.", c.Commit, accepted.Commit)
	applied := appliedAt(c)
	if c.History == Unrelated && !c.CommitTime.After(applied) {
		return askApproval("stale-commit", []string{c.Commit},
			"%s The applied commit is the newer (%s, against %s). %s",
			unknown, applied.UTC().Format(time.RFC3339), c.CommitTime.UTC().Format(time.RFC3339), remedy)
	}
	losses, living := takenAway(c)
	if len(losses) == 0 {
		return nil
	}
	if c.History == Descendant {
		unknown = "The state was recovered, and cannot tell whether this commit is the newest."
	}
	objections := askApproval("stale-commit", losses, "%s It would %s. %s", unknown, List(losses), remedy)
	objections[0].LiftedByRestore = !living
	return objections
}

// appliedAt is when the accepted commit was made. A state of the first release knows only when it was done.
func appliedAt(c Change) time.Time {
	if c.State.Accepted.Time.IsZero() && c.State.Completed != nil && !c.State.Accepted.Recovered {
		return c.State.Completed.Time
	}
	return c.State.Accepted.Time
}

// takenAway adds to what a change destroys the hosts that are still joining, and the releases that it goes back from.
func takenAway(c Change) (losses []string, living bool) {
	losses, living = destroyed(c)
	for _, h := range c.Hosts {
		for _, role := range h.Record.Held() {
			status := h.Record.Roles[role]
			if status != state.Active && status != state.Leaving && status != state.Aborted && !h.wants(role) {
				losses = append(losses, "remove "+string(role)+" on "+h.Entry.Name)
			}
		}
		running := h.Record.Versions
		if older(c.Target.Kubernetes.Version, running.Node) ||
			older(c.Target.Kubernetes.Version, running.ControlPlane) ||
			older(c.Target.Etcd.Version, running.Etcd) {
			losses = append(losses, "downgrade "+h.Entry.Name)
		}
	}
	return losses, living
}

func older(wanted, running spec.Version) bool { return !wanted.IsZero() && wanted.Compare(running) < 0 }

// otherBranch keeps an experiment in a checkout from reaching the cluster.
func otherBranch(c Change) []Objection {
	accepted := c.State.Accepted
	if accepted == nil || c.Branch == "" || c.Branch == accepted.Branch {
		return nil
	}
	if accepted.Branch == "" {
		// It was applied from a detached HEAD, by a release that kept no branch, or has been recovered.
		if c.Digest == accepted.Digest || c.Branch == "main" || c.Branch == "master" {
			return nil
		}
		return refuse("branch", []string{c.Branch},
			"The checkout is on the branch %q, and the state does not say which branch the cluster follows. "+
				"To make it follow this one, give --ref %[1]s once.", c.Branch)
	}
	return refuse("branch", []string{c.Branch},
		"The checkout is on the branch %q, and the cluster follows %q. Check that out again or give --ref %[2]s. "+
			"To make the cluster follow this branch, give --ref %[1]s.", c.Branch, accepted.Branch)
}
