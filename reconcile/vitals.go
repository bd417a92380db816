package reconcile

import (
	"context"
	"slices"
	"time"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/reconcile/internal/metrics"
	"keelson.dev/keelson/state"
)

// vitals is what passes have seen of certificates and snapshots. What was last
// seen of a host stands while it cannot be reached, which is when its certificates run out.
type vitals struct {
	clusterID                 string
	certificates, authorities map[string]time.Time
	// snapshots has the time of the newest good one on each host.
	snapshots map[string]time.Time
	last      *state.State
}

// read brings the vitals up to date with a pass that has ended.
func (v *vitals) read(ctx context.Context, p *pass) metrics.Reading {
	current := p.writer.Snapshot()
	// A state that cannot be read is empty, and that is just when certificates run out.
	if current.Accepted == nil && v.last != nil && !metrics.Succeeded(p.record) {
		current = v.last
	}
	defer func() { v.last = current }()
	reading := metrics.Reading{Pass: p.record, Head: p.fetched, Outage: inOutage(p.record)}
	if !current.Cluster.Phase.Exists() || current.Accepted == nil {
		return reading
	}
	if v.clusterID != current.Cluster.ID {
		*v = vitals{clusterID: current.Cluster.ID}
	}
	if current.Completed != nil {
		reading.Applied = current.Completed.Commit
	}
	v.readCertificates(p, current)
	reading.Certificates, reading.Authorities = v.certificates, v.authorities
	if reading.Running = current.Cluster.Phase == state.Running; reading.Running {
		reading.Scheduled = current.Accepted.Spec.Etcd.Scheduled()
		reading.Snapshot = v.readSnapshots(ctx, p, current)
	}
	return reading
}

// reached returns what the pass saw of one of the cluster's hosts.
func (p *pass) reached(current *state.State, name string) (facts.Host, bool) {
	have := p.seen.Hosts[facts.EndpointOf(current.Hosts[name].Entry)]
	return have, have.Is(current.Cluster.ID, name)
}

func (v *vitals) readCertificates(p *pass, current *state.State) {
	expiries := map[string]time.Time{}
	for name := range current.Hosts {
		have, reached := p.reached(current, name)
		if known, was := v.certificates[name]; was && !reached {
			expiries[name] = known
		}
		for _, leaf := range have.Certificates {
			if first, found := expiries[name]; reached && (!found || leaf.NotAfter.Before(first)) {
				expiries[name] = leaf.NotAfter
			}
		}
	}
	v.certificates = expiries
	if p.keys == nil || p.keys.ClusterID != current.Cluster.ID {
		return
	}
	v.authorities = map[string]time.Time{}
	for _, purpose := range pki.Authorities() {
		if expires, err := p.keys.Expiry(purpose); err == nil {
			v.authorities[string(purpose)] = expires
		}
	}
}

// readSnapshots returns the time of the newest good one. One that cannot be listed counts as missing, so that its alert fires.
func (v *vitals) readSnapshots(ctx context.Context, p *pass, current *state.State) (newest time.Time) {
	if store, err := p.snapshots(nil); err == nil {
		saved, _ := store.ListLocal(ctx)
		newest = newestGood(slices.DeleteFunc(saved, func(info snapshot.Info) bool { return info.ClusterID != current.Cluster.ID }))
	}
	onHosts := map[string]time.Time{}
	for name := range current.Hosts {
		onHosts[name] = v.snapshots[name]
		if have, reached := p.reached(current, name); reached {
			onHosts[name] = newestGood(scheduledOn(have, current.Cluster.ID))
		}
		newest = later(newest, onHosts[name])
	}
	v.snapshots = onHosts
	return newest
}

func newestGood(infos []snapshot.Info) (newest time.Time) {
	for _, info := range infos {
		if info.Suspect == "" {
			newest = later(newest, info.Time)
		}
	}
	return newest
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
