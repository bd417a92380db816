package hostwork

import (
	"context"
	"fmt"
	"slices"

	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/run/backups"
	"keelson.dev/keelson/executor/internal/run/etcdwork"
	"keelson.dev/keelson/executor/internal/run/install"
	"keelson.dev/keelson/executor/internal/run/kubework"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/spec"
)

// Remove leaves etcd, stops, deletes the Node and cleans, in that order, so that nothing that is gone registers again.
func Remove(ctx context.Context, t *run.Task, o *op.Remove) error {
	if t.Role == spec.RoleEtcd && !o.Teardown {
		// A failing disk must not keep its member in etcd. The purge tries again, and waits for it.
		t.ReportError(backups.PassOnSnapshots(ctx, t))
		if t.APIServer == op.APIServerStops {
			if err := t.Remote.Stop(ctx, []component.Name{component.APIServer}); err != nil {
				return err
			}
		}
		if err := etcdwork.LeaveEtcd(ctx, t); err != nil {
			return err
		}
	}
	if !t.Absent {
		if err := t.Remote.Stop(ctx, o.Components); err != nil {
			return err
		}
	}
	if t.Role == spec.RoleControlPlane && !o.Teardown && !t.Absent {
		// This only hastens what the leases' running out does anyway.
		_ = wait.Within(ctx, wait.SettleLimit, func(ctx context.Context) error {
			return t.Kube.ClearLeaders(ctx, t.Host)
		})
	}
	if o.Unregister && !o.Teardown {
		if err := kubework.DeleteNode(ctx, t); err != nil {
			return err
		}
	}
	if t.Absent || o.OnlyStop {
		return nil
	}
	// The files that an adoption has saved hold the cluster's keys.
	if saved := t.Remote.Facts().Saved; saved != "" && o.Final {
		if err := t.Remote.DropSaved(ctx, saved); err != nil {
			return err
		}
	}
	err := t.Remote.Clean(ctx, o.Components, o.Leftover)
	if err != nil || slices.Contains(o.Components, component.Identity) {
		return err
	}
	return install.Converge(ctx, t, []component.Name{component.Identity}, nil)
}

// Purge deletes the data that a removal left on a host.
func Purge(ctx context.Context, t *run.Task, o *op.Purge) error {
	if cluster := t.StateNow().Cluster; cluster.Phase.Exists() && !o.Leftover.Purge {
		if err := backups.PassOnSnapshots(ctx, t); err != nil {
			return fmt.Errorf("nothing is deleted while %s may have the only copy of a snapshot: %w; "+
				"fix that, or delete the snapshot there", component.SnapshotDir(cluster.ID), err)
		}
	}
	return wait.Within(ctx, wait.StartLimit, func(ctx context.Context) error { return t.Remote.Purge(ctx, o.Leftover) })
}
