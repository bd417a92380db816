package handover

import (
	"context"
	"fmt"
	"slices"

	"keelson.dev/keelson/executor/internal/kube"
	"keelson.dev/keelson/internal/clusterdns"
	"keelson.dev/keelson/spec"
)

// Obstacles lists what would stop the end of an adoption that has yet to begin, each with its remedy.
func Obstacles(ctx context.Context, api *kube.Client, cluster *spec.Cluster) ([]string, error) {
	dns, err := api.OldInstaller().DNSObjects(ctx)
	if err != nil {
		return nil, err
	}
	unlisted, err := unlistedNodes(ctx, api, cluster)
	return append(clusterdns.Describe(dns).Conflicts(cluster), unlisted...), err
}

// unlistedNodes tells of those that would be left without kube-proxy.
func unlistedNodes(ctx context.Context, api *kube.Client, cluster *spec.Cluster) (obstacles []string, err error) {
	if !*cluster.Network.KubeProxy {
		return nil, nil
	}
	nodes, err := api.OldProxy().Nodes(ctx)
	for _, node := range nodes {
		if !slices.ContainsFunc(cluster.Hosts, func(host spec.Host) bool { return host.Name == node }) {
			obstacles = append(obstacles, fmt.Sprintf("the old kube-proxy still serves the Node %s, which is no "+
				"host of the cluster file; drain and delete that Node", node))
		}
	}
	return obstacles, err
}
