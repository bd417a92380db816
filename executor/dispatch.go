package executor

import (
	"context"
	"fmt"

	"keelson.dev/keelson/internal/op"
)

// act hands the operation to its runner.
func (t *task) act(ctx context.Context) error {
	switch o := t.Op.(type) {
	case *op.Gate, *op.Hook, *op.SkipHook, *op.EndRestore:
		return nil
	case *op.Fetch:
		return t.fetch(ctx, o)
	case *op.Stage:
		return t.stage(ctx, o.Components, nil)
	case *op.Prepare:
		return t.prepare(ctx, o)
	case *op.Add:
		return t.add(ctx, o)
	case *op.Register:
		return t.register(ctx, o.Components)
	case *op.Verify:
		return t.verify(ctx, o.Components)
	case *op.Configure:
		return t.configure(ctx, o)
	case *op.Upgrade:
		return t.upgrade(ctx, o)
	case *op.Renew:
		return t.renew(ctx, o)
	case *op.Rotate:
		return t.rotate(ctx)
	case *op.Label:
		return t.label(ctx)
	case *op.Cordon:
		return t.cordon(ctx)
	case *op.DeleteNode:
		return t.deleteNode(ctx)
	case *op.Drain:
		return t.drain(ctx, o)
	case *op.Uncordon:
		return t.release(ctx, o)
	case *op.Reboot:
		return t.reboot(ctx, o)
	case *op.Reimage:
		return t.awaitReimage(ctx, o)
	case *op.Addons:
		return t.applyAddons(ctx, o)
	case *op.CephOut:
		return t.emptyOSDs(ctx, o)
	case *op.CephStop:
		return t.stopCeph(ctx, o)
	case *op.CephPurge:
		return t.purgeOSDs(ctx, o)
	case *op.CephStart:
		return t.startCeph(ctx, o)
	case *op.CephWait:
		return t.awaitCeph(ctx)
	case *op.Remove:
		return t.remove(ctx, o)
	case *op.FinishCleanup:
		return t.remove(ctx, &o.Remove)
	case *op.Purge:
		return t.purge(ctx, o)
	case *op.Snapshot:
		return t.takeSnapshot(ctx, o)
	case *op.Compact:
		return t.compact(ctx)
	case *op.Defragment:
		return t.defragment(ctx)
	case *op.Disarm:
		return t.disarm(ctx)
	case *op.Stop:
		return t.host.Stop(ctx, o.Components)
	case *op.Unpack:
		return t.unpack(ctx, o)
	case *op.Recover:
		return t.recoverEtcd(ctx)
	case *op.Restore:
		return t.host.RestoreEtcd(ctx, t.restoring().Token)
	case *op.Downgrade:
		return t.downgrade(ctx, o)
	case *op.ResetTrust:
		return t.resetTrust(ctx)
	case *op.RefreshPods:
		return t.refreshPods(ctx)
	}
	return fmt.Errorf("the action %q is unknown", t.Action())
}
