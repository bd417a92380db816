package hostwork

import (
	"context"

	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/run/etcdwork"
	"keelson.dev/keelson/executor/internal/run/install"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/spec"
)

// Configure applies new settings to components that are installed.
func Configure(ctx context.Context, t *run.Task, o *op.Configure) error {
	if t.Role == spec.RoleEtcd {
		return etcdwork.RestartMember(ctx, t, o)
	}
	return install.Converge(ctx, t, o.Components, nil)
}

// Upgrade applies a new version, and deletes the old binaries.
func Upgrade(ctx context.Context, t *run.Task, o *op.Upgrade) error {
	if err := Configure(ctx, t, &o.Configure); err != nil {
		return err
	}
	if t.Role == spec.RoleEtcd {
		return t.Remote.PruneBinaries(ctx, "etcd", t.Machine.EtcdVersion)
	}
	if t.Role == "" {
		return t.Remote.PruneBinaries(ctx, "kubernetes", t.Machine.AgentVersion, t.Machine.ControlPlaneVersion)
	}
	return nil
}
