package observe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/artifact"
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

// SnapshotHost is a host of the last observation that has snapshots, or may get some.
type SnapshotHost struct {
	machine.Host
	Name string
}

// SnapshotHosts lists the etcd hosts, and any other that still has snapshots. The error names those that cannot be
// asked.
func (f *Fleet) SnapshotHosts(current *state.State) (hosts []SnapshotHost, err error) {
	for _, name := range slices.Sorted(maps.Keys(current.Hosts)) {
		record := current.Hosts[name]
		m := f.MachineAt(record.Entry)
		if m == nil {
			continue
		}
		have, member := m.Facts(), record.Roles[spec.RoleEtcd] != ""
		switch {
		case isHost(have, current, name) && (member || len(have.Snapshots) > 0):
			host := m.As(current.Cluster.ID, name, current.Accepted.Spec.DataDirs).Under(current.Fence.Epoch)
			hosts = append(hosts, SnapshotHost{host, name})
		case member && have.Problem != "":
			err = errors.Join(err, fmt.Errorf("the snapshots on %s are unknown: %s", name, have.Problem))
		}
	}
	return hosts, err
}

// OnEach works on the hosts side by side, and names the host in each error.
func OnEach(hosts []SnapshotHost, work func(i int, host SnapshotHost) error) error {
	problems := make([]error, len(hosts))
	var group sync.WaitGroup
	for i, host := range hosts {
		group.Go(func() {
			if err := work(i, host); err != nil {
				problems[i] = fmt.Errorf("%s: %w", host.Name, err)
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
	return DescribeSnapshot(info, current, keys)
}

func lacksDescription(info snapshot.Info) bool {
	_, scheduled := snapshot.ParseScheduled(info.Name)
	return scheduled && info.ClusterID == ""
}

// ListHostSnapshots lists the snapshots on the machines of the last observation,
// oldest first. With an error, it still returns what it could list.
func (f *Fleet) ListHostSnapshots(ctx context.Context, current *state.State, keys *pki.Keys) ([]snapshot.Info, error) {
	hosts, unknown := f.SnapshotHosts(current)
	listed := make([][]snapshot.Info, len(hosts))
	err := OnEach(hosts, func(i int, host SnapshotHost) (err error) {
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
func (f *Fleet) DescribeHostSnapshots(ctx context.Context, current *state.State, keys *pki.Keys) error {
	// A host that is out of reach is the plan's to report.
	hosts, _ := f.SnapshotHosts(current)
	return OnEach(hosts, func(_ int, host SnapshotHost) error {
		listed, err := host.ListSnapshots(ctx)
		var described []snapshot.Info
		for _, info := range listed {
			if lacksDescription(info) && info.Checksum != "" {
				described = append(described, DescribeSnapshot(info, current, keys))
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
func (f *Fleet) ImportSnapshot(
	ctx context.Context, into *snapshot.Store, ref string, current *state.State, keys *pki.Keys,
) error {
	hosts, problems := f.SnapshotHosts(current)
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
			problems = errors.Join(problems, fmt.Errorf("%s: %w", host.Name, err))
		}
	}
	if problems == nil {
		return snapshot.ErrNotFound
	}
	return problems
}

// FetchSnapshot finds a snapshot in the directory, in the bucket or on a host
// of the last observation, and leaves a verified copy in the directory.
func (f *Fleet) FetchSnapshot(
	ctx context.Context, store *snapshot.Store, ref string, current *state.State, keys *pki.Keys,
) (snapshot.Snapshot, error) {
	if !current.Cluster.Phase.Exists() {
		return store.Fetch(ctx, ref)
	}
	ref = snapshot.Qualify(ref, current.Cluster)
	saved, err := store.Fetch(ctx, ref)
	if err == nil {
		return saved, nil
	}
	switch failed := f.ImportSnapshot(ctx, store, ref, current, keys); {
	case failed == nil:
		return store.Fetch(ctx, ref)
	case errors.Is(failed, snapshot.ErrNotFound):
		return saved, err
	default:
		return saved, fmt.Errorf("%w; nor could an etcd host give it: %w", err, failed)
	}
}

// Keep puts a snapshot on the host, and deletes the oldest automatic ones of its kind.
func (h SnapshotHost) Keep(ctx context.Context, saved snapshot.Info, file artifact.File) error {
	// What cannot be listed is not deleted, and a host that is out of reach fails again below.
	listed, _ := h.ListSnapshots(ctx)
	if slices.ContainsFunc(listed, func(info snapshot.Info) bool {
		return info.Name == saved.Name && info.Checksum == saved.Checksum
	}) {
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

// SnapshotOwner is the cluster as the store of snapshots knows it.
func SnapshotOwner(current *state.State, keys *pki.Keys) snapshot.Owner {
	return snapshot.Owner{ClusterID: current.Cluster.ID, Restored: current.Cluster.Restored, Keys: keys.Encode()}
}

// DescribeSnapshot adds what a restore must know to a snapshot that was taken under the versions that run now.
func DescribeSnapshot(info snapshot.Info, current *state.State, keys *pki.Keys) snapshot.Info {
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
