package reconcile

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// rebuildAdoption corrects a rebuilt state where the hosts show that an adoption is unfinished: a host without a
// marker is then no blank machine. No host is asked for, and undo ends, since nothing tells what it would have to
// take back. saved may be nil.
func rebuildAdoption(rebuilt *state.State, recovered *executor.Recovered, saved *state.State) (warnings []string) {
	adoption := adoptionOn(recovered)
	if adoption == nil {
		return nil
	}
	adoption.Since = rebuilt.Completed.Time
	rebuilt.Cluster.Adoption = adoption
	cluster := rebuilt.Accepted.Spec
	for _, entry := range recovered.Entries {
		have, node := recovered.Hosts[entry.Name], recovered.Nodes[entry.Name]
		record := rebuilt.Hosts[entry.Name]
		_, listed := cluster.Host(entry.Name)
		stage := stageOf(have, node, record, listed)
		if saved != nil && have.Access != facts.Reachable && saved.Hosts[entry.Name].Claimed &&
			saved.Hosts[entry.Name].Takeover.Stage == "" {
			// Keelson has installed it.
			stage = ""
		}
		if stage != "" && stage != state.TakenOver {
			record = inheritedRecord(entry, record, have, cluster)
			record.Node = adoption.Installer != state.Kubespray || node.Address.IsValid() ||
				entry.Has(spec.RoleWorker) || entry.Has(spec.RoleControlPlane)
		}
		if record.Claimed {
			record.Takeover = state.Takeover{Stage: stage, NoNode: stage != "" && !record.Node}
			rebuilt.Hosts[entry.Name], rebuilt.Completed.Roles[entry.Name] = record, record.Held()
		}
		if record.Roles[spec.RoleEtcd] != "" {
			adoption.Members++
		}
	}
	fillEtcdVersions(rebuilt)
	warnings = []string{fmt.Sprintf("the adoption from %s is unfinished, and can no longer be undone; after "+
		"`keelson resume`, go on with `keelson adopt` and `keelson adopt finish`", adoption.Installer)}
	if saved != nil && saved.Cluster.Adoption != nil {
		before := saved.Cluster.Adoption
		adoption.Since, adoption.UnverifiedKubelets = before.Since, before.UnverifiedKubelets
		adoption.Members = max(adoption.Members, before.Members)
	} else if len(rebuilt.HostsAt(state.Inherited, state.Swapping)) > 0 {
		adoption.UnverifiedKubelets = true
		warnings = append(warnings, "the old kubelets' certificates may be self-signed, so adopted API servers do not "+
			"verify any kubelet's until the adoption is finished")
	}
	return warnings
}

func adoptionOn(recovered *executor.Recovered) *state.Adoption {
	for _, name := range slices.Sorted(maps.Keys(recovered.Hosts)) {
		if have := recovered.Hosts[name]; have.Is(recovered.Keys.ClusterID, name) && have.Marker.Adopting != "" {
			return &state.Adoption{
				Installer: have.Marker.Adopting, Course: state.Adopting, UndoEnded: "the state was recovered",
			}
		}
	}
	return nil
}

// stageOf is empty for a machine that the old installer never had, or that has been reinstalled.
func stageOf(have facts.Host, node facts.Node, record state.Host, listed bool) state.HostStage {
	_, hasKubelet := have.Stamps[string(component.Kubelet)]
	_, hasEtcd := have.Stamps[string(component.Etcd)]
	kubeletRuns := have.Units[component.Kubelet.Unit()].Running
	joining := slices.Contains(slices.Collect(maps.Values(record.Roles)), state.Joining)
	switch {
	case have.Access != facts.Reachable && len(node.Managed.Labels) > 0:
		return state.TakenOver
	case have.Access != facts.Reachable && (listed || record.Claimed):
		return cmp.Or(record.Takeover.Stage, state.Inherited)
	case have.TakenDown && !joining:
		return state.TakenOver
	case have.Saved != "":
		return state.Swapping
	case !listed || hasKubelet || hasEtcd:
	case have.Marker != nil && (have.EtcdData || node.Address.IsValid() || kubeletRuns):
		return state.Swapping
	case have.Marker == nil && (have.EtcdData || have.Foreign != ""):
		return state.Inherited
	}
	return ""
}

// inheritedRecord goes by the file, whose roles and versions no commit can change during an adoption.
func inheritedRecord(entry spec.Host, found state.Host, have facts.Host, cluster *spec.Cluster) state.Host {
	var first netip.Addr
	if len(have.Addresses) > 0 {
		first = have.Addresses[0]
	}
	entry.InternalAddress = cmp.Or(entry.InternalAddress, found.Entry.InternalAddress, first)
	record := state.Host{
		Entry: entry, Image: entry.Image, Claimed: true, Member: found.Member,
		Versions: state.Versions{Node: cluster.Kubernetes.Version},
	}
	for _, role := range entry.Roles {
		record = record.With(role, state.Active)
	}
	if entry.Has(spec.RoleControlPlane) {
		record.Versions.ControlPlane = cluster.Kubernetes.Version
	}
	if entry.Has(spec.RoleEtcd) {
		record.Versions.Etcd = cmp.Or(found.Versions.Etcd, cluster.Etcd.Version)
	}
	return record
}
