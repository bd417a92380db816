package spec_test

import (
	"testing"

	"keelson.dev/keelson/spec"
)

func TestTheKubeletsSettingsLeaveRoomForPods(t *testing.T) {
	const mib = 1 << 20
	for settings, want := range map[string][3]int64{
		"{}": {110, 4000, 900 * mib},
		"{config: {maxPods: 20}, extraArgs: {max-pods: 30}}":                      {30, 4000, 900 * mib},
		"{config: {podsPerCore: 2, reservedSystemCPUs: '0,2-3'}}":                 {8, 1000, 900 * mib},
		"{config: {evictionHard: {memory.available: 50%}}}":                       {110, 4000, 500 * mib},
		"{config: {kubeReserved: {cpu: 500m, memory: 200Mi}}}":                    {110, 3500, 700 * mib},
		"{extraArgs: {system-reserved: 'cpu=1,memory=300Mi', reserved-cpus: ''}}": {110, 3000, 600 * mib},
	} {
		cluster, err := spec.Parse("cluster.yaml", []byte(`{apiVersion: keelson.dev/v1, kind: Cluster, name: a,
  kubernetes: {version: 1.34.3}, hosts: [{name: a, address: 192.0.2.1, roles: [etcd, controlplane, worker]}],
  components: {kubelet: `+settings+`}}`))
		if err != nil {
			t.Fatal(err)
		}
		got := cluster.Components[spec.ComponentKubelet].Allocatable(spec.Room{MilliCPU: 4000, Memory: 1000 * mib})
		if [3]int64{got.Pods, got.MilliCPU, got.Memory} != want {
			t.Errorf("%s: got %+v, want %+v", settings, got, want)
		}
	}
}
