package hostwork

import (
	"context"
	"errors"
	"fmt"
	"time"

	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/run/etcdwork"
	"keelson.dev/keelson/executor/internal/run/kubework"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// bootInterval is how often a machine that is on its way back is probed.
const bootInterval = time.Second

// Uncordon verifies the host first.
func Uncordon(ctx context.Context, t *run.Task, o *op.Uncordon) error {
	if err := Verify(ctx, t, o.Components); err != nil || !spec.IsNode(t.Machine.Roles) {
		return err
	}
	return kubework.Uncordon(ctx, t)
}

// Reboot restarts the machine and waits for its return.
func Reboot(ctx context.Context, t *run.Task, o *op.Reboot) error {
	// A host that is absent is on its way already.
	if !t.Absent {
		if err := etcdwork.PrepareToStop(ctx, t); err != nil {
			return err
		}
		if err := t.Remote.Reboot(ctx); err != nil {
			return err
		}
	}
	return awaitBoot(ctx, t, o.BootID, wait.RebootLimit, func(facts.Host) error { return nil })
}

// AwaitReimage follows the reimage hook. A new host key is never taken from the machine itself.
func AwaitReimage(ctx context.Context, t *run.Task, o *op.Reimage) error {
	var limit time.Duration
	for _, hook := range t.Hooks(t.Pre) {
		limit = max(limit, hook.Timeout.Duration)
	}
	return awaitBoot(ctx, t, o.BootID, limit, func(found facts.Host) error {
		if found.Marker != nil {
			return errors.New("it has booted again with its old disk; the reimage hook must give it a blank one")
		}
		return nil
	})
}

func awaitBoot(
	ctx context.Context, t *run.Task, bootID string, limit time.Duration, accept func(facts.Host) error,
) error {
	ctx, cancel := t.UntilStopped(ctx)
	defer cancel()
	report := t.ReportWaits()
	err := wait.Until(ctx, limit, bootInterval, func(ctx context.Context) error {
		// A connection to a machine that went down without a word would only time out.
		t.Remote.Disconnect()
		found := t.Remote.Probe(ctx, t.Question)
		if found.Access == facts.Denied {
			report(state.WaitLogin, found.Problem)
		} else {
			report(state.WaitBoot, "waiting for it to boot")
		}
		switch {
		case found.Access != facts.Reachable:
			return errors.New(found.Problem)
		case found.BootID == bootID:
			return errors.New("it has not gone down")
		}
		return accept(found)
	})
	t.Etcd.Reconnect()
	t.Kube.Reconnect()
	if err != nil {
		return fmt.Errorf("the host has not come back: %w", err)
	}
	return nil
}
