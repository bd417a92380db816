package backups

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"slices"

	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/run/etcdwork"
	"keelson.dev/keelson/executor/internal/run/install"
	"keelson.dev/keelson/internal/artifact"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
)

// Unpack prepares a member's data from a snapshot, while the old member still runs.
func Unpack(ctx context.Context, t *run.Task, o *op.Unpack) error {
	saved, err := t.FetchSnapshot(ctx, t.Snapshots, o.Snapshot, t.StateNow(), t.Layout.Keys)
	if err != nil {
		return err
	}
	file, err := describeFile(saved.Path)
	if err != nil {
		return err
	}
	tool := component.EtcdTool(t.Machine.EtcdVersion)
	if err := install.PutBinaries(ctx, t, []component.Binary{tool}); err != nil {
		return err
	}
	return t.Remote.UnpackEtcd(ctx, t.Restoring(), etcdwork.InitialCluster(o.InitialCluster), file, tool,
		"--name", t.Host, "--initial-advertise-peer-urls", facts.PeerURL(t.Address()))
}

func describeFile(path string) (artifact.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return artifact.File{}, err
	}
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	return artifact.File{Path: path, SHA256: hex.EncodeToString(hash.Sum(nil)), Size: size}, err
}

// Downgrade starts nothing: whatever starts the components next renders them with the versions that the step records.
func Downgrade(ctx context.Context, t *run.Task, o *op.Downgrade) error {
	if t.Absent {
		return nil
	}
	if err := t.Remote.Stop(ctx, o.Components); err != nil {
		return err
	}
	if err := t.Remote.ForgetReleases(ctx, o.Components); err != nil {
		return err
	}
	if slices.Contains(o.Components, component.Etcd) {
		if err := t.Remote.PruneBinaries(ctx, "etcd", t.Machine.EtcdVersion); err != nil {
			return err
		}
	}
	return t.Remote.PruneBinaries(ctx, "kubernetes", t.Machine.AgentVersion, t.Machine.ControlPlaneVersion)
}
