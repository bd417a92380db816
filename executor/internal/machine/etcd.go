package machine

import (
	"context"
	"fmt"
	"strconv"

	"keelson.dev/keelson/internal/artifact"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/state"
)

// SetEtcdAside stops etcd, and renames its data so that the host can join afresh.
func (h Host) SetEtcdAside(ctx context.Context) error {
	s := h.begin(claimed, "etcd")
	s.call("set_etcd_aside")
	if err := h.do(ctx, s); err != nil {
		return err
	}
	h.edit(func(host *facts.Host) {
		host.EtcdData = false
		delete(host.Units, component.Etcd.Unit())
	})
	return nil
}

// UnpackEtcd makes a member of a snapshot beside the host's data, unless this restore has done so already.
func (h Host) UnpackEtcd(
	ctx context.Context,
	restore state.Restore,
	members string,
	snapshot artifact.File,
	tool component.Binary,
	flags ...string,
) error {
	s := h.begin(claimed, "etcd")
	s.call("set --", restore.Token, members)
	s.call(`! unpacked "$@" || echo unpacked`)
	if output, err := h.run(ctx, s, nil); err != nil || output != "" {
		return err
	}
	s = h.begin(claimed, "etcd")
	s.call("unpack_etcd", append([]string{
		restore.Token, members, snapshot.SHA256, strconv.FormatInt(restore.Bump, 10), tool.Path(),
	}, flags...)...)
	return h.send(ctx, s, snapshot.Path)
}

// RestoreEtcd sets the member's data aside, and puts what UnpackEtcd made in its place.
func (h Host) RestoreEtcd(ctx context.Context, token string) error {
	s := h.begin(claimed, "etcd")
	s.call("restore_etcd", token)
	if err := h.do(ctx, s); err != nil {
		return err
	}
	h.edit(func(host *facts.Host) { host.EtcdData = true })
	return nil
}

// EtcdDiskFree is how many bytes root can still write on the file system of etcd's data.
func (h Host) EtcdDiskFree(ctx context.Context) (int64, error) {
	s := h.begin(claimedOrBlank)
	s.call(`stat -f -c '%f %S' -- "$etcd_dir"`)
	output, err := h.run(ctx, s, nil)
	var blocks, blockSize int64
	if err == nil {
		_, err = fmt.Sscan(output, &blocks, &blockSize)
	}
	if err != nil {
		return 0, fmt.Errorf("read the free space of %s: %w", h.dataDirs.Etcd, err)
	}
	return blocks * blockSize, nil
}
