package reconcile

import (
	"context"
	"slices"
	"time"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/step"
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
		if plan.Fenced || goal != p.target || current.Cluster.Phase != state.Running {
			return nil, nil, nil
		}
		// A refused commit must not stop the repair of what was accepted, which may even lift the refusal.
		if goal, err = p.accepted(current); err == nil {
			plan, err = p.plan(ctx, current, goal)
		}
		if err != nil || len(plan.Refusals) > 0 {
			return nil, nil, err
		}
	}
	if current.Cluster.Paused != nil && current.Cluster.Phase != state.Destroyed || p.asked.onlySnapshots {
		return snapshotsOf(plan), goal, nil
	}
	return plan, goal, nil
}

func (p *pass) plan(ctx context.Context, current *state.State, goal *bundle.Bundle) (*diff.Plan, error) {
	secrets, err := secretsOf(goal.Spec)
	if err != nil {
		return nil, err
	}
	in := diff.Input{
		Target: goal, Secrets: secrets, State: current, Keys: p.keys, Seen: p.seen, Now: time.Now().UTC(), Began: p.record.Started,
		Approved: slices.Concat(p.options.Approve, p.asked.approved), Snapshots: p.asked.snapshots, Retry: p.asked.retry,
		RepairOnly: goal != p.target, WorkersOnly: p.options.WorkersOnly, KeepFailed: p.options.KeepFailed,
	}
	if in.Stale, err = p.stale(ctx, goal, current); err != nil {
		return nil, err
	}
	if p.asked.restore != "" {
		return p.planRestore(ctx, in)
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
		if s.Action == step.Snapshot && s.Snapshot != "" {
			alone := *s
			alone.Needs = nil
			kept.Steps = append(kept.Steps, &alone)
		}
	}
	return kept
}
