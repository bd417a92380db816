package reconcile

import (
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// The pass has no executor, so this also shows that no host is asked.
func TestVitalsOutlastAHostsSilenceButNotItsRemoval(t *testing.T) {
	p := newPass(t)
	entry := spec.Host{Name: "a", Address: "a.test"}
	current := &state.State{Cluster: state.Cluster{ID: "id"}, Hosts: map[string]state.Host{"a": {Entry: entry}}}
	p.seen.Hosts = map[facts.Endpoint]facts.Host{facts.EndpointOf(entry): {
		Marker:       &facts.Marker{ClusterID: "id", Name: "a"},
		Certificates: map[string]facts.Certificate{"late": {NotAfter: noon.Add(time.Hour)}, "early": {NotAfter: noon}},
		Snapshots: []string{
			"id/scheduled-20300102T110000Z-a", "id/scheduled-20300102T120000Z-a",
			"id/suspect-corrupt-20300102T130000Z-a", "other/scheduled-20300102T140000Z-a",
		},
	}}
	var v vitals
	check := func(expiries map[string]time.Time, snapshot time.Time) {
		t.Helper()
		v.readCertificates(p, current)
		expect.Same(t, expiries, v.certificates)
		expect.Same(t, snapshot, v.readSnapshots(t.Context(), p, current))
	}
	check(map[string]time.Time{"a": noon}, noon)

	p.seen.Hosts = nil
	check(map[string]time.Time{"a": noon}, noon)

	current.Hosts = nil
	check(map[string]time.Time{}, time.Time{})
}
