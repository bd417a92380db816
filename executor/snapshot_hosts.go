package executor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/artifact"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Hosts hold fewer than the directory does, since etcd may share their disk.
const (
	automaticKeptOnHosts = 3
	manualKeptOnHosts    = 10
)

// snapshotHost is a host of the last observation that has snapshots, or may get some.
type snapshotHost struct {
	machine.Host
	name string
}

// snapshotHosts lists the etcd hosts, and any other that still has snapshots. The error names those that cannot be asked.
func (e *Executor) snapshotHosts(current *state.State) (hosts []snapshotHost, err error) {
	for _, name := range slices.Sorted(maps.Keys(current.Hosts)) {
		record := current.Hosts[name]
		m := e.machineAt(record.Entry)
		if m == nil {
			continue
		}
		have, member := m.Facts(), record.Roles[spec.RoleEtcd] != ""
		switch {
		case have.Is(current.Cluster.ID, name) && (member || len(have.Snapshots) > 0):
			host := m.As(current.Cluster.ID, name, current.Accepted.Spec.DataDirs).Under(current.Fence.Epoch)
			hosts = append(hosts, snapshotHost{host, name})
		case member && have.Problem != "":
			err = errors.Join(err, fmt.Errorf("the snapshots on %s are unknown: %s", name, have.Problem))
		}
	}
	return hosts, err
}

// onEach works on the hosts side by side, and names the host in each error.
func onEach(hosts []snapshotHost, work func(i int, host snapshotHost) error) error {
	problems := make([]error, len(hosts))
	var group sync.WaitGroup
	for i, host := range hosts {
		group.Go(func() {
			if err := work(i, host); err != nil {
				problems[i] = fmt.Errorf("%s: %w", host.name, err)
			}
		})
	}
	group.Wait()
	return errors.Join(problems...)
}

// describedOrCurrent describes what a timer took. Snapshots get their
// descriptions before versions change, so one that has none was taken under those that run.
func describedOrCurrent(info snapshot.Info, current *state.State, keys *pki.Keys) snapshot.Info {
	if !lacksDescription(info) {
		return info
	}
	return describeSnapshot(info, current, keys)
}

func lacksDescription(info snapshot.Info) bool {
	_, scheduled := snapshot.ParseScheduled(info.Name)
	return scheduled && info.ClusterID == ""
}

// ListHostSnapshots lists the snapshots on the machines of the last observation,
// oldest first. With an error, it still returns what it could list.
func (e *Executor) ListHostSnapshots(ctx context.Context, current *state.State, keys *pki.Keys) ([]snapshot.Info, error) {
	hosts, unknown := e.snapshotHosts(current)
	listed := make([][]snapshot.Info, len(hosts))
	err := onEach(hosts, func(i int, host snapshotHost) (err error) {
		listed[i], err = host.ListSnapshots(ctx)
		return err
	})
	var all []snapshot.Info
	for _, info := range slices.Concat(listed...) {
		all = snapshot.Merge(all, describedOrCurrent(info, current, keys))
	}
	return all, errors.Join(unknown, err)
}

// DescribeHostSnapshots records on the hosts under which versions their
// scheduled snapshots were taken. It must be called before those change.
func (e *Executor) DescribeHostSnapshots(ctx context.Context, current *state.State, keys *pki.Keys) error {
	// A host that is out of reach is the plan's to report.
	hosts, _ := e.snapshotHosts(current)
	return onEach(hosts, func(_ int, host snapshotHost) error {
		listed, err := host.ListSnapshots(ctx)
		var described []snapshot.Info
		for _, info := range listed {
			if lacksDescription(info) && info.Checksum != "" {
				described = append(described, describeSnapshot(info, current, keys))
			}
		}
		if len(described) == 0 {
			return err
		}
		return errors.Join(err, host.DescribeSnapshots(ctx, described))
	})
}

