package backups

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"keelson.dev/keelson/executor/internal/observe"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// keepOnHosts copies a saved snapshot to the etcd hosts, and says where the copies are.
func keepOnHosts(ctx context.Context, t *run.Task, saved snapshot.Info, current *state.State) ([]string, error) {
	file, err := describeFile(saved.File)
	if err != nil {
		return nil, err
	}
	hosts, unknown := t.SnapshotHosts(current)
	hosts = slices.DeleteFunc(hosts, func(host observe.SnapshotHost) bool {
		return current.Hosts[host.Name].Roles[spec.RoleEtcd] == ""
	})
	// A host that a person holds gets a copy only where no other can.
	held := func(host observe.SnapshotHost) bool { return current.Hosts[host.Name].Entry.Hold }
	if free := slices.DeleteFunc(slices.Clone(hosts), held); len(free) > 0 {
		hosts = free
	}
	copies := make([]string, len(hosts))
	err = observe.OnEach(hosts, func(i int, host observe.SnapshotHost) error {
		err := host.Keep(ctx, saved, file)
		if err == nil {
			copies[i] = host.Name + ":" + component.SnapshotDir(saved.ClusterID) + "/" + saved.Name + ".db"
		}
		return err
	})
	return slices.DeleteFunc(copies, func(where string) bool { return where == "" }), errors.Join(unknown, err)
}

// PassOnSnapshots comes before a member leaves, where only hosts keep snapshots for long. It gives the members
// that stay those which would be purged with it, and which no newer one stands in for.
func PassOnSnapshots(ctx context.Context, t *run.Task) error {
	if t.Snapshots.Lasts() || t.Absent {
		return nil
	}
	current, keys := t.StateNow(), t.Layout.Keys
	stays := func(name string) bool {
		entry, _ := t.Layout.Spec.Host(name)
		return name != t.Host && entry.Has(spec.RoleEtcd)
	}
	// A host that cannot be asked must not hold up the removal.
	listed, _ := t.ListHostSnapshots(ctx, current, keys)
	for _, info := range listed {
		irreplaceable := snapshot.Kind(info.Name) == "" || info.Upgrade != nil
		if !irreplaceable || !slices.Contains(info.Places, t.Host) || slices.ContainsFunc(info.Places, stays) {
			continue
		}
		saved, err := t.FetchSnapshot(ctx, t.Snapshots, info.Name, current, keys)
		if err != nil {
			// A copy that is damaged is not worth the member's place.
			t.ReportError(err)
			continue
		}
		saved.File = saved.Path
		copies, err := keepOnHosts(ctx, t, saved.Info, current)
		if !slices.ContainsFunc(copies, func(where string) bool {
			return stays(strings.Split(where, ":")[0])
		}) && err != nil {
			return fmt.Errorf("no member that stays has the snapshot %s, and none could take it: %w", info.Name, err)
		}
	}
	return nil
}
