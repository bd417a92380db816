package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"keelson.dev/keelson/state"
)

// gauges are made afresh for each scrape, so that no series outlives its commit or host.
type gauges struct{ *Metrics }

// Describe implements prometheus.Collector. It names nothing, since the series come and go.
func (gauges) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (g gauges) Collect(out chan<- prometheus.Metric) {
	g.mu.Lock()
	last := g.last
	lastSuccess := g.lastSuccess
	started := g.started
	g.mu.Unlock()

	to := scrape(out)
	to.gauge("last_success_timestamp_seconds", "When a pass last left nothing wrong, or 0.", seconds(lastSuccess))
	to.gauge("pass_start_timestamp_seconds", "When the running pass started, or 0 between passes.", seconds(started))
	if last != nil {
		to.pass(last.Pass)
		to.cluster(last)
		to.etcd(last.Pass.Etcd)
	}
}

type scrape chan<- prometheus.Metric

func (s scrape) gauge(name, help string, value float64) {
	s.family(name, help, "", map[string]float64{"": value})
}

// family sends one series for each value of a label.
func (s scrape) family(name, help, label string, values map[string]float64) {
	for key, value := range values {
		labels := prometheus.Labels{}
		if label != "" {
			labels[label] = key
		}
		// Only a label that is not UTF-8 fails, and it must not cost the other series.
		metric, err := prometheus.NewConstMetric(prometheus.NewDesc("keelson_"+name, help, nil, labels),
			prometheus.GaugeValue, value)
		if err == nil {
			s <- metric
		}
	}
}

func (s scrape) pass(pass state.Pass) {
	outcomes := map[string]float64{}
	for _, outcome := range []state.Outcome{
		state.Unchanged, state.Applied, state.Partial, state.Refused, state.Invalid, state.Failed, state.Interrupted,
	} {
		outcomes[string(outcome)] = truth(outcome == pass.Outcome)
	}
	guards := map[string]float64{}
	hosts := map[string]float64{}
	failed := 0.0
	for _, refusal := range pass.Refusals {
		guards[refusal.Guard] = 1
	}
	for _, host := range pass.Hosts {
		hosts[host.Name] = max(hosts[host.Name], truth(host.Result == state.HostFailed ||
			host.Result == state.HostUnreachable || host.Result == state.HostUnhealthy))
	}
	for _, value := range hosts {
		failed += value
	}
	s.gauge("last_pass_timestamp_seconds", "When the last pass ended.", seconds(pass.Finished))
	s.family("last_pass_outcome", "1 for the outcome of the last pass.", "outcome", outcomes)
	s.gauge("refusals", "Refusals in the last pass.", float64(len(pass.Refusals)))
	s.family("refused", "1 for each guard that refused the last pass.", "guard", guards)
	s.gauge("failed_hosts", "Hosts that the last pass found failed, unreachable or unhealthy.", failed)
	s.family("host_failed", "1 when the last pass found the host failed, unreachable or unhealthy.", "host", hosts)
}

func (s scrape) cluster(r *Reading) {
	commit := func(name, help, hash string) {
		if hash != "" {
			s.family(name, help, "commit", map[string]float64{hash: 1})
		}
	}
	expiries := func(name, help, label string, times map[string]time.Time) {
		values := make(map[string]float64, len(times))
		for key, moment := range times {
			values[key] = seconds(moment)
		}
		s.family(name, help, label, values)
	}
	commit("applied_commit_info", "The last commit whose work was all done.", r.Applied)
	commit("head_commit_info", "The commit that the followed ref names.", r.Head)
	s.gauge("repository_up", "1 when the last pass could read the repository.", truth(!r.Outage))
	s.gauge("notifications_unsent", "Notifications that the receiver has yet to take.", float64(r.Unsent))
	expiries("certificate_expiry_timestamp_seconds", "When the first of the host's certificates expires.", "host",
		r.Certificates)
	expiries("ca_expiry_timestamp_seconds", "When the certificate authority expires.", "ca", r.Authorities)
	if r.Running {
		s.gauge("snapshot_timestamp_seconds", "When the newest etcd snapshot was taken, or 0 if there is none.",
			seconds(r.Snapshot))
		s.gauge("snapshots_scheduled", "1 when the cluster file schedules snapshots.", truth(r.Scheduled))
	}
}

// etcd leaves out what is unknown, so that no rule takes it for 0.
func (s scrape) etcd(etcd *state.EtcdStatus) {
	if etcd == nil {
		return
	}
	s.gauge("etcd_observed", "1 when the last pass could tell whether etcd has quorum.",
		truth(etcd.Quorum != state.Unknown))
	if etcd.Quorum != state.Unknown {
		s.gauge("etcd_has_quorum", "1 when etcd has quorum. Absent while that is unknown.",
			truth(etcd.Quorum == state.Yes))
	}
	if etcd.Writable != state.Unknown {
		s.gauge("etcd_writable", "1 when etcd takes writes. Absent while that is unknown.",
			truth(etcd.Writable == state.Yes))
	}
	alarms := map[string]float64{}
	for _, alarm := range etcd.Alarms {
		alarms[alarm] = 1
	}
	s.family("etcd_alarm", "1 for each alarm that etcd has raised.", "alarm", alarms)
	sizes := func(name, help string, of func(state.EtcdMember) int64) {
		values := map[string]float64{}
		for _, member := range etcd.Members {
			if bytes := of(member); bytes > 0 {
				values[member.Name] = float64(bytes)
			}
		}
		s.family(name, help, "host", values)
	}
	sizes("etcd_db_size_bytes", "The size of the member's database.", func(m state.EtcdMember) int64 {
		return m.SizeBytes
	})
	sizes("etcd_db_in_use_bytes", "What a defragmentation would leave of it.", func(m state.EtcdMember) int64 {
		return m.InUseBytes
	})
	sizes("etcd_quota_bytes", "The size at which the member stops all writes.", func(m state.EtcdMember) int64 {
		return m.QuotaBytes
	})
}

func seconds(moment time.Time) float64 {
	if moment.IsZero() {
		return 0
	}
	return float64(moment.UnixMilli()) / 1000
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
