package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const scheduledPrefix = "scheduled-"

// planRestore checks the snapshot and its keys, and plans as if the restore had
// begun. Only a plan that can run puts the restore in the state, where it suspends all else.
func (p *pass) planRestore(ctx context.Context, in diff.Input) (*diff.Plan, error) {
	name := p.asked.restore
	p.asked.restore = ""
	if p.trouble != nil {
		return nil, errors.New("the restore was given up, because the newest commit cannot be read")
	}
	saved, err := p.fetchSnapshot(ctx, name, in)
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
	restoring.Cluster.Restore = &state.Restore{Snapshot: name, Token: randomID(), Bump: revisionBump(in.Now.Sub(saved.Time))}
	in.State, in.Keys = &restoring, p.keys
	p.last = diff.Compute(in)
	if p.last.Intent.Cluster == nil {
		p.last.Intent.Cluster = &restoring.Cluster
	}
	return p.last, p.mayRunHooks(p.last)
}

// revisionBump is more than etcd can have written since a snapshot. It grows
// with the snapshot's age, so that it also outruns the bumps of earlier restores.
func revisionBump(age time.Duration) int64 {
	const writesPerSecond = 100_000
	return int64((max(age, 0) + time.Minute).Seconds()) * writesPerSecond
}

// fetchSnapshot also looks among the scheduled snapshots on the hosts.
func (p *pass) fetchSnapshot(ctx context.Context, name string, in diff.Input) (snapshot.Snapshot, error) {
	store, err := p.snapshots(in.Target.Spec)
	if err != nil {
		return snapshot.Snapshot{}, err
	}
	saved, err := store.Fetch(ctx, name)
	if err == nil || !strings.HasPrefix(name, scheduledPrefix) {
		return saved, err
	}
	onHosts, _ := p.hands.HostSnapshots(ctx)
	i := slices.IndexFunc(onHosts, func(info snapshot.Info) bool { return info.Name == name })
	if i < 0 {
		return saved, err
	}
	if err := p.hands.CollectSnapshot(ctx, onHosts[i], store, in.State, p.keys); err != nil && !errors.Is(err, snapshot.ErrCopy) {
		return saved, err
	}
	return store.Fetch(ctx, name)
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
	for name, record := range current.Hosts {
		if !record.Roles[spec.RoleEtcd].Serves() {
			continue
		}
		if members = true; record.Versions.Etcd.Minor < saved.Etcd.Minor {
			return fmt.Errorf("it is from etcd %s, which %s on %s cannot read", saved.Etcd, record.Versions.Etcd, name)
		}
	}
	switch {
	case !members && etcd.Minor < saved.Etcd.Minor:
		return fmt.Errorf("it is from etcd %s, which %s cannot read; set etcd.version to %[1]s", saved.Etcd, etcd)
	case cluster.Kubernetes.Version.Minor < saved.Kubernetes.Minor:
		return fmt.Errorf("it is from Kubernetes %s, which %s may not read; set kubernetes.version to %[1]s", saved.Kubernetes, cluster.Kubernetes.Version)
	}
	return nil
}

// openBucket keeps a store from pass to pass. Each new one would leave its idle connections to the bucket behind.
type openBucket struct {
	settings spec.S3
	store    *snapshot.Store
}

func (b *openBucket) open(r *Reconciler, cluster *spec.Cluster) (_ *snapshot.Store, err error) {
	if settings := *bucketOf(cluster); b.store == nil || b.settings != settings {
		b.settings = settings
		b.store, err = r.snapshots(cluster)
	}
	return b.store, err
}

// hostSnapshots lists the scheduled snapshots, and keeps the list for the metrics.
func (p *pass) hostSnapshots(ctx context.Context) (_ []snapshot.Info, err error) {
	p.onHosts, err = p.hands.HostSnapshots(ctx)
	p.listedHosts = true
	return p.onHosts, err
}

// copySnapshots brings the newest scheduled snapshot from the hosts to the bucket, if there is one.
func (p *pass) copySnapshots(ctx context.Context) {
	current := p.writer.Snapshot()
	if current.Cluster.Phase != state.Running || p.stopped() || bucketOf(current.Accepted.Spec) == nil {
		return
	}
	store, err := p.bucket.open(p.Reconciler, current.Accepted.Spec)
	if err != nil {
		p.warn("%v", err)
		return
	}
	onHosts, err := p.hostSnapshots(ctx)
	if len(onHosts) > 0 {
		newest := slices.MaxFunc(onHosts, func(a, b snapshot.Info) int { return strings.Compare(a.Name, b.Name) })
		if failed := p.hands.CollectSnapshot(ctx, newest, store, current, p.keys); failed == nil {
			err = errors.Join(err, store.Prune(ctx, scheduledPrefix, current.Accepted.Spec.Etcd.Snapshots.Keep))
		} else if !errors.Is(failed, snapshot.ErrExists) && !errors.Is(failed, snapshot.ErrCopy) {
			err = errors.Join(err, failed)
		}
	}
	if err = errors.Join(err, store.Sync(ctx)); err != nil {
		p.warn("snapshots: %v", err)
	}
}

// Snapshots lists those beside the state, in the bucket and on the etcd hosts,
// oldest first. With an error, it still returns what it could list.
func (r *Reconciler) Snapshots(ctx context.Context) ([]snapshot.Info, error) {
	current, err := r.readState()
	if err != nil {
		return nil, err
	}
	var cluster *spec.Cluster
	if current.Accepted != nil {
		cluster = current.Accepted.Spec
	} else if r.source != nil {
		target, _, err := r.head(ctx)
		if err != nil {
			return nil, err
		}
		cluster = target.Spec
	}
	store, err := r.snapshots(cluster)
	if err != nil {
		return nil, err
	}
	all, err := store.List(ctx)
	if current.Cluster.Phase != state.Running || cluster.Etcd.Snapshots == nil {
		return all, err
	}
	hands, _, failed := r.look(ctx, current)
	if failed != nil {
		return all, errors.Join(err, failed)
	}
	onHosts, failed := hands.HostSnapshots(ctx)
	for _, info := range onHosts {
		if i := slices.IndexFunc(all, func(other snapshot.Info) bool { return other.Name == info.Name }); i >= 0 {
			all[i].Places = append(all[i].Places, info.Places...)
		} else {
			all = append(all, info)
		}
	}
	slices.SortStableFunc(all, func(a, b snapshot.Info) int { return a.Time.Compare(b.Time) })
	return all, errors.Join(err, failed)
}
