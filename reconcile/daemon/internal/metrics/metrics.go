// Package metrics shows the loop to Prometheus. A scrape reads only what the last pass left here:
// it must not reach a host, the repository or the state.
package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"keelson.dev/keelson/state"
)

// Reading is how things stand after a pass. Its maps must not change once it is shown.
type Reading struct {
	Pass state.Pass
	// Head is the commit that the followed ref names, and Applied the last whose work was all done.
	Head, Applied string
	// Outage is set when the repository could not be read.
	Outage bool
	// Certificates has the first expiry among each host's leaves, and Authorities that of each CA.
	Certificates, Authorities map[string]time.Time
	// Running is set when there is a cluster to take snapshots of, and Scheduled when its hosts take them.
	Running, Scheduled bool
	// Snapshot is the time of the newest.
	Snapshot time.Time
	// Unsent counts the notifications that wait.
	Unsent int
}

// Metrics are one cluster's, and safe for concurrent use.
type Metrics struct {
	registry    *prometheus.Registry
	passes      prometheus.Counter
	forcePushes prometheus.Counter
	durations   prometheus.Histogram

	mu                   sync.Mutex
	last                 *Reading
	lastSuccess, started time.Time
}

// newMetrics adds the labels to each series.
func newMetrics(labels prometheus.Labels, lastSuccess time.Time) *Metrics {
	m := &Metrics{
		registry: prometheus.NewRegistry(), lastSuccess: lastSuccess,
		passes: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "keelson_passes_total", Help: "Passes that have ended.",
		}),
		forcePushes: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "keelson_force_pushes_total",
			Help: "Moves of the followed ref to a commit that does not descend from the last.",
		}),
		durations: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "keelson_pass_duration_seconds", Help: "How long passes took.",
			Buckets: prometheus.ExponentialBuckets(0.0625, 4, 9),
		}),
	}
	prometheus.WrapRegistererWith(labels, m.registry).MustRegister(m.passes, m.forcePushes, m.durations, gauges{m})
	return m
}

// CountForcePush is for a pass that has found one.
func (m *Metrics) CountForcePush() { m.forcePushes.Inc() }

// Begin notes that a pass has started.
func (m *Metrics) Begin(now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.started = now
}

// End shows what a pass has found.
func (m *Metrics) End(reading Reading) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.last, m.started = &reading, time.Time{}
	if reading.Pass.Succeeded() {
		m.lastSuccess = reading.Pass.Finished
	}
	m.durations.Observe(reading.Pass.Finished.Sub(reading.Pass.Started).Seconds())
	m.passes.Inc()
}
