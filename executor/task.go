package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

// Deadlines. They are generous, because a unit that crashes is noticed long before.
const (
	// actionLimit bounds any action as a whole; large uploads and package installations fit in it.
	actionLimit = time.Hour
	startLimit  = 3 * time.Minute
	apiLimit    = 2 * time.Minute
	// catchUpLimit is for a learner that must first receive all of etcd's data.
	catchUpLimit = 15 * time.Minute
	// settleLimit is how long etcd may look unfit for a change, as it does during an election.
	settleLimit = 20 * time.Second
	rebootLimit = 20 * time.Minute
)

// task is one step while it runs.
type task struct {
	*runner
	*step.Step
	result state.StepResult
	// host is unset for a step that belongs to no machine.
	host machine.Host
	// cephBegan is what storage.ceph.timeout counts from.
	cephBegan time.Time
}

// perform runs the step's action between its hooks.
func (t *task) perform(ctx context.Context) error {
	if t.Action == step.Gate {
		return nil
	}
	if t.Machine.Entry.Name != "" {
		clusterID, dataDirs := t.Layout.ClusterID, t.Layout.Spec.DataDirs
		if t.Debt != nil {
			clusterID, dataDirs = t.Debt.ClusterID, t.Debt.DataDirs
		}
		t.host = t.machineAt(t.Machine.Entry).As(clusterID, t.Host, dataDirs).Under(t.Epoch)
	}
	// The marker is the first thing on a host, and the last.
	if t.Action == step.Prepare {
		if err := t.claim(ctx); err != nil {
			return err
		}
	}
	if err := t.dropRewoundData(ctx); err != nil {
		return err
	}
	if err := t.runHooks(ctx, t.Pre); err != nil {
		return err
	}
	t.cephBegan = time.Now()
	limit := actionLimit + t.Layout.Spec.Drain.Timeout.Duration + 2*t.Layout.Spec.Storage.Ceph.Deadline()
	if err := within(ctx, limit, t.act); err != nil {
		return err
	}
	if err := t.runHooks(ctx, t.Post); err != nil {
		return err
	}
	if t.Final && !t.Absent {
		return within(ctx, startLimit, t.host.Unclaim)
	}
	return nil
}

func (t *task) act(ctx context.Context) error {
	switch t.Action {
	case step.Hook:
		return nil
	case step.Fetch:
		return t.fetch(ctx)
	case step.Stage:
		return t.stage(ctx, nil)
	case step.Prepare:
		return t.prepare(ctx)
	case step.Add, step.Register:
		return t.add(ctx)
	case step.Verify:
		return t.verify(ctx)
	case step.Configure:
		return t.configure(ctx)
	case step.Upgrade:
		return t.upgrade(ctx)
	case step.Label:
		return t.label(ctx)
	case step.Addons:
		return t.applyAddons(ctx)
	case step.Drain:
		return t.drain(ctx)
	case step.Release:
		return t.release(ctx)
	case step.CephOut:
		return t.emptyOSDs(ctx)
	case step.CephStop:
		return t.stopCeph(ctx)
	case step.CephPurge:
		return t.purgeOSDs(ctx)
	case step.CephStart:
		return t.startCeph(ctx)
	case step.CephWait:
		return t.awaitCeph(ctx)
	case step.Reboot:
		return t.reboot(ctx)
	case step.Reimage:
		return t.awaitReimage(ctx)
	case step.Remove, step.Clean:
		return t.remove(ctx)
	case step.Cordon:
		return t.cordon(ctx)
	case step.Snapshot:
		return t.takeSnapshot(ctx)
	case step.Stop:
		return t.host.Stop(ctx, t.Components)
	case step.Unpack:
		return t.unpack(ctx)
	case step.Restore:
		return t.host.RestoreEtcd(ctx, t.restoring().Token)
	case step.Recover:
		return t.recoverEtcd(ctx)
	case step.Downgrade:
		return t.downgrade(ctx)
	case step.ResetTrust:
		return t.resetTrust(ctx)
	case step.RefreshPods:
		return t.refreshPods(ctx)
	case step.Renew:
		return t.renew(ctx)
	case step.Compact:
		return t.compact(ctx)
	case step.Defragment:
		return t.defragment(ctx)
	case step.Disarm:
		return t.disarm(ctx)
	case step.Purge:
		return t.purge(ctx)
	case step.Rotate:
		return t.rotate(ctx)
	}
	return fmt.Errorf("the action %q is unknown", t.Action)
}

// render uses the system as it is now, which a hook or a new image may have changed since the plan.
func (t *task) render(name component.Name) (component.Component, error) {
	described := t.Machine
	described.System = t.host.Facts().System
	return t.Layout.Render(name, described)
}

// reprobe is for after something that Keelson cannot follow, such as a hook or a package's script.
func (t *task) reprobe(ctx context.Context) error {
	if found := t.host.Probe(ctx, t.question); found.Problem != "" {
		return errors.New(found.Problem)
	}
	return nil
}

// conceal keeps the commit's secrets out of text that hosts and hooks produce.
func (t *task) conceal(text string) string { return redact(text, t.Layout.Secrets) }
