package main

import (
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func TestForgetNamesTheKeysOfEachRole(t *testing.T) {
	cleanup := func(clusterID, name string, roles ...spec.Role) state.Cleanup {
		host := spec.Host{Name: name, Address: name, Roles: roles}
		return state.Cleanup{ClusterID: clusterID, Host: host, DataDirs: spec.DataDirs{Etcd: "/data"}}
	}
	leftover := func(name string) state.Leftover {
		return state.Leftover{ClusterID: "c2", Host: spec.Host{Name: name, Address: name}, EtcdDir: "/data"}
	}
	cluster := state.Cluster{
		ID: "c2", Phase: state.Running,
		Cleanups: []state.Cleanup{
			cleanup("c2", "lb", spec.RoleLoadBalancer), cleanup("c2", "worker", spec.RoleWorker),
			cleanup("c2", "etcd", spec.RoleEtcd),
			cleanup("c2", "cp", spec.RoleControlPlane), cleanup("c2", "demoted", spec.RoleWorker),
			cleanup("c1", "old", spec.RoleControlPlane),
		},
		Leftovers: []state.Leftover{leftover("demoted"), leftover("cleaned")},
	}
	for name, c := range map[string]struct{ says, omits []string }{
		"lb":     {[]string{"holds no keys"}, []string{"rotate"}},
		"worker": {[]string{"of its Node", "certs rotate --ca\n"}, []string{"etcd"}},
		"etcd": {
			[]string{"etcd's CA", "data in /data", "/var/lib/etcd-snapshots/c2", "certs rotate --ca\n"},
			[]string{"Secrets"},
		},
		"cp": {
			[]string{"encrypts Secrets", "certs rotate --ca --service-account-key --encryption-key\n"},
			[]string{"/data"},
		},
		"demoted": {[]string{"etcd's CA", "data in /data"}, nil},
		"cleaned": {[]string{"data in /data"}, []string{"key"}},
		"old":     {[]string{"a cluster that is gone"}, []string{"rotate"}},
	} {
		var notice page
		expect.OK(t, notice.forgotten(cluster, []string{name}))
		for want, texts := range map[bool][]string{true: c.says, false: c.omits} {
			for _, text := range texts {
				if strings.Contains(notice.text.String(), text) != want {
					t.Errorf("%s: want %q there: %t, in:%s", name, text, want, &notice.text)
				}
			}
		}
	}
}
