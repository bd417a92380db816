package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// automaticKept is how many snapshots of each automatic kind the directory and the bucket hold.
const automaticKept = 10

// SnapshotOwner is the cluster as the store of snapshots knows it.
func SnapshotOwner(current *state.State, keys *pki.Keys) snapshot.Owner {
	return snapshot.Owner{ClusterID: current.Cluster.ID, Restored: current.Cluster.Restored, Keys: keys.Encode()}
}

// describeSnapshot adds what a restore must know to a snapshot that was taken under the versions that run now.
func describeSnapshot(info snapshot.Info, current *state.State, keys *pki.Keys) snapshot.Info {
	info.ClusterID = current.Cluster.ID
	info.ClusterName = current.Accepted.Spec.Name
	info.Restored = current.Cluster.Restored
	info.KeyIDs = keys.CurrentIDs()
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

// snapshotKind is the prefix of the step's snapshot, or empty for one that was asked for.
func (t *task) snapshotKind(o *op.Snapshot, current *state.State) string {
	switch {
	case o.Name != "":
		return ""
	case t.Work == state.WorkPurge:
		return snapshot.AfterRemoval
	}
	for _, record := range current.Hosts {
		for _, work := range []state.Work{state.WorkJoin, state.WorkRemove, state.WorkRollout} {
			if record.Failures[work].Attempts > 0 {
				return snapshot.BeforeRetry
			}
		}
	}
	return snapshot.BeforeChange
}

// upgrades reports whether a step changes the release of something that writes to etcd.
func upgrades(s *step.Step) bool {
	return step.Is[*op.Upgrade](s) && (s.Role == spec.RoleEtcd || s.Role == spec.RoleControlPlane)
}

func (t *task) takeSnapshot(ctx context.Context, o *op.Snapshot) error {
	current := t.stateNow()
	kind, keys := t.snapshotKind(o, current), t.Layout.Keys
	name := cmp.Or(o.Name, snapshot.AutomaticName(kind, time.Now()))
	info := describeSnapshot(snapshot.Info{Name: name}, current, keys)
	if kind != "" && kind != snapshot.AfterRemoval && slices.ContainsFunc(t.Steps, upgrades) {
		wanted := t.Layout.Spec
		info.Upgrade = &snapshot.Upgrade{
			Generation: current.Cluster.Generation, Etcd: wanted.Etcd.Version, Kubernetes: wanted.Kubernetes.Version,
		}
		t.reportError(t.DescribeHostSnapshots(ctx, current, keys))
	}
	saved, uncopied := t.saveSnapshot(ctx, info)
	if uncopied != nil && !errors.Is(uncopied, snapshot.ErrCopy) {
		return uncopied
	}
	// Without a name, the path alone still says where to look.
	here, _ := os.Hostname()
	t.result.Saved = []string{here + ":" + saved.File}
	if slices.Contains(saved.Places, snapshot.PlaceS3) {
		t.result.Saved = append(t.result.Saved, t.Snapshots.URL(saved))
	}
	var unkept error
	if kind != "" || !t.Snapshots.Lasts() {
		var copies []string
		copies, unkept = t.keepOnHosts(ctx, saved, current)
		t.result.Saved = append(t.result.Saved, copies...)
	}
	switch {
	case !t.Snapshots.Lasts() && len(t.result.Saved) == 1:
		return fmt.Errorf("%s is only in this machine's cache, which may not last: %w", name, errors.Join(uncopied, unkept))
	case kind == snapshot.AfterRemoval && saved.Suspect != "":
		return fmt.Errorf("%s is marked %s, so it cannot stand in for a removed host's data; mend etcd first", name, saved.Suspect)
	case kind == "" && uncopied != nil && !errors.Is(uncopied, snapshot.ErrNoReader):
		return uncopied
	}
	// The snapshot is safe, so trouble with a copy or with older ones must not hold up the change.
	t.reportError(errors.Join(uncopied, unkept))
	if kind != "" {
		t.reportError(t.Snapshots.Prune(ctx, SnapshotOwner(current, keys), kind, automaticKept))
	}
	return nil
}

func (t *task) reportError(err error) {
	if err != nil {
		t.report(err.Error())
	}
}

// saveSnapshot fails as Store.Save does.
func (t *task) saveSnapshot(ctx context.Context, info snapshot.Info) (snapshot.Info, error) {
	source, err := t.etcd.SnapshotSource(ctx, t.etcdEndpoints())
	if err != nil {
		return snapshot.Info{}, err
	}
	if source.Corrupt {
		info.Suspect = snapshot.Corrupt
		t.report("a CORRUPT alarm stands against every member in quorum, so the snapshot is marked")
	}
	stream := func(to io.Writer) error { return t.etcd.StreamSnapshot(ctx, source, to) }
	saved, err := t.Snapshots.Save(ctx, info, t.Layout.Keys.Encode(), stream)
	if !errors.Is(err, snapshot.ErrExists) {
		return saved, err
	}
	// A pass that was killed has saved it; the name was free when it was asked for.
	fetched, failed := t.Snapshots.Fetch(ctx, info.Reference())
	if failed != nil {
		return snapshot.Info{}, err
	}
	return fetched.Info, nil
}
