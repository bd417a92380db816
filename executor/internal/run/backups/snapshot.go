// Package backups takes snapshots, and carries out the steps of a restore or a recovery.
package backups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"keelson.dev/keelson/executor/internal/observe"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// automaticKept is how many snapshots of each automatic kind the directory and the bucket hold.
const automaticKept = 10

// snapshotKind is the prefix of the step's snapshot, or empty for one that was asked for.
func snapshotKind(t *run.Task, o *op.Snapshot, current *state.State) string {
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

// TakeSnapshot saves etcd's data, with the keys that open it.
func TakeSnapshot(ctx context.Context, t *run.Task, o *op.Snapshot) error {
	current := t.StateNow()
	kind, keys := snapshotKind(t, o, current), t.Layout.Keys
	name := cmp.Or(o.Name, snapshot.AutomaticName(kind, time.Now()))
	info := observe.DescribeSnapshot(snapshot.Info{Name: name}, current, keys)
	if kind != "" && kind != snapshot.AfterRemoval && slices.ContainsFunc(t.Steps, upgrades) {
		wanted := t.Layout.Spec
		info.Upgrade = &snapshot.Upgrade{
			Generation: current.Cluster.Generation, Etcd: wanted.Etcd.Version, Kubernetes: wanted.Kubernetes.Version,
		}
		t.ReportError(t.DescribeHostSnapshots(ctx, current, keys))
	}
	saved, uncopied := saveSnapshot(ctx, t, info)
	if uncopied != nil && !errors.Is(uncopied, snapshot.ErrCopy) {
		return uncopied
	}
	// Without a name, the path alone still says where to look.
	here, _ := os.Hostname()
	t.Result.Saved = []string{here + ":" + saved.File}
	if slices.Contains(saved.Places, snapshot.PlaceS3) {
		t.Result.Saved = append(t.Result.Saved, t.Snapshots.URL(saved))
	}
	var unkept error
	if kind != "" || !t.Snapshots.Lasts() {
		var copies []string
		copies, unkept = keepOnHosts(ctx, t, saved, current)
		t.Result.Saved = append(t.Result.Saved, copies...)
	}
	switch {
	case !t.Snapshots.Lasts() && len(t.Result.Saved) == 1:
		return fmt.Errorf("%s is only in this machine's cache, which may not last: %w",
			name, errors.Join(uncopied, unkept))
	case kind == snapshot.AfterRemoval && saved.Suspect != "":
		return fmt.Errorf("%s is marked %s, so it cannot stand in for a removed host's data; fix etcd first",
			name, saved.Suspect)
	case kind == "" && uncopied != nil && !errors.Is(uncopied, snapshot.ErrNoReader):
		return uncopied
	}
	// The snapshot is safe, so trouble with a copy or with older ones must not hold up the change.
	t.ReportError(errors.Join(uncopied, unkept))
	if kind != "" {
		t.ReportError(t.Snapshots.Prune(ctx, observe.SnapshotOwner(current, keys), kind, automaticKept))
	}
	return nil
}

// saveSnapshot fails as Store.Save does.
func saveSnapshot(ctx context.Context, t *run.Task, info snapshot.Info) (snapshot.Info, error) {
	source, err := t.Etcd.SnapshotSource(ctx, t.EtcdEndpoints())
	if err != nil {
		return snapshot.Info{}, err
	}
	if source.Corrupt {
		info.Suspect = snapshot.Corrupt
		t.Report("a CORRUPT alarm stands against every member in quorum, so the snapshot is marked")
	}
	stream := func(to io.Writer) error { return t.Etcd.StreamSnapshot(ctx, source, to) }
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
