package spec_test

import (
	"encoding/json"
	"net/netip"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

func TestDefaults(t *testing.T) {
	expect.Same(t, &spec.Cluster{
		APIVersion: spec.APIVersion, Kind: spec.Kind, Name: "test",
		Kubernetes: spec.Kubernetes{Version: spec.Version{Major: 1, Minor: 34, Patch: 3}},
		Etcd:       spec.Etcd{Snapshots: &spec.Snapshots{Schedule: "*-*-* 00/6:00:00", Keep: 8}},
		API:        spec.API{Port: 6443},
		Network: spec.Network{
			PodCIDR: spec.MustParseRanges("10.244.0.0/16"), ServiceCIDR: spec.MustParseRanges("10.96.0.0/12"),
			DNSDomain: "cluster.local", Plugin: spec.PluginRouted, KubeProxy: new(true), DNS: spec.DNSCoreDNS,
		},
		Images: spec.Images{
			Pause: "registry.k8s.io/pause:3.10.1", CoreDNS: "registry.k8s.io/coredns/coredns:v1.12.1",
		},
		DataDirs:     spec.DataDirs{Etcd: "/var/lib/etcd", Kubelet: "/var/lib/kubelet"},
		Certificates: spec.Certificates{Lifetime: spec.Duration{Duration: 8760 * time.Hour}},
		Drain:        spec.Drain{Timeout: spec.Duration{Duration: 5 * time.Minute}},
		Rollout:      spec.Rollout{MaxUnavailable: spec.Share{Amount: 1}},
		Hosts: []spec.Host{{
			Name: "cp-1", Address: "198.51.100.11", InternalAddress: netip.MustParseAddr("198.51.100.11"),
			Roles: []spec.Role{spec.RoleEtcd, spec.RoleControlPlane, spec.RoleWorker},
		}},
	}, parse(t, complete("")))
	expect.Same(t, 8443,
		parse(t, complete("hosts: [{name: a, address: a, roles: [loadbalancer, etcd, controlplane]}]")).API.Port)
}

func TestHookDefaultsFollowTheEvent(t *testing.T) {
	for _, c := range []struct {
		event   spec.Event
		policy  spec.FailurePolicy
		timeout time.Duration
	}{
		{spec.PreCreate, spec.Fail, 10 * time.Minute}, {spec.PostJoin, spec.Fail, 10 * time.Minute},
		{spec.PreUpgrade, spec.Fail, 10 * time.Minute}, {spec.Reimage, spec.Fail, 30 * time.Minute},
		{spec.PreRemove, "", 10 * time.Minute}, {spec.PreDestroy, "", 10 * time.Minute},
		{spec.PostRemove, spec.Warn, 10 * time.Minute}, {spec.PostDestroy, spec.Warn, 10 * time.Minute},
	} {
		want := spec.Hook{
			Name:      "a",
			When:      c.event,
			Run:       "x",
			Where:     spec.OnHost,
			Timeout:   spec.Duration{Duration: c.timeout},
			OnFailure: c.policy,
		}
		expect.Same(t, want, parse(t, complete("hooks: [{name: a, run: x, when: "+string(c.event)+"}]")).Hooks[0])
	}
	expect.Same(t, spec.Warn,
		parse(t, complete("hooks: [{name: a, run: x, when: pre-remove, onFailure: warn}]")).Hooks[0].OnFailure)
}

func TestSnapshotsAreScheduledUnlessTurnedOff(t *testing.T) {
	for text, want := range map[string]bool{
		"":                                    true,
		"etcd: {snapshots: {keep: 2}}":        true,
		"etcd: {snapshots: {enabled: true}}":  true,
		"etcd: {snapshots: {enabled: false}}": false,
	} {
		expect.Same(t, want, parse(t, complete(text)).Etcd.Scheduled())
	}
}

func TestDefaultsLeaveWhatWasGivenAsItIs(t *testing.T) {
	text := []byte(complete("etcd: {snapshots: {keep: 2}}\nhooks: [{name: a, run: x, when: pre-remove}]\naddons: [a]"))
	given := expect.Must(spec.ParseGiven("cluster.yaml", text))
	filled := given.WithDefaults()
	given.WithFirstDefaults()
	expect.Same(t, expect.Must(spec.ParseGiven("cluster.yaml", text)), given)
	expect.Same(t, spec.Network{}, given.Network)
	expect.Same(t, filled, filled.WithDefaults())
}

func TestHostsInheritLoginAndImage(t *testing.T) {
	cluster := parse(t, read(t, "testdata/full.yaml"))
	plain, own := cluster.Hosts[0], cluster.Hosts[2]
	expect.Same(t, cluster.SSH, plain.SSH)
	expect.Same(t, spec.SSH{User: "admin", Port: 2222, Bastion: cluster.SSH.Bastion}, own.SSH)
	expect.Same(t, []string{"debian-13", "ubuntu-24.04"}, []string{plain.Image, own.Image})
}

func TestAddressesThatAreNotTheInternalOne(t *testing.T) {
	cluster := parse(t, complete(`hosts:
  - {name: a, address: 127.0.0.1, ssh: {port: 2201}, internalAddress: 198.51.100.1, roles: etcd}
  - {name: b, address: 127.0.0.1, ssh: {port: 2202}, internalAddress: 198.51.100.2, roles: controlplane}
  - {name: c, address: "2001:DB8:0::1", internalAddress: 198.51.100.3, roles: worker}
  - {name: d, address: My_Alias, roles: worker}`))
	var got []string
	for _, host := range cluster.Hosts {
		got = append(got, host.Address+" "+host.InternalAddress.String())
	}
	expect.Same(t, []string{
		"127.0.0.1 198.51.100.1", "127.0.0.1 198.51.100.2", "2001:db8::1 198.51.100.3", "My_Alias invalid IP",
	}, got)
}

func TestConfigKeepsItsTypes(t *testing.T) {
	for written, want := range map[string]string{
		"200": "200", `"200"`: `"200"`, "1.5": "1.5", "9007199254740993": "9007199254740993", "1Gi": `"1Gi"`,
		"yes": "true", "off": "false", `"no"`: `"no"`, "null": "null", "2025-01-02": `"2025-01-02"`,
		"[]": "[]", "{}": "{}", "{b: [1, x], on: 2}": `{"b":[1,"x"],"on":2}`,
	} {
		// Only a release after the linked types may have a key that takes anything.
		const later = "kubernetes: {version: 1.38.0}\n"
		cluster := parse(t, complete(later+"components: {kubelet: {config: {key: "+written+"}}}"))
		expect.Same(t, want, string(cluster.Components[spec.ComponentKubelet].Config["key"]))
	}
}

// The state keeps the last accepted cluster as JSON, and an importer prints one.
func survivesJSON(t testing.TB, cluster *spec.Cluster) {
	t.Helper()
	data, err := json.MarshalIndent(cluster, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	var decoded spec.Cluster
	if err := json.Unmarshal(data, &decoded); err != nil {
		t.Fatal(err)
	}
	expect.Same(t, cluster, &decoded)
	expect.Same(t, cluster, parse(t, string(data)))
}

func TestAParsedClusterSurvivesJSON(t *testing.T) {
	survivesJSON(t, parse(t, read(t, "testdata/full.yaml")))
	survivesJSON(t, parse(t, complete("etcd: {snapshots: {}}")))
}

func FuzzParse(f *testing.F) {
	f.Add(read(f, "testdata/full.yaml"))
	f.Add(utf16Text(complete(""), false))
	f.Add(`{"name": "\ud83d\ude00\/", "hosts": [{}]}`)
	f.Add(complete("x-a: &a {v: [1, 2]}\ncomponents: {kubelet: {extraArgs: {<<: *a}, config: {a: *a}}}"))
	for _, file := range refusedCases(f) {
		f.Add(complete(string(file.Data)))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if cluster, err := spec.Parse("cluster.yaml", []byte(text)); err == nil {
			survivesJSON(t, cluster)
			return
		}
		for _, problem := range refuse(t, text) {
			fitForATerminal(t, problem)
		}
	})
}
