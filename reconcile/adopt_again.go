package reconcile

import (
	"context"
	"errors"
	"time"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/internal/inherited/vet"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// inspectFor reads another installer's hosts, and gives the commit in the form in which it is compared with them.
func (r *Reconciler) inspectFor(
	ctx context.Context, query executor.InspectQuery, commit *bundle.Bundle,
) (*inherited.Inspection, vet.File, error) {
	secrets, err := secretsOf(commit.Spec)
	if err != nil {
		return nil, vet.File{}, err
	}
	fleet, err := r.executor()
	if err != nil {
		return nil, vet.File{}, err
	}
	seen, err := fleet.Inspect(ctx, query)
	return seen, vet.File{Spec: commit.Spec, Files: commit.Files, Secrets: secrets}, err
}

// vetRemaining judges hosts of an adoption that has begun.
func (r *Reconciler) vetRemaining(
	ctx context.Context, query executor.InspectQuery, commit *bundle.Bundle, keys *pki.Keys,
) (vet.Findings, error) {
	seen, file, err := r.inspectFor(ctx, query, commit)
	if err != nil {
		return nil, err
	}
	return vet.CheckRemaining(seen, file, keys, time.Now()), nil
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
	findings, err := p.vetRemaining(ctx, executor.InspectQuery{Hosts: due}, goal, p.keys)
	if err != nil {
		return false, err
	}
	refusals := findings.Refusals()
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
