package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"keelson.dev/keelson/executor/internal/kube"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/spec"
)

// bootInterval is how often a machine that is on its way back is probed.
const bootInterval = time.Second

func (t *task) cordon(ctx context.Context) error {
	return within(ctx, apiLimit, func(ctx context.Context) error { return t.kube.Cordon(ctx, t.Host) })
}

func (t *task) uncordon(ctx context.Context) error {
	return within(ctx, apiLimit, func(ctx context.Context) error { return t.kube.Uncordon(ctx, t.Host) })
}

// drain leaves the host whole, and open to pods again, when its pods do not go in time.
func (t *task) drain(ctx context.Context, o *op.Drain) error {
	if _, err := t.spareMember(ctx); err != nil {
		return err
	}
	if err := t.cephStopped(ctx, o); err != nil {
		return err
	}
	if err := t.cordon(ctx); err != nil {
		return err
	}
	draining, cancel := t.untilStopped(ctx)
	defer cancel()
	err := t.kube.Drain(draining, t.Host, kube.DrainOptions{
		Timeout: t.Layout.Spec.Drain.Timeout.Duration, KubeletGone: t.kubeletGone, Progress: t.reportChanges(),
	})
	if err == nil {
		return nil
	}
	if failed := t.uncordon(ctx); failed != nil {
		return errors.Join(err, failed)
	}
	return fmt.Errorf("%w. The host is left as it was; make room for these pods, relax their budgets, or raise drain.timeout", err)
}

// reportChanges gives a report that leaves out what repeats the one before.
func (t *task) reportChanges() func(string) {
	var last string
	return func(detail string) {
		if detail != last {
			last = detail
			t.report(detail)
		}
	}
}

// untilStopped is for a long wait that can be given up at any moment.
func (t *task) untilStopped(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-t.Stop:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

func (t *task) release(ctx context.Context, o *op.Uncordon) error {
	if err := t.verify(ctx, o.Components); err != nil || !spec.IsNode(t.Machine.Roles) {
		return err
	}
	return t.uncordon(ctx)
}

func (t *task) reboot(ctx context.Context, o *op.Reboot) error {
	// A host that is absent is on its way already.
	if !t.Absent {
		if err := t.standDown(ctx); err != nil {
			return err
		}
		if err := t.host.Reboot(ctx); err != nil {
			return err
		}
	}
	return t.awaitBoot(ctx, o.BootID, rebootLimit, func(facts.Host) error { return nil })
}

// awaitReimage follows the reimage hook. A new host key is never taken from the machine itself.
func (t *task) awaitReimage(ctx context.Context, o *op.Reimage) error {
	var limit time.Duration
	for _, hook := range t.Hooks(t.Pre) {
		limit = max(limit, hook.Timeout.Duration)
	}
	return t.awaitBoot(ctx, o.BootID, limit, func(found facts.Host) error {
		if found.Marker != nil {
			return errors.New("it has booted again with its old disk; the reimage hook must give it a blank one")
		}
		return nil
	})
}

func (t *task) awaitBoot(ctx context.Context, bootID string, limit time.Duration, accept func(facts.Host) error) error {
	ctx, cancel := t.untilStopped(ctx)
	defer cancel()
	report := t.reportChanges()
	err := waitFor(ctx, limit, bootInterval, func(ctx context.Context) error {
		// A connection to a machine that went down without a word would only time out.
		t.host.Disconnect()
		found, detail := t.host.Probe(ctx, t.question), "waiting for it to boot"
		if found.Access == facts.Denied {
			detail = found.Problem
		}
		report(detail)
		switch {
		case found.Access != facts.Reachable:
			return errors.New(found.Problem)
		case found.BootID == bootID:
			return errors.New("it has not gone down")
		}
		return accept(found)
	})
	t.etcd.Reconnect()
	t.kube.Reconnect()
	if err != nil {
		return fmt.Errorf("the host has not come back: %w", err)
	}
	return nil
}