// ImportSnapshot copies a snapshot into the store's directory, from the first host
// that has a sound copy. It fails with snapshot.ErrNotFound if every host is known to have none.
func (e *Executor) ImportSnapshot(ctx context.Context, into *snapshot.Store, ref string, current *state.State, keys *pki.Keys) error {
	hosts, problems := e.snapshotHosts(current)
	for _, host := range hosts {
		listed, err := host.ListSnapshots(ctx)
		for i := range listed {
			listed[i] = describedOrCurrent(listed[i], current, keys)
		}
		if i, absent := snapshot.Find(listed, ref, ""); absent == nil {
			var carried []byte
			if listed[i].ClusterID == current.Cluster.ID {
				carried = keys.Encode()
			}
			stream := func(to io.Writer) error { return host.StreamSnapshot(ctx, listed[i].Name, to) }
			if err = into.Import(ctx, listed[i], carried, stream); err == nil {
				return nil
			}
		}
		if err != nil {
			problems = errors.Join(problems, fmt.Errorf("%s: %w", host.name, err))
		}
	}
	if problems == nil {
		return snapshot.ErrNotFound
	}
	return problems
}

// FetchSnapshot finds a snapshot in the directory, in the bucket or on a host
// of the last observation, and leaves a verified copy in the directory.
func (e *Executor) FetchSnapshot(ctx context.Context, store *snapshot.Store, ref string, current *state.State, keys *pki.Keys) (snapshot.Snapshot, error) {
	if !current.Cluster.Phase.Exists() {
		return store.Fetch(ctx, ref)
	}
	ref = snapshot.Qualify(ref, current.Cluster)
	saved, err := store.Fetch(ctx, ref)
	if err == nil {
		return saved, nil
	}
	switch failed := e.ImportSnapshot(ctx, store, ref, current, keys); {
	case failed == nil:
		return store.Fetch(ctx, ref)
	case errors.Is(failed, snapshot.ErrNotFound):
		return saved, err
	default:
		return saved, fmt.Errorf("%w; nor could an etcd host give it: %w", err, failed)
	}
}

// keepOnHosts copies a saved snapshot to the etcd hosts, and says where the copies are.
func (t *task) keepOnHosts(ctx context.Context, saved snapshot.Info, current *state.State) ([]string, error) {
	file, err := describeFile(saved.File)
	if err != nil {
		return nil, err
	}
	hosts, unknown := t.snapshotHosts(current)
	hosts = slices.DeleteFunc(hosts, func(host snapshotHost) bool { return current.Hosts[host.name].Roles[spec.RoleEtcd] == "" })
	// A host that a person holds gets a copy only where no other can.
	held := func(host snapshotHost) bool { return current.Hosts[host.name].Entry.Hold }
	if free := slices.DeleteFunc(slices.Clone(hosts), held); len(free) > 0 {
		hosts = free
	}
	copies := make([]string, len(hosts))
	err = onEach(hosts, func(i int, host snapshotHost) error {
		err := host.keep(ctx, saved, file)
		if err == nil {
			copies[i] = host.name + ":" + component.SnapshotDir(saved.ClusterID) + "/" + saved.Name + ".db"
		}
		return err
	})
	return slices.DeleteFunc(copies, func(where string) bool { return where == "" }), errors.Join(unknown, err)
}

// passOnSnapshots comes before a member leaves, where only hosts keep snapshots for long. It gives the members
// that stay those which would be purged with it, and which no newer one stands in for.
func (t *task) passOnSnapshots(ctx context.Context) error {
	if t.Snapshots.Lasts() || t.Absent {
		return nil
	}
	current, keys := t.stateNow(), t.Layout.Keys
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
			t.reportError(err)
			continue
		}
		saved.File = saved.Path
		copies, err := t.keepOnHosts(ctx, saved.Info, current)
		if !slices.ContainsFunc(copies, func(where string) bool { return stays(strings.Split(where, ":")[0]) }) && err != nil {
			return fmt.Errorf("no member that stays has the snapshot %s, and none could take it: %w", info.Name, err)
		}
	}
	return nil
}

func (h snapshotHost) keep(ctx context.Context, saved snapshot.Info, file artifact.File) error {
	// What cannot be listed is not deleted, and a host that is out of reach fails again below.
	listed, _ := h.ListSnapshots(ctx)
	if slices.ContainsFunc(listed, func(info snapshot.Info) bool { return info.Name == saved.Name && info.Checksum == saved.Checksum }) {
		return nil
	}
	kind, keep := snapshot.Kind(saved.Name), automaticKeptOnHosts
	alike := slices.DeleteFunc(listed, func(info snapshot.Info) bool {
		return info.ClusterID != saved.ClusterID || snapshot.Kind(info.Name) != kind
	})
	if kind == "" {
		keep = manualKeptOnHosts
	}
	return h.KeepSnapshot(ctx, saved, file, snapshot.Expired(append(alike, saved), keep))
}
