package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// planRestore checks the snapshot and its keys, and plans as if the restore had
// begun. Only a plan that can run puts the restore in the state, where it suspends all else.
func (p *pass) planRestore(ctx context.Context, in diff.Input, name string) (*diff.Plan, error) {
	if p.trouble != nil {
		return nil, errors.New("the restore was given up, because the newest commit cannot be read")
	}
	saved, err := p.findSnapshot(ctx, name, in.State, in.Target.Spec)
	if err == nil {
		err = readable(saved.Info, in.State, in.Target.Spec)
	}
	if err == nil {
		p.keys, err = p.keysFor(saved, in.State)
	}
	if err != nil {
		return nil, fmt.Errorf("restore %s: %w; nothing was changed", name, err)
	}
	restoring := *in.State
	if !restoring.Cluster.Phase.Exists() {
		restoring.Cluster.ID, restoring.Cluster.Phase = p.keys.ClusterID, state.Running
		restoring.Accepted = &state.Revision{Spec: in.Target.Spec}
	}
	restore := state.Restore{Snapshot: name, Token: randomID()}
	restore.Etcd, restore.Kubernetes = releasesFor(saved.Info, in.Target.Spec)
	if canBump(in.State, in.Target.Spec) {
		restore.Bump = revisionBump(in.Now.Sub(saved.Time))
	}
	return p.planAsIf(in, restoring, restore)
}

// planAsIf plans for a copy of the state in which the restore has begun.
func (p *pass) planAsIf(in diff.Input, restoring state.State, restore state.Restore) (*diff.Plan, error) {
	restore.Request = p.asked.restore.ID
	restore.Cancellable = in.State.Cluster.Phase.Exists() && in.State.Cluster.Restore == nil
	if restore.Cancellable {
		restore.Previous = in.State.Accepted
	}
	restoring.Cluster.Restore = &restore
	in.State, in.Keys = &restoring, p.keys
	p.last = diff.Compute(in)
	if p.last.Intent.Cluster == nil {
		p.last.Intent.Cluster = &restoring.Cluster
	}
	return p.last, p.mayRunHooks(p.last)
}

// releasesFor gives the commit's versions where the snapshot is known to be no newer, so that hosts can go back to them.
func releasesFor(saved snapshot.Info, cluster *spec.Cluster) (etcd, kubernetes spec.Version) {
	fit := func(taken, wanted spec.Version) spec.Version {
		if taken.IsZero() || taken.Minor > wanted.Minor {
			return spec.Version{}
		}
		return wanted
	}
	return fit(saved.Etcd, cluster.Etcd.Version), fit(saved.Kubernetes, cluster.Kubernetes.Version)
}

// canBump reports whether every release that may unpack the snapshot can raise its revision.
// If only some did, the members would start with different data.
func canBump(current *state.State, cluster *spec.Cluster) bool {
	versions := []spec.Version{cluster.Etcd.Version}
	for _, record := range current.Hosts {
		if record.Roles[spec.RoleEtcd] != "" {
			versions = append(versions, record.Versions.Etcd)
		}
	}
	firstPatch := map[int]int{4: 27, 5: 10}
	return !slices.ContainsFunc(versions, func(version spec.Version) bool { return version.Patch < firstPatch[version.Minor] })
}

// revisionBump is more than etcd can have written since a snapshot. It grows
// with the snapshot's age, so that it also outruns the bumps of earlier restores.
func revisionBump(age time.Duration) int64 {
	const writesPerSecond = 100_000
	return int64((max(age, 0) + time.Minute).Seconds()) * writesPerSecond
}

// keysFor finds the keys with which the snapshot's Secrets can be read.
func (p *pass) keysFor(saved snapshot.Snapshot, current *state.State) (keys *pki.Keys, err error) {
	switch {
	case !current.Cluster.Phase.Exists():
		if keys, err = p.storedKeys(saved.ClusterID); err != nil && saved.Keys != nil {
			if keys, err = pki.Parse(saved.Keys); err == nil {
				err = keys.Check()
			}
		}
		if errors.Is(err, pki.ErrNewerFormat) {
			return nil, err
		}
		if err != nil {
			return nil, errors.New("its keys are not in the state; give --age-identity if it carries them, or run `keelson state recover` first")
		}
	case saved.ClusterID == "":
		p.warn("%s has no description, so Keelson could not check that it is this cluster's", saved.Name)
		return p.keys, nil
	case saved.ClusterID != current.Cluster.ID:
		return nil, fmt.Errorf("it is of another cluster (%s, %s); restore it with that cluster's state, or with an empty one", saved.ClusterName, saved.ClusterID)
	default:
		keys = p.keys
	}
	ring := keys.Rings[pki.Encryption]
	if !slices.ContainsFunc(slices.Concat(ring.Trusted(), ring.Retired), func(key pki.Key) bool { return slices.Contains(saved.KeyIDs, key.ID) }) {
		return nil, errors.New("its Secrets are encrypted with a key that the state does not have; recover a newer state, or choose an older snapshot")
	}
	return keys, nil
}

// readable refuses a snapshot from a newer minor release than one that will run on it.
func readable(saved snapshot.Info, current *state.State, cluster *spec.Cluster) error {
	etcd, members := cmp.Or(cluster.Etcd.Version, spec.DefaultEtcdVersion()), false
	var plane spec.Version
	for name, record := range current.Hosts {
		if record.Roles[spec.RoleControlPlane].Serves() && record.Versions.ControlPlane.Compare(plane) > 0 {
			plane = record.Versions.ControlPlane
		}
		if !record.Roles[spec.RoleEtcd].Serves() {
			continue
		}
		if members = true; record.Versions.Etcd.Minor < saved.Etcd.Minor {
			return fmt.Errorf("it is from etcd %s, which %s on %s cannot read", saved.Etcd, record.Versions.Etcd, name)
		}
	}
	switch {
	case (!members || !cluster.Etcd.Version.IsZero()) && etcd.Minor < saved.Etcd.Minor:
		return fmt.Errorf("it is from etcd %s, which %s cannot read; set etcd.version to %[1]s", saved.Etcd, etcd)
	case cluster.Kubernetes.Version.Minor < saved.Kubernetes.Minor:
		return fmt.Errorf("it is from Kubernetes %s, which %s may not read; set kubernetes.version to %[1]s", saved.Kubernetes, cluster.Kubernetes.Version)
	case !plane.IsZero() && plane.Minor < saved.Kubernetes.Minor:
		return fmt.Errorf("it is from Kubernetes %s, which the control plane at %s may not read; let the upgrade finish first", saved.Kubernetes, plane)
	}
	return nil
}
