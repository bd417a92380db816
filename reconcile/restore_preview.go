package reconcile

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// RestorePreview is what a person should know before agreeing to a restore.
type RestorePreview struct {
	// Snapshot is nil where only the loop, which has its own repository and credentials, can look for it.
	Snapshot *snapshot.Info
	// Etcd and Kubernetes are the older minor releases that hosts go back to, if any do.
	Etcd, Kubernetes spec.Version
}

// PreviewRestore fails where the restore is sure to. It changes nothing, and takes no lock.
func (r *Reconciler) PreviewRestore(ctx context.Context, current *state.State, ref string) (RestorePreview, error) {
	holder, _ := r.store.Holder()
	loop := holder != nil && holder.Loop
	var cluster *spec.Cluster
	if target, _, err := r.head(ctx); err == nil {
		cluster = target.Spec
	} else if !loop {
		return RestorePreview{}, err
	}
	list, err := r.restorable(ctx, current, cluster)
	var saved snapshot.Info
	if err == nil {
		saved, err = list.Find(ref)
	}
	switch unseen := cluster == nil || list.Gaps != nil || !errors.Is(err, snapshot.ErrNotFound); {
	case err != nil && loop && unseen:
		return RestorePreview{}, nil
	case err != nil:
		return RestorePreview{}, fmt.Errorf("%w; nothing was changed, and `keelson snapshot list` shows the names", err)
	case cluster == nil:
		return RestorePreview{Snapshot: &saved}, nil
	}
	if err := readable(saved, current, cluster); err != nil {
		return RestorePreview{}, fmt.Errorf("restore %s: %w; nothing was changed", ref, err)
	}
	preview := RestorePreview{Snapshot: &saved}
	etcd, kubernetes := releasesFor(saved, cluster)
	for _, record := range current.Hosts {
		if record.Versions.Etcd.Minor > etcd.Minor {
			preview.Etcd = etcd
		}
		if max(record.Versions.ControlPlane.Minor, record.Versions.Node.Minor) > kubernetes.Minor {
			preview.Kubernetes = kubernetes
		}
	}
	return preview, nil
}

// Unapplied is the followed commit, if the cluster has yet to be made as that says. It is empty if there is none to
// read.
func (r *Reconciler) Unapplied(ctx context.Context, current *state.State) string {
	target, _, err := r.head(ctx)
	done := current.Completed
	if err != nil || done == nil || done.Digest == target.Digest || done.Commit == target.Commit {
		return ""
	}
	return target.Commit
}

// restorable also looks in a bucket that only the new commit names.
func (r *Reconciler) restorable(
	ctx context.Context, current *state.State, cluster *spec.Cluster,
) (SnapshotList, error) {
	list, err := r.ListSnapshots(ctx)
	if err != nil || bucketOf(cluster) == nil || current.Accepted == nil ||
		reflect.DeepEqual(bucketOf(cluster), bucketOf(current.Accepted.Spec)) {
		return list, err
	}
	store, err := r.snapshots(cluster)
	if err != nil {
		return list, err
	}
	more, err := store.List(ctx)
	list.Infos, list.Gaps = slices.Concat(list.Infos, more), errors.Join(list.Gaps, err)
	return list, nil
}
