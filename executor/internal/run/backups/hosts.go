package backups

import (
	"context"
	"errors"
	"slices"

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
