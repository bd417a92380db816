package reconcile

import (
	"context"
	"errors"
	"fmt"
	"io"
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
)

// Recovery is what a recovery of the state found.
type Recovery struct {
	ClusterID string   `json:"clusterID"`
	Hosts     []string `json:"hosts"`
	Warnings  []string `json:"warnings,omitempty"`
}

// RecoverBackup installs a file that state.Store.Backup wrote. What stood there is set aside.
func (r *Reconciler) RecoverBackup(ctx context.Context, file io.Reader) (Recovery, error) {
	backup, err := r.readBackup(ctx, file)
	if err != nil {
		return Recovery{}, err
	}
	writer, err := r.lockToRecover()
	if err != nil {
		return Recovery{}, err
	}
	defer writer.Close()
	err = writer.Restore(backup)
	return Recovery{ClusterID: backup.State.Cluster.ID, Hosts: slices.Sorted(maps.Keys(backup.State.Hosts))}, err
}

// lockToRecover refuses a place from which the state has moved: two states would drive one cluster.
func (r *Reconciler) lockToRecover() (*state.Writer, error) {
	if _, err := r.store.Read(); errors.Is(err, state.ErrMoved) {
		return nil, err
	}
	return r.store.Lock(state.LockOptions{Recover: true})
}

// RecoverFromHosts rebuilds the state and its keys from the hosts of the followed commit, and changes none of them.
func (r *Reconciler) RecoverFromHosts(ctx context.Context) (Recovery, error) {
	target, _, err := r.head(ctx)
	if err != nil {
		return Recovery{}, err
	}
	hands, err := r.executor()
	if err != nil {
		return Recovery{}, err
	}
	writer, err := r.lockToRecover()
	if err != nil {
		return Recovery{}, err
	}
	defer writer.Close()
	remains, err := hands.Salvage(ctx, target.Spec)
	if err != nil {
		return Recovery{}, err
	}
	rebuilt, warnings, err := rebuild(target, remains, time.Now().UTC())
	if err != nil {
		return Recovery{}, err
	}
	content, err := target.Encode()
	if err != nil {
		return Recovery{}, err
	}
	err = writer.Replace(rebuilt, map[string][]byte{pki.SecretName(rebuilt.Cluster.ID): remains.Keys.Encode(), bundle.SecretName(target.Digest): content})
	return Recovery{ClusterID: rebuilt.Cluster.ID, Hosts: slices.Sorted(maps.Keys(rebuilt.Hosts)), Warnings: warnings}, err
}

func rebuild(target *bundle.Bundle, remains *executor.Remains, now time.Time) (rebuilt *state.State, warnings []string, err error) {
	rebuilt = &state.State{
		FormatVersion: state.FormatVersion, Hosts: map[string]state.Host{}, Objects: remains.Objects,
		Cluster:   state.Cluster{ID: remains.Keys.ClusterID, Phase: state.Running, Generation: 1, KeyGeneration: remains.Keys.Generation},
		Accepted:  &state.Revision{Commit: target.Commit, Digest: target.Digest, Spec: target.Spec},
		Completed: &state.Completion{Commit: target.Commit, Digest: target.Digest, Time: now, Roles: map[string][]spec.Role{}},
	}
	for _, entry := range target.Spec.Hosts {
		have := remains.Hosts[entry.Name]
		node, registered := remains.Nodes[entry.Name]
		var record state.Host
		switch {
		case have.Marker != nil:
			if err := agrees(target.Spec, entry, have.Marker); err != nil {
				return nil, nil, err
			}
			record, rebuilt.Cluster.Restored = recordOfMachine(entry, have), max(rebuilt.Cluster.Restored, have.Marker.Restored)
		case registered:
			record = recordOfNode(entry, node)
			warnings = append(warnings, fmt.Sprintf("%s has shown no marker, so its record comes from its Node and the file", entry.Name))
		case have.Problem != "":
			warnings = append(warnings, fmt.Sprintf("%s is left out (%s); if it is a member, recover again when it answers", entry.Name, have.Problem))
			continue
		default:
			continue
		}
		rebuilt.Hosts[entry.Name], rebuilt.Completed.Roles[entry.Name] = record, record.Held()
	}
	fillEtcdVersions(rebuilt)
	for _, name := range slices.Sorted(maps.Keys(remains.Nodes)) {
		if _, listed := target.Spec.Host(name); !listed {
			warnings = append(warnings, fmt.Sprintf("the Node %s is not in the file, so Keelson will never remove it; to have it removed, recover with a commit that lists it (--ref)", name))
		}
	}
	if target.Spec.Approval != "" {
		warnings = append(warnings, "this commit now counts as approved; if it was still waiting, recover with the one that was last applied (--ref)")
	}
	if remains.APIProblem != "" {
		warnings = append(warnings, "the add-ons' objects are unknown, so the next pass applies them all and prunes none: "+remains.APIProblem)
	}
	return rebuilt, warnings, nil
}

// agrees keeps a recovery from accepting what the guards would have refused.
func agrees(cluster *spec.Cluster, entry spec.Host, marker *facts.Marker) error {
	network := cluster.Network
	switch {
	case marker.Name != entry.Name:
		return fmt.Errorf("the machine at %s is %s, and the file calls it %s; recover with a commit that has the old name (--ref)", entry.Address, marker.Name, entry.Name)
	case marker.ClusterName != cluster.Name || marker.DataDirs != cluster.DataDirs ||
		marker.Network != spec.Network{PodCIDR: network.PodCIDR, ServiceCIDR: network.ServiceCIDR, DNSDomain: network.DNSDomain, Plugin: network.Plugin}:
		return errors.New("the file's name, network or data folders are not those that " + entry.Name + " was set up with; recover with the commit that was last applied (--ref)")
	}
	return nil
}

func recordOfMachine(entry spec.Host, have facts.Host) state.Host {
	marker := have.Marker
	entry.InternalAddress = marker.Address
	version := func(name component.Name) spec.Version { return have.Stamps[string(name)].Version }
	record := state.Host{
		Entry: entry, Claimed: true, Node: spec.IsNode(marker.Roles), PodCIDR: marker.PodCIDR, Image: marker.Image,
		Versions: state.Versions{Etcd: version(component.Etcd), ControlPlane: version(component.APIServer), Node: version(component.Kubelet)},
	}
	for _, role := range marker.Roles {
		status, proof := state.Active, component.Kubelet
		if role == spec.RoleLoadBalancer {
			proof = component.LoadBalancer
		}
		for _, name := range append(component.OfRole(role)[:min(1, len(component.OfRole(role)))], proof) {
			if _, installed := have.Stamps[string(name)]; !installed {
				status = state.Joining
			}
		}
		record = record.With(role, status)
	}
	return record
}

func recordOfNode(entry spec.Host, node facts.Node) state.Host {
	entry.InternalAddress = node.Address
	record := state.Host{Entry: entry, Claimed: true, Node: true, PodCIDR: node.PodCIDR, Image: entry.Image, Versions: state.Versions{Node: node.Version}}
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

var errRecovered = errors.New("the state was recovered, and has accepted no commit since; run `keelson reconcile --once` with --repo")
