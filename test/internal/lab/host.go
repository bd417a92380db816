package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
)

// Host is one machine in the lab. Its methods may be called concurrently, and
// those that set a state do nothing when it already holds.
type Host struct {
	Name    string
	Address netip.Addr

	cache   cache
	slot    slot
	segment segment

	mu        sync.Mutex
	mtu       int // zero for Ethernet's
	hostKey   string
	running   *boot // nil while the host is off
	destroyed bool
}

func (h *Host) path(parts ...string) string {
	return h.cache.run("hosts", h.slot.id(), filepath.Join(parts...))
}

// do makes one change at a time, and names the host in its error.
func (h *Host) do(action string, change func() error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.destroyed {
		return fmt.Errorf("host %s: %s: it was destroyed", h.Name, action)
	}
	if err := change(); err != nil {
		return fmt.Errorf("host %s: %s: %w", h.Name, action, err)
	}
	return nil
}

// Run runs a script as root under `bash -e`, and returns its standard output.
// An error quotes both streams. It does not use the network, so it works on a
// host that is cut off. Use systemd-run for what should outlive the script.
func (h *Host) Run(ctx context.Context, script string) (string, error) {
	return h.Feed(ctx, script, nil)
}

// Feed is Run for a script that reads its standard input.
func (h *Host) Feed(ctx context.Context, script string, input io.Reader) (string, error) {
	cmd := h.script(ctx, script)
	cmd.Stdin = input
	out, err := output(cmd)
	if err != nil {
		return out, fmt.Errorf("host %s: %w", h.Name, errors.Join(err, context.Cause(ctx)))
	}
	return out, nil
}

func (h *Host) run(ctx context.Context, script string) (string, error) {
	return output(h.script(ctx, script))
}

func (h *Host) script(ctx context.Context, script string) *exec.Cmd {
	cmd := h.runc(ctx, "exec", h.slot.id(), "/bin/bash", "-ec", script)
	// runc passes this on to the script, which a kill would leave running.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

func (h *Host) runc(ctx context.Context, args ...string) *exec.Cmd {
	return command(ctx, "runc", append([]string{"--root", h.cache.run("runc")}, args...)...)
}

// PowerOff stops the host without warning to it or its peers. The disk is kept.
func (h *Host) PowerOff(ctx context.Context) error {
	return h.do("power off", func() error { return h.stop(ctx) })
}

// PowerOn boots the host, and returns when systemd and sshd answer. It does not
// wait for other units, which may need hosts that are still off.
func (h *Host) PowerOn(ctx context.Context) error {
	return h.do("power on", func() error { return h.powerOn(ctx) })
}

// Reinstall boots the host from a blank disk, with a new machine-id and host
// keys and the same address. known_hosts keeps the old key until Trust.
func (h *Host) Reinstall(ctx context.Context) error {
	return h.do("install", func() error { return h.bootFrom(ctx, h.install) })
}

// bootFrom boots the host from the disk that install puts in place of its own.
func (h *Host) bootFrom(ctx context.Context, install func(context.Context) error) error {
	if err := h.stop(ctx); err != nil {
		return err
	}
	if err := h.wipe(); err != nil {
		return err
	}
	if err := install(ctx); err != nil {
		return err
	}
	return h.powerOn(ctx)
}

// Destroy removes the host for good, even when ctx has ended, as a test's has
// by the time of its cleanup. The address is not used again.
func (h *Host) Destroy(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.destroyed {
		return nil
	}
	err := h.stop(ctx)
	if err == nil {
		err = errors.Join(h.wipe(), h.untrust(ctx))
	}
	if err != nil {
		return fmt.Errorf("host %s: destroy: %w", h.Name, err)
	}
	h.destroyed = true
	return nil
}
