package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/executor/internal/wal"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Survivor is what an etcd host has left of the data.
type Survivor struct {
	Host string
	// Cluster is etcd's own ID of the cluster. Term and Index are those of the last entry in the member's log.
	Cluster, Term, Index uint64
	// Problem says why nothing can be recovered from the host.
	Problem string
	// Joining is set for a member that may not have caught up with the others.
	Joining bool
}

func (s Survivor) position() wal.Position { return wal.Position{Term: s.Term, Index: s.Index} }

// Ahead reports whether the survivor may have acknowledged writes that the other lacks.
func (s Survivor) Ahead(other Survivor) bool {
	return s.Problem == "" && s.Cluster == other.Cluster && s.position().Compare(other.position()) > 0
}

// Survivors reads the logs of the state's etcd hosts, on the machines of the last observation.
// The newest comes first, and those with a problem last. It changes nothing.
func (f *Fleet) Survivors(ctx context.Context, current *state.State) ([]Survivor, error) {
	var survivors []Survivor
	for _, name := range slices.Sorted(maps.Keys(current.Hosts)) {
		if status := current.Hosts[name].Roles[spec.RoleEtcd]; status != "" {
			survivors = append(survivors, Survivor{Host: name, Joining: !status.Serves() && status != state.Leaving})
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for i := range survivors {
		group.Go(func() error { return f.readSurvivor(ctx, current, &survivors[i]) })
	}
	err := group.Wait()
	// Of equals, one that stays is best.
	rank := func(s Survivor) int {
		return slices.Index([]state.RoleStatus{state.Up, state.Active}, current.Hosts[s.Host].Roles[spec.RoleEtcd])
	}
	slices.SortStableFunc(survivors, func(a, b Survivor) int {
		return cmp.Or(b.position().Compare(a.position()), cmp.Compare(rank(b), rank(a)))
	})
	return survivors, err
}

// readSurvivor fails where a host answers and its log is unknown, since that log may be the newest.
func (f *Fleet) readSurvivor(ctx context.Context, current *state.State, survivor *Survivor) (err error) {
	name, clusterID := survivor.Host, current.Cluster.ID
	m := f.MachineAt(current.Hosts[name].Entry)
	if m == nil || !isHost(m.Facts(), current, name) {
		survivor.Problem = "its machine no longer has this host's marker"
		if m != nil {
			survivor.Problem = cmp.Or(m.Facts().Problem, survivor.Problem)
		}
		return nil
	}
	host := m.As(clusterID, name, current.Accepted.Spec.DataDirs)
	var log wal.Log
	recovered := false
	if restore := current.Cluster.Restore; restore != nil && restore.From != "" {
		log.Position, recovered, err = host.RecoveredEtcd(ctx, restore.Token)
	}
	switch {
	case recovered || err != nil:
	case !m.Facts().EtcdData:
		survivor.Problem = "it has no etcd data"
	default:
		log, err = host.EtcdLog(ctx)
	}
	if errors.Is(err, wal.ErrDamaged) {
		survivor.Problem = err.Error()
	} else if err != nil {
		return fmt.Errorf("read etcd's log on %s: %w; if that host is beyond repair, turn it off", name, err)
	}
	survivor.Cluster = log.Cluster
	survivor.Term = log.Term
	survivor.Index = log.Index
	return nil
}
