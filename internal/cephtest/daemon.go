//go:build lab

package cephtest

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
)

// daemon is one run of a monitor, manager or OSD.
type daemon struct {
	process *os.Process
	ended   chan struct{}
}

func (d *daemon) running() bool {
	if d == nil {
		return false
	}
	select {
	case <-d.ended:
		return false
	default:
		return true
	}
}

// Running reports whether a daemon, such as "osd.0" or "mon.a", has a process.
func (c *Cluster) Running(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.daemons[name].running()
}

// start runs a daemon, unless it is running.
func (c *Cluster) start(name string, args ...string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.daemons[name].running() {
		return nil
	}
	log, err := os.OpenFile(c.path(name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	kind, id, _ := strings.Cut(name, ".")
	cmd := c.command(c.life, "ceph-"+kind, append([]string{"-d", "--id", id}, args...)...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", name, err)
	}
	d := &daemon{process: cmd.Process, ended: make(chan struct{})}
	c.daemons[name] = d
	c.processes.Go(func() {
		_ = cmd.Wait() // its log says why it ended
		close(d.ended)
	})
	return nil
}

// stop signals a daemon, if it is running, and waits for its end.
func (c *Cluster) stop(ctx context.Context, name string, signal syscall.Signal) error {
	c.mu.Lock()
	d := c.daemons[name]
	c.mu.Unlock()
	if !d.running() {
		return nil
	}
	_ = d.process.Signal(signal) // fails only when it has already ended
	select {
	case <-d.ended:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("stop %s: %w", name, context.Cause(ctx))
	}
}

// lastWords are the ends of the daemons' logs.
func (c *Cluster) lastWords() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var words strings.Builder
	for name, d := range c.daemons {
		log, _ := os.ReadFile(c.path(name + ".log"))
		fmt.Fprintf(&words, "%s (running: %t):\n%s\n", name, d.running(), log[max(0, len(log)-1500):])
	}
	return words.String()
}
