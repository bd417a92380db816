// Package kubework carries out what needs only the Kubernetes API: drains, labels and the rotation of keys.
package kubework

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/executor/internal/kube"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/run/cephwork"
	"keelson.dev/keelson/executor/internal/run/etcdwork"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/state"
)

// Cordon keeps new pods off the host's Node.
func Cordon(ctx context.Context, t *run.Task) error {
	return wait.Within(ctx, wait.APILimit, func(ctx context.Context) error { return t.Kube.Cordon(ctx, t.Host) })
}

// Uncordon lifts Keelson's own cordon.
func Uncordon(ctx context.Context, t *run.Task) error {
	return wait.Within(ctx, wait.APILimit, func(ctx context.Context) error { return t.Kube.Uncordon(ctx, t.Host) })
}

// Drain leaves the host whole, and open to pods again, when its pods do not go in time.
func Drain(ctx context.Context, t *run.Task, o *op.Drain) error {
	if _, err := etcdwork.SpareMember(ctx, t); err != nil {
		return err
	}
	if err := cephwork.CephStopped(ctx, t, o); err != nil {
		return err
	}
	if err := Cordon(ctx, t); err != nil {
		return err
	}
	draining, cancel := t.UntilStopped(ctx)
	defer cancel()
	err := t.Kube.Drain(draining, t.Host, kube.DrainOptions{
		Timeout: t.Layout.Spec.Drain.Timeout.Duration, KubeletGone: t.KubeletGone, Progress: reportPods(t),
		MayDelete: func(pod string) bool { return o.Rollback || slices.Contains(o.Unmanaged, pod) },
	})
	if err == nil {
		return nil
	}
	if failed := Uncordon(ctx, t); failed != nil {
		return errors.Join(err, failed)
	}
	if errors.Is(err, kube.ErrUnmanaged) {
		return run.Outdated(err.Error())
	}
	return fmt.Errorf(
		"%w. The host is left as it was; make room for these pods, relax their budgets, or raise drain.timeout", err)
}

// reportPods tells of the budgets that keep pods from going, or else of the pods.
func reportPods(t *run.Task) func(kube.Remaining) {
	report := t.ReportWaits()
	return func(left kube.Remaining) {
		if len(left.Budgets) > 0 {
			report(state.WaitBudget, left.Why, left.Budgets...)
		} else {
			report(state.WaitPods, left.Why, left.Pods...)
		}
	}
}

// Label gives the host's Node its labels, taints and pod CIDR.
func Label(ctx context.Context, t *run.Task) error {
	return wait.Within(ctx, wait.APILimit, func(ctx context.Context) error {
		var group errgroup.Group
		if t.Machine.PodCIDR.IsValid() {
			parts := t.Layout.Spec.Network.NodeRanges(t.Machine.PodCIDR).All()
			group.Go(func() error { return t.Kube.SetPodCIDR(ctx, t.Host, parts...) })
		}
		group.Go(func() error { return t.Kube.SetMeta(ctx, t.Host, t.Machine.NodeMeta()) })
		return group.Wait()
	})
}

// AwaitNode waits for a condition of the host's Node. Its error ends with the kubelet's journal.
func AwaitNode(ctx context.Context, t *run.Task, what string, condition func(facts.Node) bool) error {
	err := wait.Within(ctx, wait.StartLimit, func(ctx context.Context) error {
		_, err := t.Kube.WaitNode(ctx, t.Host, condition)
		return err
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("the Node did not %s: %w. The kubelet's journal ends:\n%s",
			what, err, t.Remote.Journal(ctx, component.Kubelet.Unit()))
	}
	return err
}

// DeleteNode deletes the host's Node, and leaves the machine alone.
func DeleteNode(ctx context.Context, t *run.Task) error {
	return wait.Within(ctx, wait.APILimit, func(ctx context.Context) error { return t.Kube.DeleteNode(ctx, t.Host) })
}
