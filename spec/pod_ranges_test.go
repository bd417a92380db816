package spec_test

import (
	"testing"

	"keelson.dev/keelson/internal/expect"
)

func TestTheNetworksDefaultsMayBeSpelledOut(t *testing.T) {
	expect.Same(t, parse(t, complete("")),
		parse(t, complete("network: {dnsAddress: 10.96.0.10, allocateNodeCIDRs: true}")))
}

func TestNetworksOfOtherInstallers(t *testing.T) {
	for network, want := range map[string][2]string{
		"serviceCIDR: 10.233.0.0/18, dnsAddress: 10.233.0.3": {"10.244.0.0/16", "10.233.0.3"},
		"nodeMaskSize: 30":                                 {"10.244.0.0/16", "10.96.0.10"},
		"allocateNodeCIDRs: false":                         {"", "10.96.0.10"},
		"allocateNodeCIDRs: false, podCIDR: 10.244.0.0/26": {"10.244.0.0/26", "10.96.0.10"},
	} {
		cluster := parse(t, complete("network: {plugin: none, "+network+"}"))
		expect.Same(t, want, [2]string{cluster.Network.PodCIDR.String(), cluster.Network.DNSAddress().String()})
		expect.OK(t, cluster.CheckStored())
	}
}
