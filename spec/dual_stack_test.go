package spec_test

import (
	"encoding/json"
	"net/netip"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

func TestRangesHaveOneStoredFormHoweverTheyAreWritten(t *testing.T) {
	schema := compiledSchema(t)
	const services = `, serviceCIDR: [10.96.0.0/12, "fd00:96::/112"]`
	for stored, spellings := range map[string][]string{
		`"10.32.0.0/16"`: {"10.32.0.0/16", "[10.32.0.0/16]"},
		`["10.32.0.0/16","fd00:244::/56"]`: {
			`[10.32.0.0/16, "fd00:244::/56"]` + services, "[10.32.0.0/16, FD00:0244:0::/56]" + services,
			`"10.32.0.0/16, fd00:244::/56"` + services,
		},
	} {
		for _, spelling := range spellings {
			file := complete("network: {podCIDR: " + spelling + "}")
			cluster := parse(t, file)
			expect.Same(t, stored, string(expect.Must(json.Marshal(cluster.Network.PodCIDR))))
			expect.OK(t, schema.Validate(asEditorSees(t, file)))
			var read spec.Cluster
			expect.OK(t, json.Unmarshal(expect.Must(json.Marshal(cluster)), &read))
			expect.Same(t, cluster, &read)
			expect.OK(t, read.CheckStored())
		}
	}
}

func TestANodesIPv6PartFollowsFromItsIPv4One(t *testing.T) {
	for _, c := range []struct {
		pods string
		mask int
		want string
	}{
		{"10.244.0.0/16", 0, "10.244.3.0/24"},
		{"10.244.0.0/16,fd00:244::/56", 0, "10.244.0.0/24,fd00:244::/64"},
		{"10.244.0.0/16,fd00:244::/56", 0, "10.244.255.0/24,fd00:244:0:ff::/64"},
		{"10.244.0.0/16,fd00:244::/48", 0, "10.244.3.0/24,fd00:244:0:3::/64"},
		{"10.244.0.0/16,fd00:244::/56", 26, "10.244.1.64/26,fd00:244:0:1:4000::/66"},
		{"10.42.0.0/16,fd01::/64", 0, "10.42.3.0/24,fd01::300:0:0:0/72"},
		{"10.244.0.0/16,fd00::1:0/112", 0, "10.244.3.0/24,fd00::1:300/120"},
		{"10.0.0.0/8,fd00::/48", 28, "10.0.1.0/28,fd00:0:0:10::/64"},
	} {
		network, want := spec.Network{PodCIDR: spec.MustParseRanges(c.pods), NodeMaskSize: c.mask},
			spec.MustParseRanges(c.want)
		expect.Same(t, want, network.NodeRanges(want.IPv4))
		expect.Same(t, spec.Ranges{}, network.NodeRanges(netip.Prefix{}))
	}
}
