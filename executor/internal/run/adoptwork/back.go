package adoptwork

import (
	"context"
	"fmt"
	"slices"

	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/run/etcdwork"
	"keelson.dev/keelson/executor/internal/run/handover"
	"keelson.dev/keelson/executor/internal/run/kubework"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// GiveBack starts the old installer's components again, and waits until they work.
func GiveBack(ctx context.Context, t *run.Task) error {
	if err := etcdwork.PrepareToStop(ctx, t); err != nil {
		return err
	}
	if err := Unstage(ctx, t); err != nil {
		return err
	}
	if err := awaitMember(ctx, t); err != nil {
		return err
	}
	if slices.Contains(t.Machine.Roles, spec.RoleControlPlane) {
		err := wait.Until(ctx, wait.StartLimit, wait.PollInterval, func(ctx context.Context) error {
			return t.CheckOldServer(ctx, t.Machine.Entry)
		})
		if err != nil {
			return fmt.Errorf("the API server of %s is not ready: %w", installerOf(t), err)
		}
	}
	return returnNode(ctx, t)
}

// Unstage takes Keelson off the host, and puts back whatever of the old installer's it has saved.
func Unstage(ctx context.Context, t *run.Task) error {
	if err := t.Remote.GiveBack(ctx, installerOf(t)); err != nil {
		return err
	}
	return t.Reprobe(ctx)
}

func returnNode(ctx context.Context, t *run.Task) error {
	takeover := recordOf(t).Takeover
	if takeover.NoNode {
		return kubework.DeleteNode(ctx, t)
	}
	if err := awaitKubelet(ctx, t); err != nil {
		return err
	}
	err := kubework.AwaitNode(ctx, t, "become Ready", func(node facts.Node) bool {
		return node.Joined(t.Layout.Spec.Network.Plugin)
	})
	if err != nil {
		return err
	}
	if err := handover.ReturnKubeProxy(ctx, t); err != nil {
		return err
	}
	return wait.Within(ctx, wait.APILimit, func(ctx context.Context) error {
		return t.Kube.ReleaseMeta(ctx, t.Host, takeover.Added)
	})
}
