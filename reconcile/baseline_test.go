package reconcile

import (
	"strings"
	"testing"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func TestAPlanShowsNoChangeToTheOldInstallersDNS(t *testing.T) {
	commit := func(more string) *bundle.Bundle {
		cluster := expect.Must(spec.Parse("cluster.yaml", []byte(`{apiVersion: keelson.dev/v1, kind: Cluster, name: a,
  kubernetes: {version: 1.34.3}, hosts: [{name: a, address: 198.51.100.1, roles: [etcd, controlplane]}]`+more+"}")))
		return expect.Must(bundle.New(bundle.Bundle{Given: cluster}))
	}
	before, keys := commit(""), expect.Must(pki.New("id", noon))
	after := commit(", coredns: {memoryLimit: 300Mi}, api: {endpoint: api.example.com}")
	for course, shown := range map[state.Course]int{state.Adopting: 0, state.Finishing: 1} {
		in := diff.Input{State: diff.StateOf(before, keys, noon), Target: after, Keys: keys}
		in.State.Cluster.Adoption = &state.Adoption{Installer: state.Kubeadm, Course: course}
		plan := &diff.Plan{}
		baseline{commit: before}.explain(plan, in)
		expect.Same(t, 2*shown, len(plan.Changes.Addons))
		expect.Same(t, shown, len(plan.Disturbed))
		expect.Same(t, shown == 0, strings.Contains(strings.Join(plan.Changes.Notes, ""), "keelson adopt finish"))
	}
}
