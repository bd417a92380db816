package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const (
	// automaticPrefix starts the names of the snapshots that are taken before a change.
	automaticPrefix = "before-change-"
	// retryPrefix is for changes that have failed before, so that their retries do not push the first snapshot out.
	retryPrefix   = "before-retry-"
	automaticKept = 10
)

// describeSnapshot says what a restore must know of a snapshot that is taken now.
func describeSnapshot(name string, current *state.State, keys *pki.Keys) snapshot.Info {
	info := snapshot.Info{Name: name, ClusterID: current.Cluster.ID, ClusterName: current.Accepted.Spec.Name, KeyIDs: keys.CurrentIDs()}
	newest := func(version *spec.Version, other spec.Version) {
		if other.Compare(*version) > 0 {
			*version = other
		}
	}
	for _, record := range current.Hosts {
		if record.Roles[spec.RoleEtcd].Serves() {
			newest(&info.Etcd, record.Versions.Etcd)
		}
		if record.Roles[spec.RoleControlPlane].Serves() {
			newest(&info.Kubernetes, record.Versions.ControlPlane)
		}
	}
	return info
}

func (t *task) takeSnapshot(ctx context.Context) error {
	prefix, automatic := automaticPrefix, t.Snapshot == ""
	var info snapshot.Info
	t.Journal.View(func(current *state.State) {
		for _, record := range current.Hosts {
			if record.Failures[state.WorkJoin].Attempts+record.Failures[state.WorkRemove].Attempts+record.Failures[state.WorkRollout].Attempts > 0 {
				prefix = retryPrefix
			}
		}
		info = describeSnapshot(cmp.Or(t.Snapshot, prefix+time.Now().UTC().Format("20060102T150405.000Z")), current, t.Layout.Keys)
	})
	_, err := t.Snapshots.Save(ctx, info, t.Layout.Keys.Encode(), func(to io.Writer) error { return t.etcd.Snapshot(ctx, t.etcdEndpoints(), to) })
	switch {
	case errors.Is(err, snapshot.ErrExists):
		// A pass that was killed has saved it; the name was free when it was asked for.
		return nil
	case !automatic || err != nil && !errors.Is(err, snapshot.ErrCopy):
		return err
	}
	// The snapshot is safe here, so trouble with its copy or with older ones must not hold up the change.
	if err = errors.Join(err, t.Snapshots.Prune(ctx, prefix, automaticKept)); err != nil {
		t.report(err.Error())
	}
	return nil
}

// HostSnapshots lists the scheduled snapshots on the machines of the last observation.
func (e *Executor) HostSnapshots(ctx context.Context) (found []snapshot.Info, err error) {
	for _, m := range e.members(component.Identity) {
		have := m.Facts()
		if _, member := have.Stamps[string(component.Etcd)]; !member {
			continue
		}
		listed, failed := m.Snapshots(ctx)
		if failed != nil {
			err = errors.Join(err, fmt.Errorf("list the snapshots on %s: %w", have.Marker.Name, failed))
		}
		for _, one := range listed {
			found = append(found, snapshot.Info{Name: one.Name, Size: one.Size, Time: time.Unix(int64(one.Seconds), 0).UTC(), Places: []string{have.Marker.Name}})
		}
	}
	return found, err
}

// CollectSnapshot copies one that HostSnapshots listed into the store.
func (e *Executor) CollectSnapshot(ctx context.Context, listed snapshot.Info, into *snapshot.Store, current *state.State, keys *pki.Keys) error {
	info := describeSnapshot(listed.Name, current, keys)
	info.Time = listed.Time
	from := e.machineAt(current.Hosts[listed.Places[0]].Entry)
	if from == nil {
		return fmt.Errorf("%s is no longer a host of the cluster", listed.Places[0])
	}
	_, err := into.Save(ctx, info, keys.Encode(), func(to io.Writer) error { return from.ReadSnapshot(ctx, listed.Name, to) })
	return err
}
