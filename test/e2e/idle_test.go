//go:build lab && long

package e2e

import (
	"fmt"
	"strconv"
	"testing"

	"keelson.dev/keelson/test/internal/drive"
)

// BenchmarkIdle lets the loop make 2,000 passes with nothing to do, with its state on a git branch.
func BenchmarkIdle(b *testing.B) {
	const warmUp, passes, address = 200, 2000, "127.0.0.1:9410"
	c := drive.New(quiet{b}, "a", "w")
	f := newForge(c)
	f.keepState(c)
	c.Put(drive.Plane, "a")
	c.Put(drive.Worker, "w")
	c.Commit("create the cluster")
	f.push(c)
	c.Once(0)
	loop := c.Start("reconcile", "--interval", "1ms", "--listen", address)
	after := func(count float64) (metrics map[string]float64) {
		for reached := 0.0; reached < count; reached = metrics["keelson_passes_total"] {
			c.Eventually("the loop goes on", func() (err error) {
				metrics, err = c.Metrics(address)
				if err == nil && metrics["keelson_passes_total"] < min(count, reached+50) {
					err = fmt.Errorf("it stands at pass %v:\n%s", metrics["keelson_passes_total"], loop.Log())
				}
				return err
			})
		}
		commits, err := strconv.ParseFloat(c.Git("-C", f.dir, "rev-list", "--count", "state"), 64)
		c.Must(err)
		metrics["commits"] = commits
		return metrics
	}
	first := after(warmUp)
	b.ResetTimer()
	last := after(warmUp + passes)
	b.ReportMetric(b.Elapsed().Seconds()*1000/(last["keelson_passes_total"]-first["keelson_passes_total"]), "ms/pass")
	// A sample can fall inside a pass, so each has some slack; one leak a pass would be far beyond it.
	for _, measure := range []struct {
		metric, unit string
		scale, slack float64
	}{
		{"go_goroutines", "goroutines", 1, 100}, {"process_open_fds", "fds", 1, 20},
		{"process_resident_memory_bytes", "MiB", 1 << 20, 16}, {"commits", "commits", 1, 0},
	} {
		before, now := first[measure.metric]/measure.scale, last[measure.metric]/measure.scale
		b.ReportMetric(before, measure.unit+"-before")
		b.ReportMetric(now, measure.unit+"-after")
		if before == 0 || now > before+measure.slack {
			b.Errorf("%s went from %v to %v", measure.metric, before, now)
		}
	}
	loop.Terminate().Exits(0)
}

// quiet keeps the passes' logs out of the results, unless -v asks for them.
type quiet struct{ *testing.B }

func (q quiet) Logf(format string, args ...any) {
	if testing.Verbose() {
		q.B.Logf(format, args...)
	}
}
