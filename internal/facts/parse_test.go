package facts_test

import (
	_ "embed"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
)

//go:embed testdata/probe.txt
var probe string

func encode(text string) string { return url.PathEscape(text) }

func output(lines ...string) string { return strings.Join(lines, "\n") + "\nend\n" }

func TestEveryKindOfFact(t *testing.T) {
	expect.Same(t, facts.Host{
		Access: facts.Reachable, BootID: "6f1c", ContainerdFile: "1:2:3:4",
		System: facts.System{
			Arch: "arm64", Family: facts.RHEL, Systemd: true, Container: true, Restricted: true, ResolvedStub: true,
			SELinux:    true,
			Containerd: spec.Version{Major: 2, Patch: 4}, ContainerdConfig: "version = 3\n", Runc: true,
			CNIDir: "/usr/libexec/cni",
		},
		Addresses: []netip.Addr{netip.MustParseAddr("198.51.100.11"), netip.MustParseAddr("203.0.113.5")},
		Routes: &facts.PodRoutes{
			Missing: []netip.Prefix{netip.MustParsePrefix("10.244.0.0/24")},
			Stray:   []netip.Prefix{netip.MustParsePrefix("10.244.1.0/24")},
		},
		Commands: map[string]bool{"haproxy": true},
		Packages: map[string]bool{"curl": true},
		Binaries: map[string]bool{"/opt/keelson/bin/etcd/v3.5.16/etcd": true},
		Images:   map[string]bool{"1111": true},
		Archives: map[string]bool{"2222": true},
		Copies:   map[string]bool{"/opt/cni/bin/bridge": true},
		Files:    map[string]string{"/etc/my file": "3333", `/etc/back\slash`: "4444"},
		Stamps: map[string]facts.Stamp{
			"etcd": {
				Digest:  "abcd",
				Version: spec.Version{Major: 3, Minor: 5, Patch: 16},
				Paths:   []string{"/etc/my file", "/etc/a.crt"},
			},
			"kubelet": {},
		},
		Units: map[string]facts.Unit{
			"etcd.service": {Running: true, Enabled: true}, "kubelet.service": {Masked: true},
			"keelson-proxy.service": {Running: true},
			"kube-proxy.service":    {Failed: true},
		},
		EtcdData: true, CPUPolicy: "static", MemoryPolicy: "None",
		Certificates: map[string]facts.Certificate{}, Unhealthy: map[string]string{},
		Lost: map[string]string{},
	}, expect.Must(facts.Parse(probe)))
}

func TestSystems(t *testing.T) {
	for line, want := range map[string]facts.System{
		"arch x86_64":                   {Arch: "amd64"},
		"arch riscv64":                  {Arch: "riscv64"},
		"os linuxmint ubuntu":           {Family: facts.Debian},
		"os alpine":                     {},
		"capabilities 000001ffffffffff": {},
		"capabilities":                  {},
		"containerd":                    {},
		"containerd containerd github.com/containerd/containerd 1.6.20~ds1 1.6.20~ds1-1+b1": {
			Containerd: spec.Version{Major: 1, Minor: 6, Patch: 20},
		},
	} {
		expect.Same(t, want, expect.Must(facts.Parse(output(line))).System)
	}
}

// Half the facts would read as a host that has lost its software.
func TestOutputCutAnywhereIsRefused(t *testing.T) {
	for length := range len(probe) - 1 {
		if host, err := facts.Parse(probe[:length]); err == nil || host.Access != facts.Unreachable {
			t.Fatalf("output cut at byte %d was accepted", length)
		}
	}
}

func issuedLeaf() string {
	leaf := pki.Leaf{Authority: pki.EtcdCA, CommonName: "a", Names: []string{"a", "198.51.100.1"}, Lifetime: time.Hour}
	return string(expect.Must(expect.Must(pki.New("id", time.Time{}.AddDate(2030, 0, 0))).Issue(leaf,
		time.Time{}.AddDate(2030, 0, 0))).Certificate)
}

func TestOnlyKeelsonsWholeCertificatesCount(t *testing.T) {
	file := issuedLeaf()
	host := expect.Must(facts.Parse(output(
		"certificate "+encode(file)+" /whole one.crt",
		"certificate "+encode(strings.SplitN(file, "\n", 3)[2])+" /bare.crt",
		"certificate "+encode(file[:len(file)-40])+" /cut.crt",
		"certificate  /empty.crt",
	)))
	expect.Same(t, 1, len(host.Certificates))
	expect.Same(t, []string{"198.51.100.1", "a"}, host.Certificates["/whole one.crt"].Names)
}

func TestEditingACloneLeavesTheOriginal(t *testing.T) {
	host := expect.Must(facts.Parse(probe))
	clone := host.Clone()
	expect.Same(t, host, clone)
	for _, set := range []map[string]bool{
		clone.Commands, clone.Packages, clone.Binaries, clone.Images, clone.Archives, clone.Copies,
	} {
		clear(set)
	}
	clear(clone.Stamps)
	clear(clone.Units)
	clear(clone.Files)
	clone.Certificates["a"], clone.Unhealthy["a"] = facts.Certificate{}, "down"
	expect.Same(t, expect.Must(facts.Parse(probe)), host)
}

func FuzzParse(f *testing.F) {
	f.Add(probe, []byte(goodMarker))
	f.Add(fitnessProbe, []byte(goodMarker))
	f.Add(output("digest a", "unit a", "sum \\", "route"), []byte(issuedLeaf()))
	f.Fuzz(func(t *testing.T, text string, file []byte) {
		// The fuzzer could not find its own way through the escapes.
		content := encode(string(file))
		host, err := facts.Parse("marker " + content + "\ncertificate " + content + " /a\ncpu-policy " + content +
			"\n" + text)
		if (err == nil) != (host.Access == facts.Reachable) {
			t.Fatalf("access %d with error %v", host.Access, err)
		}
		if marker := host.Marker; marker != nil && (marker.ClusterID == "" || marker.Name == "" || host.Foreign != "") {
			t.Fatalf("marker %+v on a host with the trace %q", marker, host.Foreign)
		}
		if err == nil && host.Marker == nil && host.Foreign == "" {
			t.Fatal("a host with a damaged marker looks clean")
		}
	})
}
