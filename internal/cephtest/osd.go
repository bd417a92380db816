//go:build lab

package cephtest

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"k8s.io/apimachinery/pkg/util/uuid"
)

func osdName(id int) string { return "osd." + strconv.Itoa(id) }

// CreateOSD prepares an OSD for a CRUSH host, and does not start it. It gets
// the lowest free ID, which may be that of one that was purged.
func (c *Cluster) CreateOSD(ctx context.Context, host string) (int, error) {
	return c.createOSD(ctx, host)
}

func (c *Cluster) createOSD(ctx context.Context, host string, wantedID ...string) (int, error) {
	fsid := string(uuid.NewUUID())
	output, err := c.Output(ctx, append([]string{"osd", "new", fsid}, wantedID...)...)
	if err != nil {
		return 0, err
	}
	id, err := strconv.Atoi(strings.TrimSpace(output))
	if err != nil {
		return 0, fmt.Errorf("read the new OSD's ID: %w", err)
	}
	if err := c.WipeOSD(ctx, id); err != nil {
		return 0, err
	}
	if err := os.Mkdir(c.path(osdName(id)), 0o700); err != nil {
		return 0, err
	}
	if _, err := c.tool(ctx, nil, "ceph-osd", "--id", strconv.Itoa(id), "--mkfs", "--osd-uuid", fsid,
		"--no-mon-config"); err != nil {
		return 0, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hosts[id] = host
	return id, nil
}

// AddOSD is CreateOSD and StartOSD.
func (c *Cluster) AddOSD(ctx context.Context, host string) (int, error) {
	id, err := c.CreateOSD(ctx, host)
	if err != nil {
		return 0, err
	}
	return id, c.StartOSD(ctx, id)
}

// StartOSD starts an OSD, and waits until Ceph has it up. One that was marked out stays out.
func (c *Cluster) StartOSD(ctx context.Context, id int) error {
	c.mu.Lock()
	host, ok := c.hosts[id]
	c.mu.Unlock()
	if !ok {
		return fmt.Errorf("osd.%d has no data: it was wiped, or never made", id)
	}
	if err := c.start(osdName(id), "--crush-location", "root=default host="+host); err != nil {
		return err
	}
	return Await(ctx, func(ctx context.Context) error {
		osds, err := c.OSDs(ctx)
		if err == nil && !osds[id].Up {
			err = fmt.Errorf("osd.%d is not up", id)
		}
		return err
	})
}

// StopOSD stops an OSD, which keeps its data, and waits until Ceph has it down.
func (c *Cluster) StopOSD(ctx context.Context, id int) error {
	if !c.Running(osdName(id)) {
		return nil
	}
	if err := c.stop(ctx, osdName(id), syscall.SIGTERM); err != nil {
		return err
	}
	// Its farewell is lost during an election, and it may have no peer to report it.
	return Await(ctx, func(ctx context.Context) error {
		osds, err := c.OSDs(ctx)
		if err == nil && osds[id].Up {
			_, err = c.Output(ctx, "osd", "down", strconv.Itoa(id), "--definitely-dead", "--connect-timeout=5")
		}
		return err
	})
}

// WipeOSD stops an OSD and deletes its data. Ceph still lists it, as down.
func (c *Cluster) WipeOSD(ctx context.Context, id int) error {
	if err := c.StopOSD(ctx, id); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.hosts, id)
	return os.RemoveAll(c.path(osdName(id)))
}
