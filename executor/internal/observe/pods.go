package observe

import (
	"context"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/executor/internal/kube"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// Pods describes what a drain of each of these Nodes would evict. nodes are those of the last observation.
func (f *Fleet) Pods(
	ctx context.Context, names []string, cluster *spec.Cluster, nodes map[string]facts.Node,
) map[string]facts.Observed[facts.Pods] {
	var future []kube.FutureNode
	for _, entry := range cluster.Hosts {
		// A host that has yet to join may never do so.
		if node, joined := nodes[entry.Name]; joined && spec.IsNode(entry.Roles) {
			meta := node.Becomes(component.NodeMeta(entry, entry.Roles))
			future = append(future, kube.FutureNode{Name: entry.Name, Meta: meta})
		}
	}
	found := make([]facts.Observed[facts.Pods], len(names))
	var group errgroup.Group
	group.SetLimit(parallelLists)
	for i, name := range names {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, apiTimeout)
			defer cancel()
			found[i] = facts.Observe(f.Kube.Evictable(ctx, name, future))
			return nil
		})
	}
	_ = group.Wait() // A failure is one of the facts.
	pods := make(map[string]facts.Observed[facts.Pods], len(names))
	for i, name := range names {
		pods[name] = found[i]
	}
	return pods
}

const parallelLists = 8
