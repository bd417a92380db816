package observe

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const apiTimeout = 15 * time.Second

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
		storage.Daemons = facts.Observe(f.Kube.Rook().Daemons(ctx))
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

// labelsOf also serves a host that has no Node.
func labelsOf(name string, nodes map[string]facts.Node) map[string]string {
	labels := map[string]string{"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
	maps.Copy(labels, nodes[name].Meta.Labels)
	return labels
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
