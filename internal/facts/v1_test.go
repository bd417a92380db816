package facts_test

import (
	"errors"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

func v1File(name string) string { return string(expect.Must(os.ReadFile("testdata/v1/" + name))) }

func TestFormat1Marker(t *testing.T) {
	file := v1File("marker.json")
	expect.Same(t, &facts.Marker{
		FormatVersion: 1, ClusterID: "c0ffee", Name: "cp-1", ClusterName: "full", KeyGeneration: 8,
		Roles:   []spec.Role{spec.RoleEtcd, spec.RoleControlPlane},
		Address: netip.MustParseAddr("198.51.100.11"), PodCIDR: netip.MustParsePrefix("10.32.0.0/24"),
		Image: "debian-13", Restored: "token-1",
		Network: spec.Network{
			PodCIDR: spec.MustParseRanges("10.32.0.0/14"), ServiceCIDR: spec.MustParseRanges("10.48.0.0/16"),
			DNSDomain: "full.internal", Plugin: spec.PluginNone,
		},
		DataDirs: spec.DataDirs{Etcd: "/data/etcd", Kubelet: "/data/kubelet", Containerd: "/data/containerd"},
	}, expect.Must(facts.Parse(output("marker "+encode(file)))).Marker)
	expect.Same(t, true, strings.Contains(file, facts.Claim("c0ffee", "cp-1")))
}

func TestFormat1Stamps(t *testing.T) {
	expect.Same(t, map[string]facts.Stamp{
		"kube-scheduler": {
			Digest: "8658fe66dda7aa5c5982c1a9e9e69903", Version: spec.Version{Major: 1, Minor: 34, Patch: 3},
			Health: facts.Health{Port: 10259, TLS: true, Path: "/healthz"},
			Paths: []string{
				"/etc/kubernetes/scheduler.conf", "/etc/kubernetes/pki/ca.crt",
				"/etc/kubernetes/pki/front-proxy-ca.crt", "/etc/kubernetes/scheduler.yaml",
				"/usr/local/lib/systemd/system/kube-scheduler.service", "/etc/kubernetes/pki/scheduler.key",
				"/etc/kubernetes/pki/scheduler.crt",
			},
		},
		"proxy": {
			Health: facts.Health{Port: 6445},
			Paths: []string{
				"/usr/local/lib/systemd/system/keelson-proxy.service", "/etc/keelson/proxy.cfg",
				"/etc/keelson/an old file",
			},
		},
	}, expect.Must(facts.Parse(output("stamp kube-scheduler", v1File("stamps/kube-scheduler"), "stamp proxy",
		v1File("stamps/proxy")))).Stamps)
}

func TestFormat1Certificate(t *testing.T) {
	issued := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	expect.Same(t, facts.Certificate{
		Issuer: "6eca10fb8baedb74d63f1053c0ca460b6b5455ee", CommonName: "system:node:cp-1", Group: "system:nodes",
		Names:     []string{"198.51.100.11", "cp-1"},
		NotBefore: issued.Add(-time.Hour), NotAfter: issued.Add(720 * time.Hour),
		KeySum: "78b856df6e04a6a97ef5ee5956f26750e994b526285216caf54383d9c1e0f34f", Epoch: 1,
	}, expect.Must(facts.ParseCertificate([]byte(v1File("leaf.crt")))))
}

func TestNewerFilesOnAHostAreNamed(t *testing.T) {
	marker := "marker " + encode(v1File("marker.json"))
	for file, text := range map[string]string{
		"its marker":        output("marker " + encode(`{"address":1,"formatVersion":3}`)),
		"its stamp of etcd": output(marker, "stamp etcd", "format 3", "stamp proxy", "format 1"),
	} {
		_, err := facts.Parse(text)
		if !errors.Is(err, facts.ErrNewerMarker) {
			t.Fatalf("%s: got %v", file, err)
		}
		expect.Same(t, file+" has format 3, and this release reads up to 2: a newer Keelson manages this host; "+
			"use that release", err.Error())
	}
	expect.Same(t, "a", expect.Must(facts.Parse(output("stamp etcd", "format 1", "digest a"))).Stamps["etcd"].Digest)
}
