// Package install puts packages, binaries and components on a host, waits for their health, and puts back what fails.
package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
)

// Converge makes components on the host equal to what is rendered for them,
// and healthy. adjust, if set, may edit each change before it is applied.
func Converge(ctx context.Context, t *run.Task, names []component.Name, adjust func(*machine.Change)) error {
	// The API server's clients would back off if they started before it is ready.
	split := slices.Index(names, component.APIServer) + 1
	for _, wave := range [][]component.Name{names[:split], names[split:]} {
		changes, err := changes(t, wave, adjust)
		if err == nil && len(changes) > 0 {
			err = apply(ctx, t, changes)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func changes(t *run.Task, names []component.Name, adjust func(*machine.Change)) ([]machine.Change, error) {
	var changes []machine.Change
	have := t.Remote.Facts()
	keys := t.Layout.Keys
	now := time.Now()
	for _, name := range names {
		want, err := t.Render(name)
		if err != nil {
			return nil, err
		}
		if t.Layout.AsInstalled {
			want, _ = want.AsInstalled(have)
		}
		change := machine.Change{Drift: component.Compare(want, have, keys, now)}
		if name == component.Kubelet {
			change.Before = component.StaleCheckpoints(t.Layout.Spec, t.Machine.Entry, have)
			change.Restart = change.Restart || len(change.Before) > 0
		}
		if adjust != nil {
			adjust(&change)
		}
		for _, leaf := range change.Renew {
			issued, err := keys.Issue(leaf.Leaf, now)
			if err != nil {
				return nil, err
			}
			change.Issued = append(change.Issued, issued)
		}
		if change.Any() || change.Restart {
			changes = append(changes, change)
		}
	}
	return changes, nil
}

func apply(ctx context.Context, t *run.Task, changes []machine.Change) error {
	for _, change := range changes {
		if err := PutBinaries(ctx, t, change.Missing); err != nil {
			return err
		}
	}
	if err := checkPodSecurity(ctx, t, changes); err != nil {
		return err
	}
	keepWrites := mustKeepWrites(ctx, t, changes)
	pods := beginPodCheck(ctx, t, changes)
	err := t.Remote.Apply(ctx, changes)
	for _, change := range changes {
		if err == nil && !change.Proven() {
			err = AwaitStart(ctx, t, change)
		}
	}
	if err == nil && keepWrites {
		err = requireWrites(ctx, t)
	}
	if err == nil && pods != nil {
		err = pods.judge(ctx)
	}
	if err == nil {
		err = t.Remote.Commit(ctx, changes, t.Layout.Keys, time.Now())
	}
	if err != nil && ctx.Err() == nil && (step.Is[*op.Configure](t.Step) || step.Is[*op.Upgrade](t.Step)) {
		err = rollBack(ctx, t, changes, err)
	}
	return err
}

// rollBack puts back the files with which the components last ran well.
func rollBack(ctx context.Context, t *run.Task, changes []machine.Change, cause error) error {
	var restored []component.Name
	for _, change := range changes {
		if !change.Changed || !change.Restart {
			continue
		}
		old := t.Remote.Facts().Stamps[string(change.Name)]
		// A new minor release of etcd that has run may have raised the cluster's version, and then the old one cannot
		// start.
		if change.Name == component.Etcd && change.Version.Minor != old.Version.Minor &&
			t.Remote.RequireRunning(ctx, []string{change.Name.Unit()}) == nil &&
			!errors.Is(cause, errCrashing) {
			continue
		}
		done, err := t.Remote.RollBack(ctx, change.Name)
		if done && err == nil {
			restored = append(restored, change.Name)
			err = AwaitHealth(ctx, t, change.Name, old.Health)
		}
		if err != nil {
			return fmt.Errorf("%w\nPutting %s back as it was failed too: %w", cause, change.Name, err)
		}
	}
	if len(restored) == 0 {
		return cause
	}
	return fmt.Errorf("%w\nKeelson has put back the earlier files of %v, and changes no other host; "+
		"correct the commit, or revert it", cause, restored)
}
