package facts_test

import (
	"encoding/json"
	"errors"
	"net/netip"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// goodMarker is format 1 as hosts hold it, which every later release must read.
const goodMarker = `{"formatVersion":1,"clusterID":"id","name":"cp-1",` +
	`"clusterName":"prod","keyGeneration":3,"roles":["etcd"],` +
	`"address":"198.51.100.11","podCIDR":"10.244.1.0/24",` +
	`"network":{"podCIDR":"10.244.0.0/16"},"dataDirs":{"etcd":"/data/etcd"}}`

func TestAMarkerIsReadAndWrittenInItsFormat(t *testing.T) {
	marker := expect.Must(facts.ParseMarker([]byte(goodMarker)))
	expect.Same(t, &facts.Marker{
		FormatVersion: 1, ClusterID: "id", Name: "cp-1", ClusterName: "prod", KeyGeneration: 3,
		Roles:   []spec.Role{spec.RoleEtcd},
		Address: netip.MustParseAddr("198.51.100.11"), PodCIDR: netip.MustParsePrefix("10.244.1.0/24"),
		Network:  spec.Network{PodCIDR: spec.MustParseRanges("10.244.0.0/16")},
		DataDirs: spec.DataDirs{Etcd: "/data/etcd"},
	}, marker)
	expect.Same(t, goodMarker, string(expect.Must(json.Marshal(marker))))
}

func TestScriptsAndThePlannerAgreeOnWhoseHostItIs(t *testing.T) {
	host := expect.Must(facts.Parse(output("marker " + encode(goodMarker))))
	for who, want := range map[[2]string]bool{
		{"id", "cp-1"}: true, {"id", "cp"}: false, {"id", "cp-10"}: false, {"d", "cp-1"}: false,
	} {
		expect.Same(t, want, host.Is(who[0], who[1]))
		expect.Same(t, want, strings.Contains(goodMarker, facts.Claim(who[0], who[1])))
	}
	expect.Same(t, false, facts.NewHost().Is("", ""))
}

func TestTheMarkerAndItsSpare(t *testing.T) {
	good, cut := "marker "+encode(goodMarker), "marker "+encode(goodMarker[:40])
	const damaged = "a damaged marker, /etc/keelson/marker.json"
	for name, c := range map[string]struct {
		output  string
		ours    bool
		foreign string
	}{
		"a clean host":          {output(), false, ""},
		"another installer":     {output("foreign kubeadm"), false, "kubeadm"},
		"our own traces":        {output(good, "foreign kubelet"), true, ""},
		"the spare stands in":   {output(cut, good), true, ""},
		"only the spare is cut": {output(good, cut), true, ""},
		"both are cut":          {output(cut, cut), false, damaged},
		"an empty file":         {output("marker "), false, damaged},
		"no name":               {output("marker " + encode(`{"clusterID":"id"}`)), false, damaged},
	} {
		t.Run(name, func(t *testing.T) {
			host := expect.Must(facts.Parse(c.output))
			expect.Same(t, c.ours, host.Is("id", "cp-1"))
			expect.Same(t, c.foreign, host.Foreign)
		})
	}
}

func TestANewerMarkerStopsTheProbe(t *testing.T) {
	newer := "marker " + encode(`{"formatVersion":3,"roles":{}}`)
	for _, text := range []string{
		output(newer), output(newer, "marker "+encode(goodMarker)), output("marker ", newer),
	} {
		if _, err := facts.Parse(text); !errors.Is(err, facts.ErrNewerMarker) {
			t.Errorf("got %v", err)
		}
	}
}
