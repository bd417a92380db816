package lab

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// install gives the host a blank disk: an overlay on the shared file system,
// with an identity of its own.
func (h *Host) install(ctx context.Context) error { return h.installOver(ctx, h.cache.rootFS()) }

func (h *Host) installOver(ctx context.Context, shared string) error {
	for _, name := range []string{"root", "disk", "disk/upper", "disk/work", "disk/containerd", "disk/kubelet"} {
		if err := os.Mkdir(h.path(name), 0o755); err != nil {
			return err
		}
		// Whatever the umask: upper's mode becomes that of the host's root.
		if err := os.Chmod(h.path(name), 0o755); err != nil {
			return err
		}
	}
	if err := h.mountDisk(ctx, shared); err != nil {
		return err
	}
	if err := h.writeIdentity(); err != nil {
		return err
	}
	if err := h.authorizeUsers(); err != nil {
		return err
	}
	return h.writeLabel()
}

func (h *Host) mountDisk(ctx context.Context, shared string) error {
	layers := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", shared, h.path("disk/upper"), h.path("disk/work"))
	if err := execute(ctx, "mount", "-t", "overlay", "-o", layers, "overlay", h.path("root")); err != nil {
		return fmt.Errorf("%w; set %s to a directory on ext4, XFS or Btrfs", err, cacheVariable)
	}
	return nil
}

func (h *Host) writeIdentity() (err error) {
	machineID := make([]byte, 16)
	rand.Read(machineID)
	for name, text := range map[string]string{
		"machine-id":  hex.EncodeToString(machineID),
		"hostname":    h.Name,
		"hosts":       "127.0.0.1 localhost\n::1 localhost\n127.0.1.1 " + h.Name,
		"resolv.conf": "nameserver " + Gateway, // nothing listens there, so look-ups fail at once
	} {
		path := h.path("root/etc", name)
		// mmdebstrap copies some of these from the machine, perhaps as links.
		if err := os.RemoveAll(path); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text+"\n"), 0o644); err != nil {
			return err
		}
		if err := os.Chmod(path, 0o644); err != nil {
			return err
		}
	}
	// Like a real host it has a second key, which known_hosts does not list.
	if err := writeECDSAKey(h.path("root/etc/ssh/ssh_host_ecdsa_key")); err != nil {
		return err
	}
	h.hostKey, err = writeEd25519Key(h.path("root/etc/ssh/ssh_host_ed25519_key"))
	return err
}

func (h *Host) authorizeUsers() error {
	key, err := os.ReadFile(h.cache.sshKey() + ".pub")
	if err != nil {
		return err
	}
	// The IDs are those in scripts/customize.sh.
	for user, id := range map[string]int{"ops": 1000, "guest": 1001} {
		dir := h.path("root/home", user, ".ssh")
		file := filepath.Join(dir, "authorized_keys")
		err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(file, key, 0o600), os.Chown(dir, id, id),
			os.Chown(file, id, id))
		if err != nil {
			return err
		}
	}
	return nil
}

// wipe removes the disk of a host that is off.
func (h *Host) wipe() error {
	if err := removeMountPoint(h.path("root")); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(h.path("disk")), os.RemoveAll(h.path(labelFile)))
}

// removeMountPoint unmounts and removes path, so far as it is mounted and exists.
func removeMountPoint(path string) error {
	if err := unmount(path); err != nil && !errors.Is(err, syscall.EINVAL) && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("unmount %s: %w", path, err)
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
