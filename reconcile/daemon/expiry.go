package daemon

import (
	"context"
	"slices"
	"time"

	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/reconcile/daemon/internal/metrics"
	"keelson.dev/keelson/state"
)

// expiryMetrics is what passes have seen of certificates and snapshots. What was last
// seen of a host stands while it cannot be reached, which is when its certificates run out.
type expiryMetrics struct {
	clusterID                 string
	certificates, authorities map[string]time.Time
	// snapshots has the time of the newest good one on each host.
	snapshots map[string]time.Time
	last      *state.State
}

// read brings the expiry metrics up to date with a pass that has ended.
func (e *expiryMetrics) read(ctx context.Context, r *reconcile.Reconciler, report reconcile.Report) metrics.Reading {
	current := report.State
	// A state that cannot be read is empty, and that is just when certificates run out.
	if current.Accepted == nil && e.last != nil && !report.Succeeded() {
		current = e.last
	}
	defer func() { e.last = current }()
	reading := metrics.Reading{Pass: report.Pass, Head: report.Head, Outage: report.InOutage()}
	if !current.Cluster.Phase.Exists() || current.Accepted == nil {
		return reading
	}
	if e.clusterID != current.Cluster.ID {
		*e = expiryMetrics{clusterID: current.Cluster.ID}
	}
	if current.Completed != nil {
		reading.Applied = current.Completed.Commit
	}
	e.readCertificates(report, current)
	reading.Certificates, reading.Authorities = e.certificates, e.authorities
	reading.Running = current.Cluster.Phase == state.Running
	if reading.Running {
		reading.Scheduled = current.Accepted.Spec.Etcd.Scheduled()
		local, onHosts := r.NewestSnapshots(ctx, current, report.Seen)
		reading.Snapshot = e.readSnapshots(current, local, onHosts)
	}
	return reading
}

func (e *expiryMetrics) readCertificates(report reconcile.Report, current *state.State) {
	expiries := map[string]time.Time{}
	for name := range current.Hosts {
		have, reached := report.Seen.Member(current, name)
		if known, was := e.certificates[name]; was && !reached {
			expiries[name] = known
		}
		for _, leaf := range have.Certificates {
			if first, found := expiries[name]; reached && (!found || leaf.NotAfter.Before(first)) {
				expiries[name] = leaf.NotAfter
			}
		}
	}
	e.certificates = expiries
	if report.Keys == nil || report.Keys.ClusterID != current.Cluster.ID {
		return
	}
	e.authorities = map[string]time.Time{}
	for _, purpose := range pki.Authorities() {
		if expires, err := report.Keys.Expiry(purpose); err == nil {
			e.authorities[string(purpose)] = expires
		}
	}
}

// readSnapshots returns the time of the newest good one. A host that was not seen keeps its last.
func (e *expiryMetrics) readSnapshots(current *state.State, local time.Time, seen map[string]time.Time) time.Time {
	onHosts, times := map[string]time.Time{}, []time.Time{local}
	for name := range current.Hosts {
		newest, reached := seen[name]
		if !reached {
			newest = e.snapshots[name]
		}
		onHosts[name] = newest
		times = append(times, newest)
	}
	e.snapshots = onHosts
	return slices.MaxFunc(times, time.Time.Compare)
}
