package executor

import (
	"context"
	"fmt"
	"time"

	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/run/addonwork"
	"keelson.dev/keelson/executor/internal/run/adoptwork"
	"keelson.dev/keelson/executor/internal/run/backups"
	"keelson.dev/keelson/executor/internal/run/cephwork"
	"keelson.dev/keelson/executor/internal/run/etcdwork"
	"keelson.dev/keelson/executor/internal/run/handover"
	"keelson.dev/keelson/executor/internal/run/hooks"
	"keelson.dev/keelson/executor/internal/run/hostwork"
	"keelson.dev/keelson/executor/internal/run/install"
	"keelson.dev/keelson/executor/internal/run/kubework"
	"keelson.dev/keelson/executor/internal/run/pluginwork"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
)

// act hands the operation to its runner.
func act(ctx context.Context, t *run.Task) error {
	switch o := t.Op.(type) {
	case *op.Gate, *op.SkipHook, *op.EndRestore, *op.EndUndo:
		return nil
	case *op.Hook:
		if len(o.Awaits) == 0 {
			return nil
		}
		return hostwork.Verify(ctx, t, o.Awaits)
	case *op.Fetch:
		return install.Fetch(ctx, t, o)
	case *op.Stage:
		return install.Stage(ctx, t, o)
	case *op.Prepare:
		return install.Prepare(ctx, t, o)
	case *op.Add:
		return hostwork.Add(ctx, t, o)
	case *op.Register:
		return hostwork.Register(ctx, t, o.Components)
	case *op.Verify:
		return hostwork.Verify(ctx, t, o.Components)
	case *op.Prove:
		return hostwork.Prove(ctx, t, o)
	case *op.Swap:
		return adoptwork.Swap(ctx, t, o)
	case *op.ProveSwap:
		return adoptwork.ProveSwap(ctx, t)
	case *op.Claim:
		return install.Claim(ctx, t)
	case *op.TakeDown:
		return adoptwork.TakeDown(ctx, t)
	case *op.GiveBack:
		return adoptwork.GiveBack(ctx, t)
	case *op.Unstage:
		return adoptwork.Unstage(ctx, t)
	case *op.DropSaved:
		return adoptwork.DropSaved(ctx, t)
	case *op.EndAdoption:
		return adoptwork.EndAdoption(t)
	case *op.CheckAddress:
		return hostwork.CheckAddress(ctx, t, o)
	case *op.AwaitHolder:
		return hostwork.AwaitHolder(ctx, t, o)
	case *op.ChooseNetwork:
		return hostwork.ChooseNetwork(ctx, t, o)
	case *op.MoveNetwork:
		return hostwork.MoveNetwork(ctx, t, o)
	case *op.GatePlugin:
		return pluginwork.Gate(ctx, t, o)
	case *op.LeaveRoutes:
		return pluginwork.LeaveRoutes(ctx, t)
	case *op.TakePlugin:
		return pluginwork.TakePlugin(ctx, t, o)
	case *op.LeavePlugin:
		return pluginwork.LeavePlugin(ctx, t)
	case *op.TakeRoutes:
		return pluginwork.TakeRoutes(ctx, t)
	case *op.EndPluginMove:
		return pluginwork.End(ctx, t, o)
	case *op.Configure:
		return hostwork.Configure(ctx, t, o)
	case *op.Upgrade:
		return hostwork.Upgrade(ctx, t, o)
	case *op.Renew:
		return hostwork.Renew(ctx, t, o)
	case *op.Rotate:
		return kubework.Rotate(ctx, t)
	case *op.Label:
		return kubework.Label(ctx, t)
	case *op.Cordon:
		return kubework.Cordon(ctx, t)
	case *op.DeleteNode:
		return kubework.DeleteNode(ctx, t)
	case *op.Drain:
		return hostwork.Drain(ctx, t, o)
	case *op.Uncordon:
		return hostwork.Uncordon(ctx, t, o)
	case *op.Reboot:
		return hostwork.Reboot(ctx, t, o)
	case *op.Reimage:
		return hostwork.AwaitReimage(ctx, t, o)
	case *op.Addons:
		return addonwork.Apply(ctx, t, o)
	case *op.AwaitAddon:
		return addonwork.Await(ctx, t, o)
	case *op.Deploy:
		return addonwork.Deploy(ctx, t, o)
	case *op.RepairRelease:
		return addonwork.Repair(ctx, t, o)
	case *op.Uninstall:
		return addonwork.Uninstall(ctx, t, o)
	case *op.PlaceKubeProxy:
		return handover.PlaceKubeProxy(ctx, t, o)
	case *op.TakeOverDNS:
		return handover.TakeOverDNS(ctx, t, o)
	case *op.RemoveInstaller:
		return handover.RemoveInstaller(ctx, t, o)
	case *op.Withdraw:
		return handover.Withdraw(ctx, t, o)
	case *op.CephOut:
		return cephwork.EmptyOSDs(ctx, t, o)
	case *op.CephStop:
		return cephwork.StopCeph(ctx, t, o)
	case *op.CephPurge:
		return cephwork.PurgeOSDs(ctx, t, o)
	case *op.CephStart:
		return cephwork.StartCeph(ctx, t, o)
	case *op.CephWait:
		return cephwork.AwaitCeph(ctx, t)
	case *op.Remove:
		return hostwork.Remove(ctx, t, o)
	case *op.FinishCleanup:
		return hostwork.Remove(ctx, t, &o.Remove)
	case *op.Purge:
		return hostwork.Purge(ctx, t, o)
	case *op.Snapshot:
		return backups.TakeSnapshot(ctx, t, o)
	case *op.Compact:
		return etcdwork.Compact(ctx, t)
	case *op.Defragment:
		return etcdwork.Defragment(ctx, t)
	case *op.Disarm:
		return etcdwork.Disarm(ctx, t)
	case *op.Stop:
		return t.Remote.Stop(ctx, o.Components)
	case *op.Unpack:
		return backups.Unpack(ctx, t, o)
	case *op.Recover:
		return backups.RecoverEtcd(ctx, t)
	case *op.Restore:
		return t.Remote.RestoreEtcd(ctx, t.Restoring().Token)
	case *op.Downgrade:
		return backups.Downgrade(ctx, t, o)
	case *op.ResetTrust:
		return backups.ResetTrust(ctx, t)
	case *op.RefreshPods:
		return backups.RefreshPods(ctx, t)
	}
	return fmt.Errorf("the action %q is unknown", t.Action())
}

