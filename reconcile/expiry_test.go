package reconcile

import (
	"slices"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func TestAPassNamesTheDayOfExpiryOnceItIsNear(t *testing.T) {
	const day = 24 * time.Hour
	entry, keys := spec.Host{Name: "cp-1"}, expect.Must(pki.New("c1", noon))
	current := &state.State{
		Cluster: state.Cluster{ID: "c1", Phase: state.Running}, Hosts: map[string]state.Host{"cp-1": {Entry: entry}},
	}
	have := facts.NewHost()
	have.Marker = &facts.Marker{ClusterID: "c1", Name: "cp-1"}
	have.Certificates["late.crt"] = facts.Certificate{NotBefore: noon, NotAfter: noon.Add(300 * day)}
	have.Certificates["soon.crt"] = facts.Certificate{NotBefore: noon, NotAfter: noon.Add(100 * day)}
	seen := facts.Observation{Hosts: map[facts.Endpoint]facts.Host{facts.EndpointOf(entry): have}}
	expires := "on cp-1 expire on " + noon.Add(100*day).Format(time.RFC3339)
	caEnds := expect.Must(keys.Expiry(pki.Authorities()[0]))

	for _, c := range []struct {
		now  time.Time
		loop bool
		want []string
	}{
		{noon.Add(40 * day), false, nil},
		{noon.Add(55 * day), true, nil},
		{noon.Add(55 * day), false, []string{expires + "; only a pass renews them"}},
		{noon.Add(85 * day), true, []string{expires + ", and their renewal is overdue"}},
		{
			caEnds.Add(-300 * day),
			true,
			append([]string{"overdue"}, slices.Repeat([]string{"--ca"}, len(pki.Authorities()))...),
		},
	} {
		if got := expiryWarnings(current, seen, keys, c.now, c.loop); !slices.EqualFunc(got, c.want, strings.Contains) {
			t.Errorf("at %s: got %q, want %q", c.now, got, c.want)
		}
	}
}
