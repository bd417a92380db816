package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/internal/versioned"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// restoreFor checks the snapshot, and takes its keys for the pass's.
func (p *pass) restoreFor(
	ctx context.Context, request state.Request, current *state.State, cluster *spec.Cluster,
) (*state.Restore, error) {
	if p.trouble != nil {
		return nil, errors.New("the restore was given up, because the newest commit cannot be read")
	}
	saved, err := p.findSnapshot(ctx, request.Snapshot, current, cluster)
	if err == nil {
		err = readable(saved.Info, current, cluster)
	}
	if err == nil {
		p.keys, err = p.keysFor(saved, current)
	}
	if err != nil {
		return nil, fmt.Errorf("restore %s: %w; nothing was changed", request.Snapshot, err)
	}
	restore := &state.Restore{Request: request.ID, Snapshot: request.Snapshot, Token: randomID()}
	restore.Etcd, restore.Kubernetes = releasesFor(saved.Info, cluster)
	if canBump(current, cluster) {
		restore.Bump = revisionBump(time.Since(saved.Time))
	}
	return restore, nil
}

// releasesFor gives the commit's versions where the snapshot is known to be no newer, so that hosts can go back to
// them.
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
	return !slices.ContainsFunc(versions, func(version spec.Version) bool {
		return version.Patch < firstPatch[version.Minor]
	})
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
		var data []byte
		if data, err = p.store.Secret(pki.SecretName(saved.ClusterID)); err == nil {
			keys, err = parseKeys(data)
		}
		// The restore would put the snapshot's keys in the place of these, which may be sound and newer.
		_, unread := errors.AsType[*fs.PathError](err)
		if errors.Is(err, versioned.ErrNewer) || unread && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if err != nil && saved.Keys != nil {
			keys, err = parseKeys(saved.Keys)
		}
		if errors.Is(err, versioned.ErrNewer) {
			return nil, err
		}
		if err != nil {
			return nil, errors.New("its keys are not in the state; give --age-identity if it carries them, " +
				"or run `keelson state recover` first")
		}
	case saved.ClusterID == "":
		p.warn("%s has no description, so Keelson could not check that it is this cluster's", saved.Name)
		return p.keys, nil
	case saved.ClusterID != current.Cluster.ID:
		return nil, fmt.Errorf("it is of another cluster (%s, %s); restore it with that cluster's state, "+
			"or with an empty one", saved.ClusterName, saved.ClusterID)
	default:
		keys = p.keys
	}
	ring := keys.Rings[pki.Encryption]
	if !slices.ContainsFunc(slices.Concat(ring.Trusted(), ring.Retired), func(key pki.Key) bool {
		return slices.Contains(saved.KeyIDs, key.ID)
	}) {
		return nil, errors.New("its Secrets are encrypted with a key that the state does not have; " +
			"recover a newer state, or choose an older snapshot")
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
		members = true
		if record.Versions.Etcd.Minor < saved.Etcd.Minor {
			return fmt.Errorf("it is from etcd %s, which %s on %s cannot read", saved.Etcd, record.Versions.Etcd, name)
		}
	}
	switch {
	case (!members || !cluster.Etcd.Version.IsZero()) && etcd.Minor < saved.Etcd.Minor:
		return fmt.Errorf("it is from etcd %s, which %s cannot read; set etcd.version to %[1]s", saved.Etcd, etcd)
	case cluster.Kubernetes.Version.Minor < saved.Kubernetes.Minor:
		return fmt.Errorf("it is from Kubernetes %s, which %s may not read; set kubernetes.version to %[1]s",
			saved.Kubernetes, cluster.Kubernetes.Version)
	case !plane.IsZero() && plane.Minor < saved.Kubernetes.Minor:
		return fmt.Errorf("it is from Kubernetes %s, which the control plane at %s may not read; "+
			"let the upgrade finish first", saved.Kubernetes, plane)
	}
	return nil
}
