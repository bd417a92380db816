package observe

import (
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Observe looks at the hosts of a cluster file and of the state, and at etcd and Kubernetes. It changes nothing.
func (f *Fleet) Observe(
	ctx context.Context, cluster *spec.Cluster, current *state.State, keys *pki.Keys,
) (facts.Observation, error) {
	if err := f.UseKeys(keys); err != nil {
		return facts.Observation{}, err
	}
	question := machine.Question{DataDirs: cluster.DataDirs, Packages: cluster.AllPackages()}
	question.Reboots = cluster.Maintenance.RebootsHosts()
	if current.Cluster.Phase.Exists() && current.Accepted != nil {
		// Repairs go by the accepted commit when the newest is refused.
		accepted := current.Accepted.Spec
		question.DataDirs = accepted.DataDirs
		question.Packages = append(question.Packages, accepted.AllPackages()...)
	}
	f.probeWithAcceptedLogins(ctx, entriesOf(cluster, current), current, question)
	f.observeOldServers(ctx, current)
	seen := facts.NoCluster(f.findCopies(ctx, current))
	if current.Cluster.Phase == state.Running {
		// A plan must not take a member for down in haste when SSH has just seen it run.
		for _, m := range f.Members(component.Etcd) {
			f.Etcd.Expect(m.Facts().Marker.Address)
		}
		var group sync.WaitGroup
		group.Go(func() { seen.Etcd = f.MeasureEtcd(ctx, f.observeEtcd(ctx, current)) })
		group.Go(func() { f.observeAPI(ctx, cluster, current, &seen) })
		group.Wait()
		seen.Hosts = f.Machines()
		doubtLostQuorum(&seen)
		f.Lost = f.Lost.after(current, seen)
	}
	seen.Images = f.imagesOnOffer(ctx, seen.Hosts)
	return seen, ctx.Err()
}

// entriesOf lists where there may be machines of the cluster, the wanted ones first.
func entriesOf(cluster *spec.Cluster, current *state.State) []spec.Host {
	entries := slices.Clone(cluster.Hosts)
	for _, name := range slices.Sorted(maps.Keys(current.Hosts)) {
		if record := current.Hosts[name]; record.Claimed {
			entries = append(entries, record.Entry)
		}
	}
	for _, cleanup := range current.Cluster.Cleanups {
		entries = append(entries, cleanup.Host)
	}
	for _, leftover := range current.Cluster.Leftovers {
		// What a destroy has left is not looked at until someone asks for its deletion.
		if leftover.Purge || current.Cluster.Phase == state.Running {
			entries = append(entries, leftover.Host)
		}
	}
	return entries
}

func (f *Fleet) probe(
	ctx context.Context, entries []spec.Host, question machine.Question,
) map[facts.Endpoint]facts.Host {
	machines := make(map[facts.Endpoint]*machine.Machine, len(entries))
	var order, asked []*machine.Machine
	var targets []ssh.Target
	for _, entry := range entries {
		if endpoint := facts.EndpointOf(entry); machines[endpoint] == nil {
			if refused := f.refused[targetOf(entry)]; refused.holds() {
				machines[endpoint] = refused.machine
			} else {
				machines[endpoint] = machine.New(f.pool.Host(targetOf(entry)), f.FactsOf(entry))
				asked = append(asked, machines[endpoint])
			}
			order, targets = append(order, machines[endpoint]), append(targets, targetOf(entry))
		}
	}
	f.pool.Retain(targets)
	var group errgroup.Group
	group.SetLimit(ParallelHosts)
	own := f.OwnCredentials()
	for _, m := range asked {
		group.Go(func() error {
			if marker := m.Probe(ctx, question).Marker; marker != nil && marker.ClusterID == own.clusterID {
				m.CheckHealth(ctx, own.API)
			}
			return nil
		})
	}
	_ = group.Wait() // A failure is one of the facts.
	f.mu.Lock()
	f.machines, f.order, f.Question = machines, order, question
	f.oldServers = nil
	f.refused = f.refused.after(targets, order)
	f.mu.Unlock()
	return f.Machines()
}

func (f *Fleet) imagesOnOffer(
	ctx context.Context, hosts map[facts.Endpoint]facts.Host,
) map[string]facts.Observed[[]string] {
	images := map[string]facts.Observed[[]string]{}
	for _, have := range hosts {
		arch := have.System.Arch
		if _, listed := images[arch]; listed || have.Access != facts.Reachable {
			continue
		}
		images[arch] = facts.Observe(f.Artifacts.ImageDigests(ctx, arch))
	}
	return images
}
