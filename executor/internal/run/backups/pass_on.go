package backups

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/internal/artifact"
	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/spec"
)

// snapshotHolder is a host's directory of snapshots.
type snapshotHolder interface {
	ListSnapshots(ctx context.Context) ([]snapshot.Info, error)
	StreamSnapshot(ctx context.Context, name string, to io.Writer) error
	KeepSnapshot(ctx context.Context, info snapshot.Info, file artifact.File, expired []string) error
}

// PassOnSnapshots is for a host that leaves etcd, where only hosts keep snapshots for long. It gives the members that
// stay those which no newer one stands in for. After an error, the host may have the only copy of one.
func PassOnSnapshots(ctx context.Context, t *run.Task) error {
	if t.Snapshots.Lasts() || t.Absent {
		return nil
	}
	current := t.StateNow()
	// A member that cannot be asked counts as having none.
	hosts, _ := t.SnapshotHosts(current)
	var free, held []snapshotHolder
	for _, host := range hosts {
		record := current.Hosts[host.Name]
		switch wanted, _ := t.Layout.Spec.Host(host.Name); {
		case host.Machine == t.Remote.Machine, record.Roles[spec.RoleEtcd] == "", !wanted.Has(spec.RoleEtcd):
		case record.Entry.Hold:
			held = append(held, host)
		default:
			free = append(free, host)
		}
	}
	return snapshotTransfer{t.Snapshots, t.Layout.Keys.Encode(), t.Remote, append(free, held...)}.run(ctx)
}

// snapshotTransfer copies through the store, which verifies the data.
type snapshotTransfer struct {
	store *snapshot.Store
	keys  []byte
	from  snapshotHolder
	// to is in the order in which they are asked to take a copy.
	to []snapshotHolder
}

func (s snapshotTransfer) run(ctx context.Context) error {
	own, err := s.from.ListSnapshots(ctx)
	var safe []snapshot.Info
	for _, member := range s.to {
		// A copy that cannot be read makes none safe.
		listed, _ := member.ListSnapshots(ctx)
		safe = append(safe, listed...)
	}
	for _, info := range own {
		replaceable := snapshot.Kind(info.Name) != "" && info.Upgrade == nil
		same := func(other snapshot.Info) bool { return other.Name == info.Name && other.Checksum == info.Checksum }
		if replaceable || slices.ContainsFunc(safe, same) {
			continue
		}
		if failed := s.copy(ctx, info); failed != nil {
			err = errors.Join(err, fmt.Errorf("no member that stays has the snapshot %s: %w", info.Name, failed))
		}
	}
	return err
}

func (s snapshotTransfer) copy(ctx context.Context, info snapshot.Info) error {
	keys := s.keys
	if info.ClusterID == "" {
		// Without a description, it may be another cluster's.
		keys = nil
	}
	stream := func(to io.Writer) error { return s.from.StreamSnapshot(ctx, info.Name, to) }
	if err := s.store.Import(ctx, info, keys, stream); err != nil {
		return err
	}
	saved, err := s.store.Fetch(ctx, info.Reference())
	if err != nil {
		return err
	}
	if saved.Checksum != info.Checksum {
		return fmt.Errorf("%s is another snapshot of that name; rename its files", saved.Path)
	}
	file, err := describeFile(saved.Path)
	if err != nil {
		return err
	}
	refusals := errors.New("none could take it")
	for _, member := range s.to {
		// It may be older than all that the member has, so it displaces none.
		err := member.KeepSnapshot(ctx, saved.Info, file, nil)
		if err == nil {
			return nil
		}
		refusals = errors.Join(refusals, err)
	}
	return refusals
}
