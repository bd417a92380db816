package reconcile

import (
	"testing"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func TestARecoveryFindsEachHostsStageInAnAdoption(t *testing.T) {
	untouched := func(have *facts.Host) {
		have.Marker, have.Foreign = nil, "kubeadm's files"
		clear(have.Stamps)
	}
	for name, c := range map[string]struct {
		edit func(*facts.Host)
		want state.HostStage
	}{
		"untouched": {untouched, state.Inherited},
		"away":      {func(have *facts.Host) { *have = facts.Host{Problem: "no route"} }, state.Inherited},
		"claimed":   {func(have *facts.Host) { clear(have.Stamps) }, state.Swapping},
		"half done": {func(have *facts.Host) {
			have.Saved, have.TakenDown = state.Kubeadm, true
			delete(have.Stamps, string(component.Kubelet))
		}, state.Swapping},
		"adopted":      {func(have *facts.Host) { have.Saved, have.TakenDown = state.Kubeadm, true }, state.TakenOver},
		"joined since": {func(*facts.Host) {}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			target, recovered := recoveredCluster()
			worker, plane := recovered.Hosts["web-1"], recovered.Hosts["cp-1"]
			worker.Marker.Adopting, worker.Saved, worker.TakenDown = state.Kubeadm, state.Kubeadm, true
			c.edit(&plane)
			recovered.Hosts["web-1"], recovered.Hosts["cp-1"] = worker, plane

			rebuilt, _, err := rebuild(target, recovered, nil, noon)
			expect.OK(t, err)
			expect.OK(t, rebuilt.CheckMeaning())
			record := rebuilt.Hosts["cp-1"]
			expect.Same(t, state.Takeover{Stage: c.want}, record.Takeover)
			expect.Same(t, statusByRole{spec.RoleEtcd: state.Active, spec.RoleControlPlane: state.Active}, record.Roles)
			expect.Same(t, state.TakenOver, rebuilt.Hosts["web-1"].Takeover.Stage)
			expect.Same(t, 2, rebuilt.Cluster.Adoption.Members)
			expect.Same(t, false, rebuilt.CanUndo())
		})
	}
}

func TestARecoveryKeepsTheNameOfAnAdoptedMember(t *testing.T) {
	target, recovered := recoveredCluster()
	member := state.Member{ID: 7, Name: "etcd1"}
	recovered.Hosts["cp-1"].Marker.Member = member
	rebuilt := rebuiltWith(t, target, recovered)
	expect.Same(t, member, rebuilt.Hosts["cp-1"].Member)
	expect.Same(t, nil, rebuilt.Cluster.Adoption)
}
