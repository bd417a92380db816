package lab

import (
	"context"
	"errors"
	"os"
)

// Disk is a copy of a host's disk at one moment. It lasts until the Lab that made it is closed.
type Disk struct{ dir, hostKey string }

// CopyDisk copies a host's disk as a hypervisor's snapshot does: a host that is on stands still meanwhile, and runs on.
func (l *Lab) CopyDisk(ctx context.Context, h *Host) (*Disk, error) {
	dir, err := os.MkdirTemp(l.cache.run(), "disk")
	if err != nil {
		return nil, err
	}
	disk := &Disk{dir: dir}
	l.mu.Lock()
	l.disks = append(l.disks, disk)
	l.mu.Unlock()
	return disk, h.do("copy the disk", func() (err error) {
		if h.running != nil {
			if _, err := output(h.runc(ctx, "pause", h.slot.id())); err != nil {
				return err
			}
			defer func() {
				_, resumeErr := output(h.runc(context.WithoutCancel(ctx), "resume", h.slot.id()))
				err = errors.Join(err, resumeErr)
			}()
		}
		disk.hostKey = h.hostKey
		return copyTree(ctx, h.path("disk"), disk.dir)
	})
}

// StartFrom is Start for one host that boots from a copy of a disk. It has a new address,
// and the host name, machine-id and host keys of the original.
func (l *Lab) StartFrom(ctx context.Context, disk *Disk, name string) (*Host, error) {
	hosts, err := l.start(ctx, func(h *Host, ctx context.Context) error { return h.RestoreDisk(ctx, disk) }, name)
	if err != nil {
		return nil, err
	}
	return hosts[0], nil
}

// RestoreDisk stops the host without warning, and boots it from a copy of a disk, at the same address.
func (h *Host) RestoreDisk(ctx context.Context, disk *Disk) error {
	return h.do("restore the disk", func() error {
		return h.bootFrom(ctx, func(ctx context.Context) error {
			if err := copyTree(ctx, disk.dir, h.path("disk")); err != nil {
				return err
			}
			if err := os.Mkdir(h.path("root"), 0o755); err != nil {
				return err
			}
			if err := h.mountDisk(ctx, h.cache.rootFS()); err != nil {
				return err
			}
			h.hostKey = disk.hostKey
			return h.writeLabel()
		})
	})
}

// copyTree keeps the device nodes and extended attributes in which an overlay records deletions.
func copyTree(ctx context.Context, from, to string) error {
	return execute(ctx, "cp", "--archive", "--one-file-system", "--reflink=auto", "--no-target-directory", from, to)
}
