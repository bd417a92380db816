package reconcile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

// rebuild makes the state and its secrets. last is the newest epoch that the hosts had, if any.
func (s recoverySource) rebuild(
	recovered *executor.Recovered, last *state.Epoch,
) (whole *statestore.Backup, warnings []string, err error) {
	whole = &statestore.Backup{Secrets: map[string][]byte{}}
	var saved *state.State
	if s.backup != nil {
		saved, whole.History = s.backup.State, s.backup.History
		maps.Copy(whole.Secrets, s.backup.Secrets)
	}
	// Nothing has changed since such a backup, and it knows more than the hosts do.
	if saved != nil && last != nil && saved.Fence.Sealed && saved.Fence.Epoch.Same(*last) {
		whole.State = new(*saved)
		return whole, nil, nil
	}
	if whole.State, warnings, err = rebuild(s.described, recovered, saved, time.Now().UTC()); err != nil {
		return nil, nil, err
	}
	if last != nil && last.Commit != "" {
		whole.State.Accepted.Commit, whole.State.Accepted.Time = last.Commit, last.CommitTime
	}
	whole.Secrets[pki.SecretName(recovered.Keys.ClusterID)] = recovered.Keys.Encode()
	whole.Secrets[bundle.SecretName(s.described.Digest)], err = s.described.Encode()
	return whole, warnings, err
}

// rebuild believes a host's marker, then its Node, and then the backup's state, which may be nil.
func rebuild(
	described *bundle.Bundle, recovered *executor.Recovered, saved *state.State, now time.Time,
) (rebuilt *state.State, warnings []string, err error) {
	id := recovered.Keys.ClusterID
	if saved != nil {
		described = withHostsPlugin(described, recovered)
	}
	rebuilt = &state.State{
		FormatVersion: state.FormatVersion, Hosts: map[string]state.Host{}, Objects: recovered.Objects,
		Cluster: state.Cluster{
			ID: id, Phase: state.Running, Generation: 1, KeyGeneration: recovered.Keys.Generation,
			Releases: recovered.Releases, ChartChecksums: recovered.ChartChecksums,
		},
		Accepted: &state.Revision{
			Commit: described.Commit, Time: described.Time, Digest: described.Digest, Spec: described.Spec,
		},
		Completed: &state.Completion{Time: now, Roles: map[string][]spec.Role{}},
	}
	for _, entry := range recovered.Entries {
		have := recovered.Hosts[entry.Name]
		node, registered := recovered.Nodes[entry.Name]
		_, listed := described.Spec.Host(entry.Name)
		var record state.Host
		switch {
		// A backup's address may have gone to another machine since.
		case have.Is(id, entry.Name) || have.Marker != nil && listed && saved == nil:
			if err := agrees(described.Spec, entry, have.Marker); err != nil {
				return nil, nil, err
			}
			record = recordOfMachine(entry, have)
			rebuilt.Cluster.Restored = max(rebuilt.Cluster.Restored, have.Marker.Restored)
		case registered:
			record = recordOfNode(entry, node)
			warnings = append(warnings,
				fmt.Sprintf("%s has shown no marker, so its record comes from its Node and the file", entry.Name))
		case have.Problem == "":
			continue
		// Where the API answers, a Node that is gone has left the cluster.
		case saved != nil && saved.Hosts[entry.Name].Claimed &&
			(recovered.Nodes == nil || !saved.Hosts[entry.Name].Node):
			record = saved.Hosts[entry.Name]
			record.Reboot = false
			record.RebootFrom = ""
			record.RebootRequest = ""
			record.PendingHooks = nil
			record.Failures = nil
			warnings = append(warnings,
				fmt.Sprintf("%s does not answer (%s), so its record is the backup's", entry.Name, have.Problem))
		default:
			warnings = append(warnings, fmt.Sprintf(
				"%s is left out (%s); if it is a member, recover again when it answers", entry.Name, have.Problem))
			continue
		}
		if len(record.Entry.Roles) == 0 {
			record.Entry.Roles = record.Held()
		}
		if !listed && saved == nil {
			warnings = append(warnings, fmt.Sprintf("%s is a member that this commit does not list; "+
				"run `git pull`, since a pass would ask for approval to remove it", entry.Name))
		}
		rebuilt.Hosts[entry.Name], rebuilt.Completed.Roles[entry.Name] = record, record.Held()
	}
	fillEtcdVersions(rebuilt)
	warnings = append(warnings, rebuildAdoption(rebuilt, recovered, saved)...)
	rebuilt.Cluster.Network = recoveredNetwork(recovered, saved)
	for _, name := range slices.Sorted(maps.Keys(recovered.Nodes)) {
		if !rebuilt.Hosts[name].Claimed {
			warnings = append(warnings, fmt.Sprintf("the Node %s is not one of Keelson's, and is left alone", name))
		}
	}
	if recovered.Nodes == nil {
		warnings = append(warnings,
			"the API does not answer, so only the hosts that the commit or the backup names were found; "+
				"if others have joined since, recover again with the newest commit")
	}
	if recovered.APIProblem != "" {
		warnings = append(warnings, "the add-ons' objects are unknown, so the next pass applies them all and "+
			"prunes none: "+recovered.APIProblem)
	}
	if saved != nil {
		carryOver(rebuilt, saved.Cluster, recovered.Nodes != nil)
	}
	return rebuilt, warnings, nil
}

