package executor

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"

	"keelson.dev/keelson/internal/artifact"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/state"
)

func (t *task) restoring() (restore state.Restore) {
	t.Journal.View(func(current *state.State) { restore = *current.Cluster.Restore })
	return restore
}

func (t *task) unpack(ctx context.Context) error {
	saved, err := t.Snapshots.Fetch(ctx, t.Snapshot)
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
	return t.host.UnpackEtcd(ctx, t.restoring(), initialCluster(t.Founders), file, tool,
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
