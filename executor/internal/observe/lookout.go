package observe

import (
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/state"
)

// Lookout sees how hosts, Nodes and etcd stand while steps run. Steps never learn of what it finds: it has clients and
// facts of its own, and shares only the SSH connections. It is not safe for concurrent use.
type Lookout struct {
	fleet   *Fleet
	watched map[facts.Endpoint]*watchedHost
	// quotas has those of etcd's members by ID, since each costs a read of all its metrics.
	quotas map[uint64]facts.Observed[int64]
}

// watchedHost is what a Lookout remembers of one machine.
type watchedHost struct {
	// known is the machine as it last answered.
	known facts.Host
	// denied is set once a login has failed, after which more tries might get this machine banned.
	denied facts.Host
}

// Lookout contacts nothing.
func (f *Fleet) Lookout() *Lookout {
	return &Lookout{fleet: f, watched: map[facts.Endpoint]*watchedHost{}, quotas: map[uint64]facts.Observed[int64]{}}
}

// Look gives the part of an observation that health is judged by.
func (l *Lookout) Look(ctx context.Context, current *state.State) (facts.Observation, error) {
	seen := facts.NoCluster(l.hosts(ctx))
	if current.Cluster.Phase == state.Running {
		var group sync.WaitGroup
		group.Go(func() { seen.Etcd = l.etcd(ctx, current, seen.Hosts) })
		seen.APIProblem = ""
		var err error
		if seen.Nodes, err = l.nodes(ctx); err != nil {
			seen.APIProblem = err.Error()
		}
		group.Wait()
		doubtLostQuorum(&seen)
	}
	return seen, ctx.Err()
}

func (l *Lookout) hosts(ctx context.Context) map[facts.Endpoint]facts.Host {
	f := l.fleet
	f.mu.Lock()
	machines, question := f.machines, f.Question
	f.mu.Unlock()
	endpoints := slices.Collect(maps.Keys(machines))
	found := make([]facts.Host, len(endpoints))
	var group errgroup.Group
	group.SetLimit(ParallelHosts)
	for i, endpoint := range endpoints {
		if l.watched[endpoint] == nil {
			l.watched[endpoint] = &watchedHost{}
		}
		at := l.watched[endpoint]
		group.Go(func() error {
			found[i] = at.look(ctx, machines[endpoint], question, f.OwnCredentials())
			return nil
		})
	}
	_ = group.Wait() // A failure is one of the facts.
	hosts := make(map[facts.Endpoint]facts.Host, len(endpoints))
	for i, endpoint := range endpoints {
		hosts[endpoint] = found[i]
	}
	return hosts
}

func (w *watchedHost) look(
	ctx context.Context, m *machine.Machine, question machine.Question, own Credentials,
) facts.Host {
	switch have := m.Facts(); have.Access {
	case facts.Denied:
		return have
	case facts.Reachable:
		// A step has got in since, as after a reimage.
		if have.BootID != w.known.BootID {
			w.denied = facts.Host{}
		}
		w.known = have
	}
	if w.denied.Access == facts.Denied {
		return w.denied
	}
	found := w.known
	if found.Access != facts.Reachable {
		found = m.ProbeApart(ctx, question)
		w.known = found
	}
	if found.Marker != nil && found.Marker.ClusterID == own.clusterID {
		found = m.Recheck(ctx, found, own.API)
	}
	if found.Access == facts.Denied {
		w.denied = found
	}
	return found
}

func (l *Lookout) etcd(ctx context.Context, current *state.State, hosts map[facts.Endpoint]facts.Host) facts.Etcd {
	f := l.fleet
	client := f.newEtcdClient()
	defer client.Close()
	sites := f.EtcdSites(current)
	for i, site := range sites {
		sites[i].host = hosts[facts.EndpointOf(current.Hosts[site.name].Entry)]
	}
	seen := explainSilence(client.Observe(ctx, AddressesOf(sites)), sites, client.LastDial,
		sync.OnceValue(func() bool { return f.hasWitness(ctx) }))
	for i, member := range seen.Members {
		if address, ok := member.Address(); ok && member.Size.Known() && !member.Quota.Known() {
			if !l.quotas[member.ID].Known() {
				l.quotas[member.ID] = facts.Observe(client.Quota(ctx, address))
			}
			seen.Members[i].Quota = l.quotas[member.ID]
		}
	}
	return seen
}

func (l *Lookout) nodes(ctx context.Context) (map[string]facts.Node, error) {
	client, err := l.fleet.newKubeClient()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	return client.Nodes(ctx)
}
