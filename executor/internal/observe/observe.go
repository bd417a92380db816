package observe

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const apiTimeout = 15 * time.Second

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

// observeAPI asks its questions side by side, and notes nothing unless the Nodes are listed.
func (f *Fleet) observeAPI(ctx context.Context, cluster *spec.Cluster, current *state.State, seen *facts.Observation) {
	limited, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	err := f.reconnecting(limited, func() error {
		// Objects have a deadline each, since there can be any number of them.
		reading, stop := context.WithCancel(ctx)
		defer stop()
		addons := make(chan facts.Observation, 1)
		go func() { addons <- f.observeAddons(reading, cluster, current) }()
		nodes, storage, err := f.observeNodes(limited, cluster, current)
		if err == nil {
			seen.Nodes = nodes
			seen.APIProblem = ""
			seen.Storage = storage
			found := <-addons
			seen.Objects, seen.Releases = found.Objects, found.Releases
			seen.OldKubeProxy = found.OldKubeProxy
		}
		return err
	})
	if err != nil {
		seen.APIProblem, seen.Storage = err.Error(), facts.Storage{}
	}
}

func (f *Fleet) observeNodes(
	ctx context.Context, cluster *spec.Cluster, current *state.State,
) (nodes map[string]facts.Node, storage facts.Storage, err error) {
	storage = facts.NoStorage()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if nodes, err = f.Kube.Nodes(ctx); err == nil {
			storage.Volumes = facts.Observe(f.volumesAtRisk(ctx, cluster, current, nodes))
		}
		return err
	})
	// The accepted commit may be what the plan is made for.
	if cluster.Storage.Ceph.On() || current.Accepted != nil && current.Accepted.Spec.Storage.Ceph.On() {
		storage.Daemons = facts.Observe(f.Kube.CephDaemons(ctx))
	}
	err = group.Wait()
	return nodes, storage, err
}

// volumesAtRisk lists the local volumes of the Nodes that may go.
func (f *Fleet) volumesAtRisk(
	ctx context.Context, cluster *spec.Cluster, current *state.State, nodes map[string]facts.Node,
) (map[string][]string, error) {
	mayGo, staying := map[string]map[string]string{}, map[string]map[string]string{}
	for name, record := range current.Hosts {
		entry, _ := cluster.Host(name)
		if record.Node && (!spec.IsNode(entry.Roles) || record.ImageDiffers(entry) ||
			facts.EndpointOf(entry) != facts.EndpointOf(record.Entry)) {
			mayGo[name] = labelsOf(name, nodes)
		} else if record.Node {
			staying[name] = labelsOf(name, nodes)
		}
	}
	if len(mayGo) == 0 {
		return nil, nil
	}
	return f.Kube.LocalVolumes(ctx, mayGo, staying)
}

func (f *Fleet) listNodes(ctx context.Context) (nodes map[string]facts.Node, err error) {
	err = f.reconnecting(ctx, func() (err error) {
		nodes, err = f.Kube.Nodes(ctx)
		return err
	})
	return nodes, err
}

// reconnecting does not trust a kept connection to the API, whose server may have gone or lost etcd since.
func (f *Fleet) reconnecting(ctx context.Context, ask func() error) error {
	if slices.ContainsFunc(f.order, unhealthy) {
		f.Kube.Reconnect()
	}
	err := ask()
	if err != nil && ctx.Err() == nil {
		f.Kube.Reconnect()
		err = ask()
	}
	return err
}

func unhealthy(m *machine.Machine) bool {
	have := m.Facts()
	return have.Access != facts.Reachable || have.Unhealthy[string(component.APIServer)] != ""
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

// labelsOf also serves a host that has no Node.
func labelsOf(name string, nodes map[string]facts.Node) map[string]string {
	labels := map[string]string{"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
	maps.Copy(labels, nodes[name].Meta.Labels)
	return labels
}
