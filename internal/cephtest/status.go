//go:build lab

package cephtest

import (
	"context"
	"fmt"
	"time"
)

// Status is a part of `ceph status`.
type Status struct {
	Health struct {
		Status string
		Checks map[string]Check
	}
	Quorum []string `json:"quorum_names"`
	Groups struct {
		Pools  int `json:"num_pools"`
		States []struct {
			Name string `json:"state_name"`
		} `json:"pgs_by_state"`
	} `json:"pgmap"`
	Map struct {
		Remapped int `json:"num_remapped_pgs"`
	} `json:"osdmap"`
	Manager struct{ Available bool } `json:"mgrmap"`
}

// Check is one reason for ill health.
type Check struct {
	Severity string
	Summary  struct{ Message string }
}

// Status asks the monitors. It is cheap enough to poll.
func (c *Cluster) Status(ctx context.Context) (Status, error) {
	return ask[Status](ctx, c, "status")
}

// OSD is the state of an OSD.
type OSD struct{ Up, In bool }

// OSDs are all that Ceph lists, by ID. It is cheap enough to poll.
func (c *Cluster) OSDs(ctx context.Context) (map[int]OSD, error) {
	dump, err := ask[struct{ OSDs []struct{ OSD, Up, In int } }](ctx, c, "osd dump")
	osds := map[int]OSD{}
	for _, osd := range dump.OSDs {
		osds[osd.OSD] = OSD{Up: osd.Up == 1, In: osd.In == 1}
	}
	return osds, err
}

// WaitHealthy waits for HEALTH_OK, with every placement group active and clean.
func (c *Cluster) WaitHealthy(ctx context.Context) error {
	return Await(ctx, func(ctx context.Context) error {
		status, err := c.Status(ctx)
		if err != nil {
			return err
		}
		healthy := status.Health.Status == "HEALTH_OK" && status.Manager.Available && status.Map.Remapped == 0 &&
			status.Groups.Pools >= int(c.pools.Load()) && (status.Groups.Pools == 0 || len(status.Groups.States) > 0)
		for _, state := range status.Groups.States {
			healthy = healthy && state.Name == "active+clean"
		}
		if !healthy {
			return fmt.Errorf("the status is %+v", status)
		}
		return nil
	})
}

// Await calls check until it passes. Its deadline is generous, because the machine may be shared.
func Await(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w (last try: %w)", context.Cause(ctx), err)
		case <-time.After(200 * time.Millisecond):
		}
	}
}
