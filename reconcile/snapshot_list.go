package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// SnapshotList is what is known of the snapshots in every place.
type SnapshotList struct {
	// Infos is oldest first.
	Infos []snapshot.Info
	// Gaps says which places could not be listed. It is nil when the list is complete.
	Gaps error
	// NoState is set when there is no state, so that only a bucket or copied files are listed.
	NoState bool

	// cluster is zero where the state has none.
	cluster     state.Cluster
	clusterName string
}

// Find gives the snapshot that a restore of NAME or NAME@CLUSTER-ID would take.
func (l SnapshotList) Find(ref string) (snapshot.Info, error) {
	i, err := snapshot.Find(l.Infos, snapshot.Qualify(ref, l.cluster), l.clusterName)
	if err != nil {
		return snapshot.Info{}, fmt.Errorf("snapshot %s: %w", ref, errors.Join(err, l.Gaps))
	}
	return l.Infos[i], nil
}

// ListSnapshots lists those beside the state, in the bucket, on the etcd hosts and on other machines that use the
// state.
func (r *Reconciler) ListSnapshots(ctx context.Context) (SnapshotList, error) {
	current, missing := r.store.Read()
	if errors.Is(missing, state.ErrNoState) {
		current = emptyState()
	} else if missing != nil {
		return SnapshotList{}, missing
	}
	list := SnapshotList{NoState: missing != nil}
	cluster, unread := r.snapshotSettings(ctx, current)
	if cluster != nil {
		list.clusterName = cluster.Name
	}
	store, err := r.snapshots(cluster)
	if err != nil {
		return SnapshotList{}, err
	}
	list.Infos, err = store.List(ctx)
	list.Gaps = errors.Join(unread, err)
	// After everything is lost, a bucket or files that were copied in are all there is. With neither, --state is wrong.
	if list.NoState && len(list.Infos) == 0 {
		return SnapshotList{}, errors.Join(missing, list.Gaps)
	}
	if current.Cluster.Phase.Exists() {
		list.cluster = current.Cluster
		onHosts, err := r.hostSnapshots(ctx, current)
		list.Infos = snapshot.Merge(list.Infos, onHosts...)
		list.Gaps = errors.Join(list.Gaps, err)
	}
	if !list.NoState && !store.Lasts() {
		list.Gaps = errors.Join(list.Gaps, r.addSavedElsewhere(&list))
	}
	return list, nil
}

// snapshotSettings gives the file that names the bucket, or nil if there is none.
func (r *Reconciler) snapshotSettings(ctx context.Context, current *state.State) (*spec.Cluster, error) {
	if current.Accepted != nil {
		return current.Accepted.Spec, nil
	}
	if r.source == nil {
		return nil, nil
	}
	target, _, err := r.head(ctx)
	if err != nil {
		return nil, err
	}
	return target.Spec, nil
}

func (r *Reconciler) hostSnapshots(ctx context.Context, current *state.State) ([]snapshot.Info, error) {
	keys, err := r.keys(current)
	if err != nil {
		return nil, fmt.Errorf("the snapshots on the etcd hosts are unknown: %w", err)
	}
	fleet, _, err := r.look(ctx, current)
	if err != nil {
		return nil, fmt.Errorf("the snapshots on the etcd hosts are unknown: %w", err)
	}
	return fleet.ListHostSnapshots(ctx, current, keys)
}

// checkSnapshotName is for a request whose command may not have seen this directory. The step would take an older
// snapshot of that name for one that a killed pass had saved.
func (r *Reconciler) checkSnapshotName(ctx context.Context, request state.Request) error {
	if request.Kind != state.RequestSnapshot {
		return nil
	}
	store, err := r.snapshots(nil)
	if err != nil {
		return err
	}
	// The step cannot take one that cannot be read.
	local, _ := store.ListLocal(ctx)
	local = slices.DeleteFunc(local, func(info snapshot.Info) bool { return !info.Time.Before(request.Time) })
	return SnapshotList{Infos: local}.Taken(request.Snapshot)
}

// Taken says why a new snapshot cannot have this name. Another cluster's in the bucket does not stand in the way.
func (l SnapshotList) Taken(name string) error {
	for _, info := range l.Infos {
		ours := info.ClusterID == "" || info.ClusterID == l.cluster.ID
		places := slices.DeleteFunc(slices.Clone(info.Places), func(place string) bool {
			return place == snapshot.PlaceElsewhere || place == snapshot.PlaceS3 && !ours
		})
		if info.Name == name && len(places) > 0 {
			return fmt.Errorf("a snapshot named %s exists (%s); choose another name", name, strings.Join(places, ", "))
		}
	}
	return nil
}
