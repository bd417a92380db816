package reconcile

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const scheduledPrefix = "scheduled-"

// snapshots opens the store beside the state. cluster may be nil.
func (r *Reconciler) snapshots(cluster *spec.Cluster) (*snapshot.Store, error) {
	dir, err := snapshotDir(r.store)
	if err != nil {
		return nil, err
	}
	options := snapshot.Options{Dir: dir, Recipients: r.options.AgeRecipients, Identities: r.options.AgeIdentities}
	if s3 := bucketOf(cluster); s3 != nil {
		options.S3, options.AccessKey, options.SecretKey = s3, os.Getenv(s3.AccessKey.FromEnv), os.Getenv(s3.SecretKey.FromEnv)
	}
	return snapshot.Open(options)
}

// snapshotDir is in the user's cache for a state in git, which cannot take files of that size.
func snapshotDir(store *state.Store) (string, error) {
	if store.Branch() == "" {
		return filepath.Join(store.String(), "snapshots"), nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a folder for snapshots: %w; set XDG_CACHE_HOME", err)
	}
	digest := sha256.Sum256([]byte(store.String()))
	return filepath.Join(cache, "keelson", "snapshots", hex.EncodeToString(digest[:12])), nil
}

func bucketOf(cluster *spec.Cluster) *spec.S3 {
	if cluster == nil || cluster.Etcd.Snapshots == nil {
		return nil
	}
	return cluster.Etcd.Snapshots.S3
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
