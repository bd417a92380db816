package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

func TestAnImportCarriesBothFamilies(t *testing.T) {
	const pods, services = "10.42.0.0/16,fd00:42::/56", "10.43.0.0/16,fd00:43::/112"
	for _, givenPods := range []string{pods, "fd00:42::/56, 10.42.0.0/16"} {
		text := rkeBase + fmt.Sprintf(
			"services: {kube-controller: {cluster_cidr: %q}, kube-api: {service_cluster_ip_range: %q}}",
			givenPods, services)
		network := rke.cluster(t, text).Network
		expect.Same(t, true, network.PodCIDR == spec.MustParseRanges(pods))
		expect.Same(t, true, network.ServiceCIDR == spec.MustParseRanges(services))
		expect.Same(t, givenPods != pods, strings.Contains(rke.printed(text), "IPv4 becomes the first family"))
	}
}
