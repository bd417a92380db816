package addon

import (
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

func TestCoreDNSServesBothFamilies(t *testing.T) {
	c := cluster()
	c.Network.PodCIDR = spec.MustParseRanges("10.42.0.0/16,fd00:42::/56")
	c.Network.ServiceCIDR = spec.MustParseRanges("10.43.0.0/16,fd00:43::/112")
	servers := []string{"2001:db8::53"}
	c.CoreDNS.StubDomains = map[string][]string{
		"d.f.ip6.arpa": servers, "1.0.0.2.ip6.arpa": servers, "x.ip6.arpa": servers,
	}
	var all strings.Builder
	for _, object := range expect.Must(Builtin(c)) {
		all.Write(object.Manifest)
	}
	for text, want := range map[string]bool{
		`"clusterIPs":["10.43.0.10","fd00:43::a"]`: true, "RequireDualStack": true, "bind eth0": true,
		"forward . [2001:db8::53]:53": true, "kubernetes prod.internal d.f.ip6.arpa": true,
		"kubernetes prod.internal 1.0.0.2": false, "kubernetes prod.internal x.": false, "{$POD_IP}": false,
	} {
		if strings.Contains(all.String(), text) != want {
			t.Errorf("want %q in the objects to be %t", text, want)
		}
	}
}
