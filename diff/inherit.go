package diff

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"time"

	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Inheritance is another installer's cluster, with the commit that describes it. Package vet must have let it pass.
type Inheritance struct {
	Target *bundle.Bundle
	// Branch is where the target was found.
	Branch string
	// Keys are the cluster's own, under a new ID.
	Keys *pki.Keys
	Seen *inherited.Inspection
	// Only names the hosts to adopt first. Without any, all are asked for.
	Only []string
	Now  time.Time
}

// Inherit gives the change that begins an adoption: the cluster runs, and every host is inherited.
func Inherit(current *state.State, found Inheritance) (state.Change, error) {
	if current.Cluster.Phase.Exists() {
		return state.Change{}, errors.New("the state has a cluster already; give this one a state of its own")
	}
	target := found.Target
	adoption := &state.Adoption{
		Installer: found.Seen.Installer(), Since: found.Now, Course: state.Adopting,
		Members: len(found.Seen.Etcd.Members),
	}
	for _, server := range found.Seen.Running(spec.ComponentAPIServer) {
		if server.Components[spec.ComponentAPIServer].Flags.Get("kubelet-certificate-authority") == "" {
			adoption.UnverifiedKubelets = true
		}
	}
	change := state.Change{
		Cluster: &state.Cluster{
			ID: found.Keys.ClusterID, Phase: state.Running, Generation: current.Cluster.Generation,
			KeyGeneration: found.Keys.Generation, Adoption: adoption, Cleanups: current.Cluster.Cleanups,
		},
		Accepted: &state.Revision{
			Commit: target.Commit, Time: target.Time, Digest: target.Digest, Spec: target.Spec,
			Render: component.RenderVersion, Branch: found.Branch, Unseen: len(target.Unseen),
		},
		Hosts: map[string]*state.Host{}, Objects: &[]state.Object{},
	}
	for name := range current.Hosts {
		change.Hosts[name] = nil
	}
	for _, entry := range target.Spec.Hosts {
		record, err := found.record(entry)
		if err != nil {
			return state.Change{}, err
		}
		change.Hosts[entry.Name] = &record
	}
	begun := current.Clone()
	begun.Apply(change)
	asked, err := begun.Adopt(found.Only)
	if err != nil {
		return state.Change{}, err
	}
	maps.Copy(change.Hosts, asked.Hosts)
	return change, change.Check()
}

func (found Inheritance) record(entry spec.Host) (state.Host, error) {
	host, inspected := found.Seen.Host(entry.Name)
	if !inspected || host.Installer == "" {
		return state.Host{}, fmt.Errorf(
			"%s runs nothing of the cluster; add it with a commit once the adoption has begun", entry.Name)
	}
	node, isNode := found.Seen.Node(host)
	entry.InternalAddress = cmp.Or(entry.InternalAddress, found.Seen.Address(host))
	if found.Target.Spec.Network.DualStack() {
		entry.InternalAddressIPv6 = cmp.Or(entry.InternalAddressIPv6, node.AddressIPv6)
	}
	version := found.Target.Spec.Kubernetes.Version
	record := state.Host{
		Entry: entry, Image: entry.Image, Claimed: true, Node: isNode, Versions: state.Versions{Node: version},
		Takeover: state.Takeover{Stage: state.Inherited, NoNode: !isNode},
	}
	for _, role := range entry.Roles {
		record = record.With(role, state.Active)
	}
	if entry.Has(spec.RoleControlPlane) {
		record.Versions.ControlPlane = version
	}
	if entry.Has(spec.RoleEtcd) {
		member, listed := found.Seen.Member(host)
		if !listed || member.Version.IsZero() {
			return state.Host{}, fmt.Errorf("%s has the etcd role, and no member of etcd answers there", entry.Name)
		}
		record.Member, record.Versions.Etcd = state.Member{ID: member.ID, Name: member.Name}, member.Version
	}
	return record, nil
}
