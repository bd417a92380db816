package machine

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"keelson.dev/keelson/internal/artifact"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/ssh"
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
func (h Host) UnpackEtcd(ctx context.Context, restore state.Restore, members string, snapshot artifact.File, tool component.Binary, flags ...string) error {
	s := h.begin(claimed, "etcd")
	s.call("set --", restore.Token, members)
	s.call(`! unpacked "$@" || echo unpacked`)
	if output, err := h.run(ctx, s, nil); err != nil || output != "" {
		return err
	}
	s = h.begin(claimed, "etcd")
	s.call("unpack_etcd", append([]string{restore.Token, members, snapshot.SHA256, strconv.FormatInt(restore.Bump, 10), tool.Path()}, flags...)...)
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

// HostSnapshot is a scheduled snapshot on an etcd host.
type HostSnapshot struct {
	Name    string
	Size    int64
	Seconds float64
}

// Snapshots lists the scheduled snapshots on the machine.
func (m *Machine) Snapshots(ctx context.Context) ([]HostSnapshot, error) {
	s := &script{}
	s.set("dir", component.SnapshotDir(m.Facts().Marker.ClusterID))
	s.call(`[ ! -d "$dir" ] || find "$dir" -maxdepth 1 -name 'scheduled-*.db' -printf '%f %s %T@\n'`)
	output, err := m.run(ctx, s, nil)
	var found []HostSnapshot
	for line := range strings.Lines(output) {
		var one HostSnapshot
		if _, err := fmt.Sscan(line, &one.Name, &one.Size, &one.Seconds); err == nil {
			one.Name = strings.TrimSuffix(one.Name, ".db")
			found = append(found, one)
		}
	}
	return found, err
}

// ReadSnapshot streams one of them.
func (m *Machine) ReadSnapshot(ctx context.Context, name string, to io.Writer) error {
	s := &script{}
	s.call("cat --", component.SnapshotDir(m.Facts().Marker.ClusterID)+"/"+name+".db")
	return m.link.Run(ctx, ssh.Command{Script: s.text.String(), Stdout: to})
}
