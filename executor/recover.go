package executor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Remains is what a cluster's hosts know of it.
type Remains struct {
	Keys *pki.Keys
	// Hosts holds the facts of the file's hosts, by name.
	Hosts map[string]facts.Host
	// Nodes and Objects are nil when the API does not answer, and APIProblem then says why.
	Nodes      map[string]facts.Node
	Objects    []state.Object
	APIProblem string
}

// Salvage reads from the hosts of a cluster file all that is needed to rebuild their state. It changes nothing.
func (e *Executor) Salvage(ctx context.Context, cluster *spec.Cluster) (*Remains, error) {
	probed := e.probe(ctx, cluster.Hosts, machine.Question{DataDirs: cluster.DataDirs})
	remains := &Remains{Hosts: map[string]facts.Host{}}
	clusters := map[string][]string{}
	for _, entry := range cluster.Hosts {
		have := probed[facts.EndpointOf(entry)]
		if remains.Hosts[entry.Name] = have; have.Marker != nil {
			clusters[have.Marker.ClusterID] = append(clusters[have.Marker.ClusterID], entry.Name)
		}
	}
	ids := slices.Sorted(maps.Keys(clusters))
	if len(ids) != 1 {
		return nil, ambiguity(cluster, clusters, remains.Hosts)
	}
	var err error
	if remains.Keys, err = e.salvageKeys(ctx, cluster, ids[0], remains.Hosts); err != nil {
		return nil, err
	}
	if err := e.useKeys(remains.Keys); err != nil {
		return nil, err
	}
	err = within(ctx, apiTimeout, func(ctx context.Context) (err error) {
		if remains.Nodes, err = e.listNodes(ctx); err == nil {
			remains.Objects, err = e.readInventory(ctx)
		}
		return err
	})
	if err != nil {
		remains.APIProblem = err.Error()
	}
	return remains, nil
}

func ambiguity(cluster *spec.Cluster, clusters map[string][]string, hosts map[string]facts.Host) error {
	var lines []string
	for _, id := range slices.Sorted(maps.Keys(clusters)) {
		lines = append(lines, fmt.Sprintf("%s: %s", id, strings.Join(clusters[id], ", ")))
	}
	if len(lines) > 0 {
		return errors.New("the hosts belong to different clusters; take the others' hosts out of the file:\n" + strings.Join(lines, "\n"))
	}
	for _, entry := range cluster.Hosts {
		if problem := hosts[entry.Name].Problem; problem != "" {
			lines = append(lines, "\n"+entry.Name+": "+problem)
		}
	}
	return errors.New("no host that answers has a marker, so there is nothing to recover from; restore a backup instead" + strings.Join(lines, ""))
}

// salvageKeys takes the newest copy of each key. It must be as new as any host's marker.
func (e *Executor) salvageKeys(ctx context.Context, cluster *spec.Cluster, clusterID string, hosts map[string]facts.Host) (*pki.Keys, error) {
	keys := &pki.Keys{FormatVersion: pki.FormatVersion, ClusterID: clusterID, Rings: map[pki.Purpose]pki.Ring{}}
	generations, newest := map[pki.Purpose]int{}, 0
	for _, entry := range cluster.Hosts {
		marker := hosts[entry.Name].Marker
		if marker == nil {
			continue
		}
		newest = max(newest, marker.KeyGeneration)
		for role, path := range map[spec.Role]string{spec.RoleEtcd: component.EtcdKeysPath, spec.RoleControlPlane: component.ControlPlaneKeysPath} {
			if !slices.Contains(marker.Roles, role) {
				continue
			}
			// One host's unreadable copy is made up for by another's, or found missing below.
			data, _ := e.machineAt(entry).ReadFile(ctx, path)
			part, err := pki.Parse(data)
			if errors.Is(err, pki.ErrNewerFormat) {
				return nil, fmt.Errorf("on %s, %w", entry.Name, err)
			}
			if err != nil || part.ClusterID != clusterID {
				continue
			}
			if part.Generation > keys.Generation {
				keys.Generation, keys.LeafEpoch, keys.Request = part.Generation, part.LeafEpoch, part.Request
			}
			for purpose, ring := range part.Rings {
				if part.Generation > generations[purpose] {
					keys.Rings[purpose], generations[purpose] = ring, part.Generation
				}
			}
		}
	}
	if err := keys.Check(); err != nil {
		return nil, fmt.Errorf("%w; recovery needs one etcd host and one control-plane host to answer, or a backup", err)
	}
	// A pass that was cut off during a rotation leaves hosts one stage apart, and neighbouring stages work together.
	if keys.Generation < newest-1 {
		return nil, errors.New("the hosts that answer have only older keys than some markers speak of; bring the other etcd and control-plane hosts back, or restore a backup")
	}
	keys.Generation = max(keys.Generation, newest)
	return keys, nil
}
