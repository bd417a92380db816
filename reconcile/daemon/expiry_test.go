package daemon

import (
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func TestExpiriesOutlastAHostsSilenceButNotItsRemoval(t *testing.T) {
	r := expect.Must(reconcile.New(newSite(t).options))
	var report reconcile.Report
	entry := spec.Host{Name: "a", Address: "a.test"}
	current := &state.State{Cluster: state.Cluster{ID: "id"}, Hosts: map[string]state.Host{"a": {Entry: entry}}}
	report.Seen.Hosts = map[facts.Endpoint]facts.Host{facts.EndpointOf(entry): {
		Marker:       &facts.Marker{ClusterID: "id", Name: "a"},
		Certificates: map[string]facts.Certificate{"late": {NotAfter: noon.Add(time.Hour)}, "early": {NotAfter: noon}},
		Snapshots: []string{
			"id/scheduled-20300102T110000Z-a", "id/scheduled-20300102T120000Z-a",
			"id/suspect-corrupt-20300102T130000Z-a", "other/scheduled-20300102T140000Z-a",
		},
	}}
	var v expiryMetrics
	check := func(expiries map[string]time.Time, snapshot time.Time) {
		t.Helper()
		v.readCertificates(report, current)
		expect.Same(t, expiries, v.certificates)
		local, onHosts := r.NewestSnapshots(t.Context(), current, report.Seen)
		expect.Same(t, snapshot, v.readSnapshots(current, local, onHosts))
	}
	check(map[string]time.Time{"a": noon}, noon)

	report.Seen.Hosts = nil
	check(map[string]time.Time{"a": noon}, noon)

	current.Hosts = nil
	check(map[string]time.Time{}, time.Time{})
}
