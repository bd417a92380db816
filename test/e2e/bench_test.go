//go:build lab

package e2e

import (
	"testing"

	"keelson.dev/keelson/test/internal/drive"
)

// BenchmarkCreate times `reconcile --once` for three control-plane hosts and three workers that have been staged.
func BenchmarkCreate(b *testing.B) {
	for range b.N {
		b.StopTimer()
		c := drive.New(quiet{b}, "cp-1", "cp-2", "cp-3", "w-1", "w-2", "w-3")
		c.Put(drive.Plane, "cp-1", "cp-2", "cp-3")
		c.Put(drive.Worker, "w-1", "w-2", "w-3")
		c.Commit("create the cluster")
		c.Start("stage").Exits(0)
		b.StartTimer()
		c.Once(0)
		b.StopTimer()
		c.Whole()
		c.Must(c.Lab.Close())
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/cluster")
}

// quiet keeps the passes' logs out of the results, unless -v asks for them.
type quiet struct{ *testing.B }

func (q quiet) Logf(format string, args ...any) {
	if testing.Verbose() {
		q.B.Logf(format, args...)
	}
}
