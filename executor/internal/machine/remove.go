package machine

import (
	"context"
	"errors"
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/state"
)

func lastFirst(names []component.Name) []component.Name {
	names = slices.DeleteFunc(slices.Clone(names), func(name component.Name) bool { return name == component.Identity })
	slices.Reverse(names)
	return names
}

// Stop stops and disables components, but for containerd.
func (h Host) Stop(ctx context.Context, names []component.Name) error {
	s := h.begin(claimed, "clean")
	stopped := s.stop(lastFirst(names))
	// From here on, nothing should count on them.
	h.edit(func(host *facts.Host) {
		for _, name := range stopped {
			delete(host.Units, name.Unit())
		}
	})
	return h.do(ctx, s)
}

// stop leaves the order to systemd, but that the floating address is gone before the control plane begins to stop.
// containerd goes on, because Clean needs it and it may be the host's own.
func (s *script) stop(names []component.Name) (stopped []component.Name) {
	for _, name := range names {
		if name != component.Containerd {
			s.call("to_stop", string(name), name.Unit())
			stopped = append(stopped, name)
		}
		if name == component.VirtualIP {
			s.call("stop_units")
		}
	}
	s.call("stop_units")
	return stopped
}

// Clean takes stopped components off the host. The marker stays. leftover is nil unless etcd's data is left for later.
func (h Host) Clean(ctx context.Context, names []component.Name, leftover *state.Leftover) error {
	s := h.begin(claimed, "etcd", "clean", "purge")
	for _, name := range lastFirst(names) {
		if name == component.System {
			s.call("restore_sysctls")
		}
		s.call("forget", string(name))
	}
	if leftover != nil {
		s.call("label_etcd_data", leftover.ClusterID)
	}
	s.call("systemctl daemon-reload")
	if err := h.do(ctx, s); err != nil {
		return err
	}
	h.edit(func(host *facts.Host) {
		for _, name := range lastFirst(names) {
			component.Forget(host, name)
		}
	})
	return nil
}

// Unclaim takes off the binaries, the directories and the marker.
func (h Host) Unclaim(ctx context.Context) error {
	s := h.begin(claimed, "clean")
	s.call("unclaim")
	return h.do(ctx, s)
}

// Purge deletes a cluster's etcd data and snapshots from a machine that is no member. It needs no marker, and leaves no
// file.
func (m *Machine) Purge(ctx context.Context, leftover state.Leftover) error {
	s := &script{}
	s.set("etcd_dir", leftover.EtcdDir)
	s.include("common", "connected", "clean", "purge")
	s.call("purge", leftover.ClusterID, component.SnapshotDir(leftover.ClusterID))
	return m.do(ctx, s)
}

// Reboot asks for a reboot, and does not wait for it.
func (h Host) Reboot(ctx context.Context) error {
	s := h.begin(claimed)
	// With /run/nextroot set up, systemd would keep the kernel, and so the boot ID by which a reboot is seen.
	s.call("SYSTEMCTL_SKIP_AUTO_SOFT_REBOOT=1 systemctl reboot --no-block")
	if err := h.do(ctx, s); err != nil && !errors.Is(err, ssh.ErrLinkLost) {
		return err
	}
	return nil
}
