//go:build lab

package cephtest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// reserve finds an address for a new monitor. The port is below the range that
// the kernel gives to clients, so that it is still free after a stop.
func (c *Cluster) reserve(ctx context.Context, name string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for range 100 {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", 10000+rand.IntN(20000)))
		if err == nil {
			c.monitors[name] = "[v2:" + listener.Addr().String() + "]"
			return c.monitors[name], errors.Join(listener.Close(), c.writeConfig())
		}
	}
	return "", fmt.Errorf("find a free port for mon.%s", name)
}

func (c *Cluster) formatMonitor(ctx context.Context, name string) error {
	_, err := c.tool(ctx, nil, "ceph-mon", "--id", name, "--mkfs", "--monmap", c.path("monmap"))
	return err
}

func (c *Cluster) foundMonitors(ctx context.Context, names []string) error {
	args := []string{
		"--create", "--fsid", c.FSID, "--enable-all-features", "--set-min-mon-release", "16", c.path("monmap"),
	}
	for _, name := range names {
		address, err := c.reserve(ctx, name)
		if err != nil {
			return err
		}
		args = append(args, "--addv", name, address)
	}
	if _, err := c.tool(ctx, nil, "monmaptool", args...); err != nil {
		return err
	}
	var group errgroup.Group
	for _, name := range names {
		group.Go(func() error {
			if err := c.formatMonitor(ctx, name); err != nil {
				return err
			}
			return c.start("mon." + name)
		})
	}
	return group.Wait()
}

// AddMonitor adds a monitor, and waits until it is in the quorum.
func (c *Cluster) AddMonitor(ctx context.Context, name string) error {
	if _, err := c.Output(ctx, "mon", "getmap", "-o", c.path("monmap")); err != nil {
		return err
	}
	address, err := c.reserve(ctx, name)
	if err != nil {
		return err
	}
	if err := c.formatMonitor(ctx, name); err != nil {
		return err
	}
	if err := c.start("mon."+name, "--public-addrv", address); err != nil {
		return err
	}
	return c.WaitQuorum(ctx, name)
}

// StartMonitor starts a monitor that was stopped. It does not wait for a quorum, which may need others.
func (c *Cluster) StartMonitor(_ context.Context, name string) error {
	return c.start("mon." + name)
}

// StopMonitor stops a monitor, which keeps its data. The others miss it after a few seconds.
func (c *Cluster) StopMonitor(ctx context.Context, name string) error {
	return c.stop(ctx, "mon."+name, syscall.SIGKILL)
}

// RemoveMonitor takes a monitor out of Ceph, stops it and deletes its data.
func (c *Cluster) RemoveMonitor(ctx context.Context, name string) error {
	if _, err := c.Output(ctx, "mon", "remove", name); err != nil {
		return err
	}
	if err := c.StopMonitor(ctx, name); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.monitors, name)
	return errors.Join(c.writeConfig(), os.RemoveAll(c.path("mon."+name)))
}

// WaitQuorum waits until a monitor is in the quorum.
func (c *Cluster) WaitQuorum(ctx context.Context, name string) error {
	return Await(ctx, func(ctx context.Context) error {
		status, err := c.Status(ctx)
		if err == nil && !slices.Contains(status.Quorum, name) {
			err = fmt.Errorf("mon.%s is not in the quorum %v", name, status.Quorum)
		}
		return err
	})
}
