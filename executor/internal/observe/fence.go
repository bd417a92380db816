package observe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/fence"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const (
	epochTimeout = 30 * time.Second
	// FenceInterval is how often a job asks whether it has been overtaken.
	FenceInterval = 3 * time.Second
)

// OvertakenError ends the work of a state whose hosts have heard from a newer copy.
type OvertakenError = machine.OvertakenError

// Machines gives the facts of the last observation, as steps have changed them since.
func (f *Fleet) Machines() fence.Machines {
	f.mu.Lock()
	defer f.mu.Unlock()
	machines := make(fence.Machines, len(f.machines))
	for endpoint, m := range f.machines {
		machines[endpoint] = m.Facts()
	}
	return machines
}

// ProbeWitnesses looks only at the hosts that get every epoch.
func (f *Fleet) ProbeWitnesses(ctx context.Context, current *state.State) fence.Machines {
	var entries []spec.Host
	for _, record := range current.Hosts {
		if fence.IsWitness(record) {
			entries = append(entries, record.Entry)
		}
	}
	return f.probe(ctx, entries, machine.Question{DataDirs: current.Accepted.Spec.DataDirs})
}

// StoreEpoch gives these hosts the state's epoch, and names those that now have it. The first decides between two
// copies that start together, so it goes alone. Only an *OvertakenError forbids work: to demand
// a majority would stand in the way of its repair.
func (f *Fleet) StoreEpoch(ctx context.Context, current *state.State, names []string) (reached []string, err error) {
	var mu sync.Mutex
	store := func(name string) error {
		m := f.MachineAt(current.Hosts[name].Entry)
		var failure error
		if !m.Facts().Epoch.Same(current.Fence.Epoch) {
			host := m.As(current.Cluster.ID, name, spec.DataDirs{}).Under(current.Fence.Epoch)
			failure = wait.Within(ctx, epochTimeout, host.StoreEpoch)
		}
		mu.Lock()
		defer mu.Unlock()
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("store the epoch on %s: %w", name, failure))
		} else {
			reached = append(reached, name)
		}
		return failure
	}
	for len(names) > 0 && len(reached) == 0 {
		if _, refused := errors.AsType[*OvertakenError](store(names[0])); refused {
			return nil, err
		}
		names = names[1:]
	}
	var group errgroup.Group
	group.SetLimit(ParallelHosts)
	for _, name := range names {
		group.Go(func() error { return store(name) })
	}
	_ = group.Wait() // Every failure is in err.
	return reached, err
}

// findCopies adds to the facts of a probe which machines are clones, and which have a disk from an earlier time.
func (f *Fleet) findCopies(ctx context.Context, current *state.State) fence.Machines {
	own := f.OwnCredentials()
	clients := map[int]*tls.Config{facts.EtcdClientPort: own.etcd, component.KubeletPort: own.API}
	var group sync.WaitGroup
	for _, m := range f.Members(component.Identity) {
		if have := m.Facts(); !slices.Contains(have.Addresses, have.Marker.Address) {
			group.Go(func() { m.FindTwin(ctx, clients) })
		}
	}
	group.Wait()
	for _, endpoint := range fence.Rewound(current, f.Machines()) {
		f.machines[endpoint].SetRewound(true)
		f.Kube.Reconnect()
	}
	return f.Machines()
}

// observeEtcd does not ask members whose disks are rewound, unless the others show that they have caught up.
func (f *Fleet) observeEtcd(ctx context.Context, current *state.State) facts.Etcd {
	rewound := slices.DeleteFunc(f.Members(component.Identity), func(m *machine.Machine) bool {
		return !m.Facts().Rewound
	})
	if len(rewound) == 0 {
		return f.AskEtcd(ctx, f.EtcdSites(current))
	}
	// A connection from before would still reach them.
	f.Etcd.Reconnect()
	if seen := f.AskEtcd(ctx, f.EtcdSites(current)); !fence.CaughtUp(seen) {
		return seen
	}
	for _, m := range rewound {
		m.SetRewound(false)
	}
	f.Etcd.Reconnect()
	return f.AskEtcd(ctx, f.EtcdSites(current))
}
