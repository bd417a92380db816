package lab

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

// powerTimeout is generous, since the machine may be shared.
const powerTimeout = 2 * time.Minute

// shutdownNote is where a host says why it stopped; see scripts/customize.sh.
const shutdownNote = "root/.lab-shutdown"

const readyScript = `
until systemctl -q is-active systemd-user-sessions && systemctl -q is-active ssh; do sleep 0.05; done 2>/dev/null`

// boot is one life of a host's container.
type boot struct {
	cgroup string
	ended  chan struct{}
}

// The methods in this file expect h.mu to be held, but for afterShutdown.

func (h *Host) powerOn(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, powerTimeout)
	defer cancel()
	if h.running != nil && h.running.hasEnded() {
		if err := h.stop(ctx); err != nil {
			return err
		}
	}
	if h.running == nil {
		if err := h.start(ctx); err != nil {
			return err
		}
	}
	b := h.running
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	err := retry(ctx, func() error {
		if b.hasEnded() {
			console, _ := os.ReadFile(h.path("console.log")) // only adds to the message
			fail(fmt.Errorf("it stopped while booting: %s", strings.TrimSpace(string(console))))
		}
		_, err := h.run(ctx, readyScript)
		return err
	})
	if err != nil {
		return fmt.Errorf("wait for systemd and sshd: %w", err)
	}
	return nil
}

func (b *boot) hasEnded() bool {
	select {
	case <-b.ended:
		return true
	default:
		return false
	}
}

// start begins a boot, and returns without waiting for it.
func (h *Host) start(ctx context.Context) (err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, h.unplug(context.WithoutCancel(ctx)))
		}
	}()
	if err := h.plugIn(ctx); err != nil {
		return err
	}
	b := &boot{cgroup: h.slot.id() + "-" + rand.Text()[:8], ended: make(chan struct{})}
	spec, err := h.containerSpec(b.cgroup)
	if err != nil {
		return err
	}
	config, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(h.path("config.json"), config, 0o600),
		os.RemoveAll(h.path(shutdownNote))); err != nil {
		return err
	}
	console, err := os.Create(h.path("console.log"))
	if err != nil {
		return err
	}
	defer console.Close()
	cmd := h.runc(context.WithoutCancel(ctx), "run", "--bundle", h.path(), h.slot.id())
	cmd.Stdout, cmd.Stderr = console, console
	if err := cmd.Start(); err != nil {
		return err
	}
	h.running = b
	go func() {
		_ = cmd.Wait() // a host that is powered off exits with an error too
		close(b.ended)
		h.afterShutdown(b)
	}()
	return nil
}

// afterShutdown plays the firmware of a host that stopped by itself.
func (h *Host) afterShutdown(b *boot) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.running != b {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), powerTimeout)
	defer cancel()
	reason, _ := os.ReadFile(h.path(shutdownNote)) // after a crash there is none, and the host stays off
	err := h.stop(ctx)
	if err == nil && string(reason) == "reboot" {
		err = h.start(ctx)
	}
	if err != nil {
		logf("host %s: after its shutdown: %v", h.Name, err)
	}
}

// stop ends the present boot, if any. Once begun it is not cancelled, so that
// no host is left half off.
func (h *Host) stop(ctx context.Context) error {
	b := h.running
	if b == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), powerTimeout)
	defer cancel()
	// The cable goes first, or the kernel would politely close every connection.
	if err := h.unplug(ctx); err != nil {
		return err
	}
	err := retry(ctx, func() error {
		if b.hasEnded() {
			return nil
		}
		// This fails while runc is still making the container, or already removing it.
		_, err := output(h.runc(ctx, "kill", h.slot.id(), "KILL"))
		select {
		case <-b.ended:
			return nil
		case <-time.After(time.Second):
			for _, dir := range findCgroups(cgroupParent + "/" + b.cgroup) {
				thaw(dir)
			}
			return errors.Join(errors.New("it is still running"), err)
		}
	})
	if err != nil {
		return err
	}
	if err := removeCgroups(ctx, cgroupParent+"/"+b.cgroup); err != nil {
		return err
	}
	// runc keeps a container's state when it could not remove the cgroups itself.
	if err := os.RemoveAll(h.cache.run("runc", h.slot.id())); err != nil {
		return err
	}
	h.running = nil
	return nil
}
