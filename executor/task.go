package executor

import (
	"context"
	"errors"
	"time"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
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
	if t.Hidden() {
		return nil
	}
	if t.Machine.Entry.Name != "" {
		clusterID, dataDirs := t.Layout.ClusterID, t.Layout.Spec.DataDirs
		if finish, is := t.Op.(*op.FinishCleanup); is {
			clusterID, dataDirs = finish.Cleanup.ClusterID, finish.Cleanup.DataDirs
		}
		t.host = t.machineAt(t.Machine.Entry).As(clusterID, t.Host, dataDirs).Under(t.Epoch)
	}
	// The marker is the first thing on a host, and the last.
	if step.Is[*op.Prepare](t.Step) {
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
	if remove := op.RemovalIn(t.Op); remove != nil && remove.Final && !t.Absent {
		return within(ctx, startLimit, t.host.Unclaim)
	}
	return nil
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