// withHooks runs the step's action between its hooks.
func withHooks(ctx context.Context, t *run.Task) error {
	if t.Hidden() {
		return nil
	}
	if t.Machine.Entry.Name != "" {
		clusterID, dataDirs := t.Layout.ClusterID, t.Layout.Spec.DataDirs
		if finish, is := t.Op.(*op.FinishCleanup); is {
			clusterID, dataDirs = finish.Cleanup.ClusterID, finish.Cleanup.DataDirs
		}
		t.Remote = t.MachineAt(t.Machine.Entry).As(clusterID, t.Host, dataDirs).Under(t.Epoch)
	}
	// The marker is the first thing on a host, and the last.
	if step.Is[*op.Prepare](t.Step) {
		if err := install.Claim(ctx, t); err != nil {
			return err
		}
	}
	if err := etcdwork.DropRewoundData(ctx, t); err != nil {
		return err
	}
	if err := hooks.RunAll(ctx, t, t.Pre); err != nil {
		return err
	}
	t.CephBegan = time.Now()
	limit := wait.ActionLimit + t.Layout.Spec.Drain.Timeout.Duration + 2*t.Layout.Spec.Storage.Ceph.Deadline()
	if t.Effects().Waits {
		// Each of an add-on's waits has the add-on's own timeout, and a chart can have any number of hooks.
		for _, addon := range t.Layout.Spec.Addons {
			limit = max(limit, 10*addon.Deadline())
		}
	}
	if err := wait.Within(ctx, limit, func(ctx context.Context) error { return act(ctx, t) }); err != nil {
		return err
	}
	if err := hooks.RunAll(ctx, t, t.Post); err != nil {
		return err
	}
	if remove := op.RemovalIn(t.Op); remove != nil && remove.Final && !t.Absent {
		return wait.Within(ctx, wait.StartLimit, t.Remote.Unclaim)
	}
	return nil
}
