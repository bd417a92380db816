package reconcile

import (
	"context"
	"slices"
	"time"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/fence"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/state"
)

// gate makes the plan, and decides what of it may run: all, only repairs, or nothing.
// It returns the commit that the returned plan works towards.
func (p *pass) gate(ctx context.Context, current *state.State, goal *bundle.Bundle) (*diff.Plan, *bundle.Bundle, error) {
	p.record.Refusals = nil
	plan, err := p.plan(ctx, current, goal)
	if err != nil {
		return nil, nil, err
	}
	if p.record.Plan == "" || len(plan.Refusals) > 0 {
		p.record.Plan = plan.ID
	}
	p.record.Refusals, p.proposed, p.admitted = plan.Refusals, plan, !plan.Fenced
	if len(plan.Refusals) > 0 {
		final := plan.Fenced || p.asked.scope() == state.RequestRestore
		if final || goal != p.target || current.Cluster.Phase != state.Running {
			return nil, nil, nil
		}
		// A refused commit must not stop the repair of what was accepted, which may even lift the refusal.
		if goal, err = p.accepted(current); err == nil {
			plan, err = p.plan(ctx, current, goal)
		}
		if err != nil {
			return nil, nil, err
		}
		if p.asked.scope() == state.RequestRecoverEtcd && !current.Recovered() {
			// A recovery needs nothing of the newest commit.
			p.record.Refusals = plan.Refusals
		}
		if len(plan.Refusals) > 0 {
			return nil, nil, nil
		}
	}
	switch {
	case p.asked.onlySnapshots():
		return snapshotsOf(plan), goal, nil
	case p.standsStill(current, goal):
		return p.withRenewals(snapshotsOf(plan), current, goal)
	}
	return plan, goal, nil
}

// standsStill reports whether even repairs are forbidden: in a pause, and while a recovered state has only
// an old description of the cluster to repair it by.
func (p *pass) standsStill(current *state.State, goal *bundle.Bundle) bool {
	if current.Cluster.Paused != nil {
		return current.Cluster.Phase != state.Destroyed
	}
	return current.Recovered() && goal != p.target && current.Cluster.Phase != state.Destroying
}

func (p *pass) withRenewals(plan *diff.Plan, current *state.State, goal *bundle.Bundle) (*diff.Plan, *bundle.Bundle, error) {
	in, err := p.input(current, goal)
	if err == nil {
		plan.Steps = append(plan.Steps, diff.Renewals(in).Steps...)
	}
	return plan, goal, err
}

func (p *pass) input(current *state.State, goal *bundle.Bundle) (diff.Input, error) {
	secrets, err := secretsOf(goal.Spec)
	return diff.Input{
		Target: goal, Secrets: secrets, State: current, Keys: p.keys, Seen: p.seen, Now: time.Now().UTC(), Began: p.record.Started,
		Approved: slices.Concat(p.options.Approve, p.asked.approved), Snapshots: p.asked.snapshots, Retry: p.asked.retry,
		RepairOnly: goal != p.target, Request: p.asked.scope(), WorkersOnly: p.options.WorkersOnly, KeepFailed: p.options.KeepFailed,
	}, err
}

func (p *pass) plan(ctx context.Context, current *state.State, goal *bundle.Bundle) (*diff.Plan, error) {
	in, err := p.input(current, goal)
	if err != nil {
		return nil, err
	}
	if in.History, err = p.history(ctx, goal, current); err != nil {
		return nil, err
	}
	request := p.asked.restore
	// To an old copy of the state, a snapshot or a lost quorum may not be what it seems.
	overtaken := request != nil && len(fence.Check(current, goal.Spec, p.seen.Hosts)) > 0
	switch {
	case request == nil || overtaken || current.Cluster.Paused != nil:
	case request.Kind == state.RequestRecoverEtcd:
		return p.planRecovery(in, request.Hosts)
	case goal == p.target || p.target == nil:
		return p.planRestore(ctx, in, request.Snapshot)
	}
	p.last = diff.Compute(in)
	return p.last, p.mayRunHooks(p.last)
}

// mayRunHooks keeps local hooks of the accepted commit from running in a process that has not allowed them.
func (p *pass) mayRunHooks(plan *diff.Plan) error {
	for _, s := range plan.Steps {
		if s.Layout != nil && slices.ContainsFunc(s.Hooks(slices.Concat(s.Pre, s.Post)), isLocal) {
			return p.usable(s.Layout.Spec)
		}
	}
	return nil
}

// snapshotsOf keeps of a plan only the snapshots that were asked for, which change nothing.
func snapshotsOf(plan *diff.Plan) *diff.Plan {
	kept := &diff.Plan{ID: plan.ID, Commit: plan.Commit}
	for _, s := range plan.Steps {
		if saving, is := s.Op.(*op.Snapshot); is && saving.Name != "" {
			alone := *s
			alone.Needs = nil
			kept.Steps = append(kept.Steps, &alone)
		}
	}
	return kept
}
