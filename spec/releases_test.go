package spec_test

import (
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/spec"
)

func withVersions(keys string) (*spec.Cluster, error) {
	return spec.Parse("cluster.yaml", []byte("{apiVersion: keelson.dev/v1, kind: Cluster, name: a, "+keys+
		", hosts: [{name: a, address: 198.51.100.1, roles: [etcd, controlplane, worker]}]}"))
}

func TestVersionsThatGoTogether(t *testing.T) {
	defaultEtcd := "etcd: {version: " + spec.DefaultEtcdVersion().String() + "}"
	day := time.Date(2026, 12, 31, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct{ kubernetes, more, refusal, warning string }{
		{spec.DefaultKubernetesVersion().String(), defaultEtcd, "", ""},
		{"1.99.0", "", "from 1.30 to 1.38, or a newer Keelson", ""},
		{"1.29.0", "", "from 1.30 to 1.38", ""},
		{"1.34.3", "etcd: {version: 3.4.23}", "", "no security fixes since 2026-10-27"},
		{"1.37.3", "etcd: {version: 3.4.37}", "1.37 does not support etcd 3.4.37", ""},
		{"1.37.3", "etcd: {version: 3.5.16}", "", "use 3.5.24 or later"},
		{"1.37.3", "etcd: {version: 3.8.0}", "from 3.4 to 3.7", ""},
		{"1.35.0", "containerd: {version: 2.0.9}", "", "wants 1.7.28, 2.1.5, or later"},
		{"1.35.0", "containerd: {version: 1.7.28}", "", ""},
		{"1.35.0", "containerd: {version: 2.4.0}", "", ""},
		{"1.38.0", "containerd: {version: 1.7.28}", "use 2.0.0 or later", ""},
		{"1.37.3", "runc: {version: 1.0.0}", "use 1.1.0 or later", ""},
	} {
		cluster, err := withVersions(strings.TrimSuffix("kubernetes: {version: "+c.kubernetes+"}, "+c.more, ", "))
		if (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: got %v", c, err)
		}
		if err != nil {
			continue
		}
		said := strings.Join(cluster.WarningsOn(day), "\n")
		if (said == "") != (c.warning == "") || !strings.Contains(said, c.warning) {
			t.Errorf("%+v: got the warnings %q", c, said)
		}
	}
}

func TestDefaultImagesFollowTheRelease(t *testing.T) {
	for version, want := range map[string]string{"1.34.3": "3.10.1 v1.12.1", "1.37.3": "3.10.2 v1.14.6"} {
		cluster, err := withVersions("kubernetes: {version: " + version + "}")
		if err != nil {
			t.Fatal(err)
		}
		_, pause, _ := strings.Cut(cluster.Images.Pause, ":")
		_, coreDNS, _ := strings.Cut(cluster.Images.CoreDNS, ":")
		if got := pause + " " + coreDNS; got != want {
			t.Errorf("%s has %s, want %s", version, got, want)
		}
	}
}
