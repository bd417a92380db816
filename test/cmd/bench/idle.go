package main

import (
	"fmt"
	"time"

	"keelson.dev/keelson/test/internal/drive"
)

// idlePass takes the mean of the loop's own figures, once it has logged in everywhere.
func idlePass(c *drive.Cluster) sample {
	const warmUp, passes, address = 2, 10, "127.0.0.1:9410"
	const count, sum = "keelson_pass_duration_seconds_count", "keelson_pass_duration_seconds_sum"
	c.Must(settle(c.Context()))
	loop := c.Start("reconcile", "--interval", "500ms", "--listen", address)
	after := func(want float64) (metrics map[string]float64) {
		c.Eventually("wait for idle passes", func() (err error) {
			if metrics, err = c.Metrics(address); err == nil && metrics[count] < want {
				err = fmt.Errorf("the loop stands at pass %v:\n%s", metrics[count], loop.Log())
			}
			return err
		})
		return metrics
	}
	first := after(warmUp)
	c.Logf("%s begins", idle)
	var last map[string]float64
	taken, err := clock(func() { last = after(first[count] + passes) })
	c.Must(err)
	taken.took = time.Duration((last[sum] - first[sum]) / (last[count] - first[count]) * float64(time.Second))
	c.Logf("%s ends: %s", idle, taken)
	loop.Terminate().Exits(0, "Nothing to do")
	return taken
}