// carryOver keeps of a backup what no host can tell. A pending cleanup would wipe a machine that has joined again
// since.
func carryOver(rebuilt *state.State, saved state.Cluster, allFound bool) {
	cluster := &rebuilt.Cluster
	cluster.Generation = saved.Generation + 1
	cluster.Paused = saved.Paused
	cluster.Leftovers = saved.Leftovers
	for _, cleanup := range saved.Cleanups {
		if allFound && !rebuilt.Hosts[cleanup.Host.Name].Claimed {
			cluster.Cleanups = append(cluster.Cleanups, cleanup)
		}
	}
}

// agrees keeps a recovery from accepting what the guards would have refused.
func agrees(cluster *spec.Cluster, entry spec.Host, marker *facts.Marker) error {
	switch {
	case marker.Name != entry.Name:
		return fmt.Errorf("the machine at %s is %s, and the file calls it %s; recover with a commit that has the old "+
			"name (--ref)", entry.Address, marker.Name, entry.Name)
	case marker.ClusterName != cluster.Name || marker.DataDirs != cluster.DataDirs ||
		networkOf(marker, cluster) != cluster.Network.Fixed():
		return errors.New("the file's name, network or data directories are not those that " + entry.Name +
			" was set up with; recover with the commit that was last applied (--ref)")
	}
	return nil
}

func recordOfMachine(entry spec.Host, have facts.Host) state.Host {
	marker := have.Marker
	entry.InternalAddress, entry.InternalAddressIPv6 = marker.Address, marker.AddressIPv6
	version := func(name component.Name) spec.Version { return have.Stamps[string(name)].Version }
	record := state.Host{
		Entry: entry, Claimed: true, Node: spec.IsNode(marker.Roles), PodCIDR: marker.PodCIDR, Image: marker.Image,
		Member: marker.Member,
		Versions: state.Versions{
			Etcd: version(component.Etcd), ControlPlane: version(component.APIServer), Node: version(component.Kubelet),
		},
	}
	for _, role := range marker.Roles {
		// A role is active once its first component and the host's last are installed.
		status, own, last := state.Active, component.OfRole(role), component.Kubelet
		if role == spec.RoleLoadBalancer {
			last = component.LoadBalancer
		}
		for _, name := range append(slices.Clone(own[:min(1, len(own))]), last) {
			if _, installed := have.Stamps[string(name)]; !installed {
				status = state.Joining
			}
		}
		record = record.With(role, status)
	}
	return record
}

func recordOfNode(entry spec.Host, node facts.Node) state.Host {
	entry.InternalAddress, entry.InternalAddressIPv6 = node.Address, node.AddressIPv6
	record := state.Host{
		Entry:    entry,
		Claimed:  true,
		Node:     true,
		PodCIDR:  node.PodCIDR,
		Image:    entry.Image,
		Versions: state.Versions{Node: node.Version},
	}
	for _, role := range spec.Roles() {
		held := entry.Has(role)
		for label := range component.NodeMeta(spec.Host{}, []spec.Role{role}).Labels {
			_, held = node.Meta.Labels[label]
		}
		if held {
			record = record.With(role, state.Active)
		}
	}
	if record.Roles[spec.RoleControlPlane] != "" {
		record.Versions.ControlPlane = node.Version
	}
	return record
}

// fillEtcdVersions gives members that could not be asked the version of one that could.
func fillEtcdVersions(rebuilt *state.State) {
	var known spec.Version
	for _, record := range rebuilt.Hosts {
		if record.Versions.Etcd.Compare(known) > 0 {
			known = record.Versions.Etcd
		}
	}
	for name, record := range rebuilt.Hosts {
		if record.Roles[spec.RoleEtcd] != "" && record.Versions.Etcd.IsZero() {
			record.Versions.Etcd = known
			rebuilt.Hosts[name] = record
		}
	}
}
