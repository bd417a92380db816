package executor

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"maps"
	"os"
	"slices"

	"keelson.dev/keelson/internal/artifact"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/state"
)

func (t *task) restoring() (restore state.Restore) {
	t.Journal.View(func(current *state.State) { restore = *current.Cluster.Restore })
	return restore
}

// stateNow is a copy that later steps do not change.
func (t *task) stateNow() *state.State {
	var copied state.State
	t.Journal.View(func(current *state.State) {
		copied = *current
		copied.Hosts = maps.Clone(current.Hosts)
	})
	return &copied
}

func (t *task) unpack(ctx context.Context, o *op.Unpack) error {
	saved, err := t.FetchSnapshot(ctx, t.Snapshots, o.Snapshot, t.stateNow(), t.Layout.Keys)
	if err != nil {
		return err
	}
	file, err := describeFile(saved.Path)
	if err != nil {
		return err
	}
	tool := component.EtcdTool(t.Machine.EtcdVersion)
	if err := t.putBinaries(ctx, []component.Binary{tool}); err != nil {
		return err
	}
	return t.host.UnpackEtcd(ctx, t.restoring(), initialCluster(o.Founders), file, tool,
		"--name", t.Host, "--initial-advertise-peer-urls", facts.PeerURL(t.address()))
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

// downgrade starts nothing: whatever starts the components next renders them with the versions that the step records.
func (t *task) downgrade(ctx context.Context, o *op.Downgrade) error {
	if t.Absent {
		return nil
	}
	if err := t.host.Stop(ctx, o.Components); err != nil {
		return err
	}
	if err := t.host.ForgetReleases(ctx, o.Components); err != nil {
		return err
	}
	if slices.Contains(o.Components, component.Etcd) {
		if err := t.host.PruneBinaries(ctx, "etcd", t.Machine.EtcdVersion); err != nil {
			return err
		}
	}
	return t.host.PruneBinaries(ctx, "kubernetes", t.Machine.AgentVersion, t.Machine.ControlPlaneVersion)
}
