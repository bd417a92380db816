package reconcile

import (
	"context"
	"errors"
	"slices"
	"time"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/inherited/vet"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// vetFile gives a commit in the form in which it is compared with another installer's hosts.
func vetFile(commit *bundle.Bundle, secrets map[string]string) vet.File {
	return vet.File{Spec: commit.Spec, Files: commit.Files, Secrets: secrets}
}

// checkSwaps reads once more the hosts that a plan is about to take over: a window or a hold may have put that off
// for weeks. Where one is refused, no host is asked for any longer, and the pass plans again without them.
func (p *pass) checkSwaps(ctx context.Context, plan *diff.Plan, goal *bundle.Bundle) (fit bool, err error) {
	current := p.writer.Snapshot()
	var due []spec.Host
	for _, s := range plan.Steps {
		takeover := current.Hosts[s.Host].Takeover
		if step.Is[*op.Swap](s) && takeover.Stage == state.Inherited && takeover.Asked {
			due = append(due, s.Machine.Entry)
		}
	}
	if len(due) == 0 || current.Cluster.Restore != nil {
		return true, nil
	}
	secrets, err := secretsOf(goal.Spec)
	if err != nil {
		return false, err
	}
	seen, err := p.fleet.Inspect(ctx, executor.InspectQuery{Hosts: due, APIObserved: p.seen.Nodes != nil})
	if err != nil {
		return false, err
	}
	refusals := vet.CheckRemaining(seen, vetFile(goal, secrets), p.keys, time.Now()).Refusals()
	if len(refusals) == 0 {
		return true, nil
	}
	stopped := []error{p.stoppedAdoption, errors.New("the adoption stops until `keelson adopt` is run again")}
	for _, refusal := range refusals {
		stopped = append(stopped, errors.New(refusal.String()))
	}
	p.stoppedAdoption = errors.Join(stopped...)
	return false, p.writer.Update("stop the adoption", func(current *state.State) state.Change {
		change := state.Change{Hosts: map[string]*state.Host{}}
		for _, name := range current.HostsAt(state.Inherited) {
			record := current.Hosts[name]
			record.Takeover.Asked = false
			change.Hosts[name] = &record
		}
		return change
	})
}

// gaveBack ends a pass that has completed an undo: to a further plan, the hosts would be another installer's.
func (p *pass) gaveBack(cluster state.Cluster) bool {
	plan := p.decision.Run
	return cluster.Phase == state.Returned && plan != nil && slices.ContainsFunc(plan.Steps, step.Is[*op.EndUndo])
}
