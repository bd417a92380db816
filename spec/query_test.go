package spec_test

import (
	"encoding/json"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

func TestAHostsSettingsAreLaidOverTheClusters(t *testing.T) {
	text := read(t, "testdata/full.yaml")
	cluster := parse(t, text)
	host, found := cluster.Host("web-1")
	expect.Same(t, true, found)
	got := cluster.Component(host, spec.ComponentKubelet)
	expect.Same(t, spec.Component{
		ExtraArgs: map[string]spec.ArgValues{"v": {"4"}, "node-status-max-images": {"10"}},
		Config: map[string]json.RawMessage{
			"maxPods":              []byte(`200`),
			"evictionHard":         []byte(`{"memory.available":"2Gi","nodefs.available":"10%"}`),
			"allowedUnsafeSysctls": []byte(`["kernel.msgmax"]`),
		},
		Files: []spec.File{{Path: "/etc/a", Source: "files/a"}, {Path: "/etc/b", Source: "files/web-b"}},
	}, got)

	inherited := cluster.Component(cluster.Hosts[0], spec.ComponentKubelet)
	clear(inherited.ExtraArgs)
	clear(inherited.Config)
	clear(inherited.Files)
	expect.Same(t, parse(t, text), cluster)

	_, found = cluster.Host("web-2")
	expect.Same(t, false, found)
}

func TestWhatTheFileRefersTo(t *testing.T) {
	cluster := parse(t, read(t, "testdata/full.yaml"))
	expect.Same(t, []string{"files/a", "files/audit.yaml", "files/b", "files/web-b", "hooks/register.sh"},
		cluster.Files())
	expect.Same(t, []string{"KEELSON_SECRET_S3_ID", "KEELSON_SECRET_S3_KEY", "KEELSON_SECRET_TOKENS"},
		cluster.SecretNames())
	expect.Same(t, []spec.Package{{Debian: "curl", RHEL: "curl"}, {Debian: "nfs-common", RHEL: "nfs-utils"}},
		cluster.Packages.For([]spec.Role{spec.RoleWorker}))
}

func TestHooksMatchByEventAndRole(t *testing.T) {
	hooks := parse(t, read(t, "testdata/full.yaml")).Hooks
	etcd, both := []spec.Role{spec.RoleEtcd}, []spec.Role{spec.RoleEtcd, spec.RoleWorker}
	expect.Same(t, true, hooks[0].Matches(spec.PostJoin, both))
	expect.Same(t, false, hooks[0].Matches(spec.PostJoin, etcd))
	expect.Same(t, false, hooks[0].Matches(spec.PreJoin, both))
	expect.Same(t, true, hooks[1].Matches(spec.PreRemove, etcd))
}

func TestWarnings(t *testing.T) {
	const first = "hosts:\n- {name: a, address: a, roles: [etcd, controlplane, worker]}\n- {name: b, address: b, "
	for text, want := range map[string]string{
		first + "roles: etcd}":         "2 etcd hosts survive no more failures than 1",
		first + "roles: loadbalancer}": "api.endpoint is not set",
		first + "roles: worker, components: {etcd: {extraArgs: {a: b}}}}": "host b has settings for etcd",
		"hosts: [{name: a, address: a, roles: [etcd, controlplane]}]":     "no host is a worker",
		"network: {kubeProxy: false}":                                     "nothing serves Services",
	} {
		if got := parse(t, complete(text)).Warnings(); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("want only %q, got %q", want, got)
		}
	}
}

func TestAShareRoundsDownToAtLeastOne(t *testing.T) {
	quarter := spec.Share{Amount: 25, Percent: true}
	expect.Same(t, []int{1, 1, 2, 3}, []int{quarter.Of(0), quarter.Of(7), quarter.Of(8), spec.Share{Amount: 3}.Of(100)})
}

func TestVersions(t *testing.T) {
	var previous spec.Version
	for _, text := range []string{"1.9.11", "1.10.2", "1.10.10", "2.0.0"} {
		version, err := spec.ParseVersion("v" + text)
		if err != nil || version.String() != text || version.Compare(previous) != 1 || previous.Compare(version) != -1 {
			t.Errorf("%s was read as %s (%v), after %s", text, version, err, previous)
		}
		previous = version
	}
	for _, text := range []string{"", "1", "1.34", "1.34.3.1", "1.34.x", "1.34.-1", "1.34.3-rc.1", "1.34.99999"} {
		if version, err := spec.ParseVersion(text); err == nil {
			t.Errorf("%q was read as %s", text, version)
		}
	}
}
