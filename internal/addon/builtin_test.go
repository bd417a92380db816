package addon

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

func cluster() *spec.Cluster {
	var c spec.Cluster
	c.Network.DNS, c.Network.DNSDomain = spec.DNSCoreDNS, "prod.internal"
	c.Network.ServiceCIDR = spec.MustParseRanges("10.43.0.0/16")
	c.Images.CoreDNS = "dns\"\n: $(x)"
	return &c
}

func TestBuiltin(t *testing.T) {
	objects, err := Builtin(cluster())
	if err != nil {
		t.Fatal(err)
	}
	var all strings.Builder
	strict := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	for _, object := range objects {
		all.Write(object.Manifest)
		if _, _, err := strict.Decode(object.Manifest, nil, nil); err != nil {
			t.Errorf("%s: %v", object, err)
		}
	}
	for _, want := range []string{
		`"clusterIP":"10.43.0.10"`, "kubernetes prod.internal in-addr.arpa", `"image":"dns\"\n: $(x)"`,
	} {
		if !strings.Contains(all.String(), want) {
			t.Errorf("no object holds %s", want)
		}
	}
}

func TestBuiltinWithoutDNS(t *testing.T) {
	c := cluster()
	c.Network.DNS = spec.DNSNone
	objects, err := Builtin(c)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, object := range objects {
		names = append(names, object.String())
	}
	expect.Same(t, []string{
		"ClusterRoleBinding keelson:kubelet-api-admin", "ClusterRoleBinding keelson:cluster-admins",
		"ConfigMap kube-public/cluster-info",
	}, names)
}

func TestClusterInfo(t *testing.T) {
	c := cluster()
	c.Network.DNS = spec.DNSNone
	last := func(addons ...Object) string {
		objects := expect.Must(Builtin(c, addons...))
		return string(objects[len(objects)-1].Manifest)
	}
	expect.Same(t, true, strings.Contains(last(), "https://127.0.0.1:6445"))
	c.API = spec.API{Endpoint: "api.example.com", Port: 443}
	expect.Same(t, true, strings.Contains(last(), "https://api.example.com:443"))
	own := expect.Must(
		Parse([]byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: cluster-info, namespace: kube-public}}")))
	expect.Same(t, false, strings.Contains(last(own...), "cluster-info"))
}

func TestBuiltinRefusals(t *testing.T) {
	for want, spoil := range map[string]func(*spec.Cluster){
		"not a domain name": func(c *spec.Cluster) { c.Network.DNSDomain = "a {\n}" },
		"no tenth address":  func(c *spec.Cluster) { c.Network.ServiceCIDR = spec.MustParseRanges("10.43.0.0/29") },
	} {
		c := cluster()
		spoil(c)
		if _, err := Builtin(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestJoinRefusesABuiltinObject(t *testing.T) {
	builtin, err := Builtin(cluster())
	if err != nil {
		t.Fatal(err)
	}
	own := expect.Must(
		Parse([]byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns, namespace: kube-system}}")))
	own[0].Addon = "app"
	if _, err := Join(builtin,
		own); err == nil || !strings.Contains(err.Error(), "in add-on coredns and again in add-on app") {
		t.Errorf("got %v", err)
	}
}

func TestCoreDNSSettings(t *testing.T) {
	manifests := func(dns spec.CoreDNS) map[string]string {
		c := cluster()
		c.CoreDNS = dns
		byKind := map[string]string{}
		for _, object := range expect.Must(Builtin(c)) {
			if object.Addon == CoreDNS {
				byKind[object.Kind] = string(object.Manifest)
			}
		}
		return byKind
	}
	dns := spec.CoreDNS{Replicas: 1, Upstreams: []string{"198.51.100.1", " 198.51.100.2:5353"}}
	before := manifests(dns)
	dns.StubDomains = map[string][]string{
		"corp.example": {"198.51.100.3"}, "10.in-addr.arpa": {"198.51.100.4"}, "44.10.in-addr.arpa": {"198.51.100.5"},
	}
	got := manifests(dns)
	for text, want := range map[string]int{
		"forward . 198.51.100.1:53 198.51.100.2:5353 {": 2, "resolv.conf": 0, "corp.example:53 {": 1,
		"kubernetes prod.internal 10.in-addr.arpa {": 1, "kubernetes prod.internal 44.": 0,
	} {
		if count := strings.Count(got["ConfigMap"], text); count != want {
			t.Errorf("the Corefile has %q %d times, want %d", text, count, want)
		}
	}
	expect.Same(t, true, strings.Contains(got["Deployment"], `"maxUnavailable":0`))
	expect.Same(t, true, got["Deployment"] != before["Deployment"])
}
