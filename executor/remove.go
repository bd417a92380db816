package executor

import (
	"context"
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/spec"
)

// remove leaves etcd, stops, deletes the Node and cleans, in that order, so that nothing that is gone registers again.
func (t *task) remove(ctx context.Context, o *op.Remove) error {
	if t.Role == spec.RoleEtcd && !o.Teardown {
		if err := t.passOnSnapshots(ctx); err != nil {
			return err
		}
		if err := t.leaveEtcd(ctx); err != nil {
			return err
		}
	}
	if !t.Absent {
		if err := t.host.Stop(ctx, o.Components); err != nil {
			return err
		}
	}
	if t.Role == spec.RoleControlPlane && !o.Teardown && !t.Absent {
		// This only hastens what the leases' running out does anyway.
		_ = within(ctx, settleLimit, func(ctx context.Context) error { return t.kube.ClearLeaders(ctx, t.Host) })
	}
	if o.Unregister && !o.Teardown {
		if err := t.deleteNode(ctx); err != nil {
			return err
		}
	}
	if t.Absent {
		return nil
	}
	if err := t.host.Clean(ctx, o.Components, o.Leftover); err != nil || slices.Contains(o.Components, component.Identity) {
		return err
	}
	return t.converge(ctx, []component.Name{component.Identity}, nil)
}

func (t *task) purge(ctx context.Context, o *op.Purge) error {
	return within(ctx, startLimit, func(ctx context.Context) error { return t.host.Purge(ctx, o.Leftover) })
}

func (t *task) deleteNode(ctx context.Context) error {
	return within(ctx, apiLimit, func(ctx context.Context) error { return t.kube.DeleteNode(ctx, t.Host) })
}
