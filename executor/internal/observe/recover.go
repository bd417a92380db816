package observe

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/versioned"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Recovered is what a cluster's hosts know of it.
type Recovered struct {
	Keys *pki.Keys
	// Entries has one entry for each name that was looked for or found, and Hosts the facts there.
	Entries []spec.Host
	Hosts   map[string]facts.Host
	// Nodes and Objects are nil when the API does not answer, and APIProblem then says why.
	Nodes          map[string]facts.Node
	Objects        []state.Object
	Releases       map[state.ReleaseID]state.Release
	ChartChecksums map[string]state.Checksums
	APIProblem     string
}

// Search says where a cluster's hosts may be.
type Search struct {
	Cluster *spec.Cluster
	// Entries may give a name several addresses, the likeliest first.
	Entries []spec.Host
	// Keys are those of a backup, if there is one. They say which cluster is meant.
	Keys *pki.Keys
	// OldKeys reads the keys from hosts that an adoption has yet to take.
	OldKeys func(ctx context.Context, clusterID string, hosts []spec.Host) (*pki.Keys, error)
}

// ErrNoMember means that no machine that answers belongs to the cluster.
var ErrNoMember = errors.New("no host that answers has a marker")

// Recover reads from the hosts all that is needed to rebuild their state, and finds by their Nodes those
// that it was not told of. It changes nothing.
func (f *Fleet) Recover(ctx context.Context, search Search) (*Recovered, error) {
	recovered, err := f.recoverFrom(ctx, search)
	if err != nil {
		return nil, err
	}
	known := len(search.Entries)
	for _, name := range slices.Sorted(maps.Keys(recovered.Nodes)) {
		node, have := recovered.Nodes[name], recovered.Hosts[name]
		if len(node.Managed.Labels) == 0 || !node.Address.IsValid() || have.Is(recovered.Keys.ClusterID, name) {
			continue
		}
		entry, listed := search.Cluster.Host(name)
		if !listed {
			entry = spec.Host{Name: name, SSH: search.Cluster.Hosts[0].SSH}
		}
		entry.Address, entry.InternalAddress = node.Address.String(), node.Address
		search.Entries = append(slices.Clip(search.Entries), entry)
	}
	if len(search.Entries) == known {
		return recovered, nil
	}
	return f.recoverFrom(ctx, search)
}

func (f *Fleet) recoverFrom(ctx context.Context, search Search) (recovered *Recovered, err error) {
	recovered = pick(search.Entries, f.probe(ctx, search.Entries, machine.Question{DataDirs: search.Cluster.DataDirs}))
	clusters := map[string][]string{}
	for _, entry := range recovered.Entries {
		if marker := recovered.Hosts[entry.Name].Marker; marker != nil {
			clusters[marker.ClusterID] = append(clusters[marker.ClusterID], entry.Name)
		}
	}
	ids := slices.Sorted(maps.Keys(clusters))
	switch {
	case search.Keys != nil && clusters[search.Keys.ClusterID] != nil:
		ids = []string{search.Keys.ClusterID}
	case search.Keys != nil && len(ids) > 0:
		return nil, fmt.Errorf("the backup is of the cluster %s, and the hosts belong to %s; "+
			"take that cluster's backup, or recover from the hosts", search.Keys.ClusterID, strings.Join(ids, " and "))
	case len(ids) != 1:
		return nil, ambiguity(recovered.Entries, clusters, recovered.Hosts)
	}
	recovered.Keys, err = f.recoverKeys(ctx, recovered, ids[0], search.Keys)
	if hosts := recovered.inherited(); err != nil && search.Keys == nil && len(hosts) > 0 {
		old, unread := search.OldKeys(ctx, ids[0], hosts)
		if unread != nil {
			return nil, fmt.Errorf("%w; the hosts that are not adopted yet do not give them either: %w", err, unread)
		}
		recovered.Keys, err = f.recoverKeys(ctx, recovered, ids[0], old)
	}
	if err != nil {
		return nil, err
	}
	if err := f.UseKeys(recovered.Keys); err != nil {
		return nil, err
	}
	err = wait.Within(ctx, apiTimeout, func(ctx context.Context) (err error) {
		if recovered.Nodes, err = f.listNodes(ctx); err == nil {
			var inventory Inventory
			inventory, err = f.readInventory(ctx)
			recovered.Objects, recovered.Releases = inventory.Objects, inventory.Releases
			recovered.ChartChecksums = inventory.ChartChecksums
		}
		return err
	})
	if err != nil {
		recovered.APIProblem = err.Error()
	}
	return recovered, nil
}

// inherited lists the hosts that may still run the old installer's components, if an adoption is unfinished.
func (r *Recovered) inherited() (hosts []spec.Host) {
	adopting := false
	for _, entry := range r.Entries {
		have := r.Hosts[entry.Name]
		adopting = adopting || have.Marker != nil && have.Marker.Adopting != ""
		if have.Access == facts.Reachable && !have.TakenDown {
			hosts = append(hosts, entry)
		}
	}
	if !adopting {
		return nil
	}
	return hosts
}

// pick takes for each name the machine with its marker and the newest epoch, or else the first entry.
func pick(entries []spec.Host, probed map[facts.Endpoint]facts.Host) *Recovered {
	recovered, index := &Recovered{Hosts: map[string]facts.Host{}}, map[string]int{}
	for _, entry := range entries {
		have := probed[facts.EndpointOf(entry)]
		marked := func(host facts.Host) bool { return host.Marker != nil && host.Marker.Name == entry.Name }
		chosen, known := recovered.Hosts[entry.Name]
		switch {
		case !known:
			index[entry.Name], recovered.Entries = len(recovered.Entries), append(recovered.Entries, entry)
		case !marked(have) || marked(chosen) && have.Epoch.Serial <= chosen.Epoch.Serial:
			continue
		}
		recovered.Entries[index[entry.Name]], recovered.Hosts[entry.Name] = entry, have
	}
	return recovered
}

func ambiguity(entries []spec.Host, clusters map[string][]string, hosts map[string]facts.Host) error {
	var lines []string
	for _, id := range slices.Sorted(maps.Keys(clusters)) {
		lines = append(lines, fmt.Sprintf("%s: %s", id, strings.Join(clusters[id], ", ")))
	}
	if len(lines) > 0 {
		return errors.New("the hosts belong to different clusters; take the others' hosts out of the file:\n" +
			strings.Join(lines, "\n"))
	}
	for _, entry := range entries {
		if problem := hosts[entry.Name].Problem; problem != "" {
			lines = append(lines, "\n"+entry.Name+": "+problem)
		}
	}
	return fmt.Errorf("%w, so there is nothing to recover from but a backup%s", ErrNoMember, strings.Join(lines, ""))
}

// recoverKeys takes the newest copy of each key. It must be as new as any host's marker.
func (f *Fleet) recoverKeys(
	ctx context.Context, recovered *Recovered, clusterID string, saved *pki.Keys,
) (*pki.Keys, error) {
	keys := &pki.Keys{ClusterID: clusterID, Rings: map[pki.Purpose]pki.Ring{}}
	generations, newest := map[pki.Purpose]int{}, 0
	if saved != nil {
		keys.Generation = saved.Generation
		keys.LeafEpoch = saved.LeafEpoch
		keys.Request = saved.Request
		for purpose, ring := range saved.Rings {
			keys.Rings[purpose], generations[purpose] = ring, saved.Generation
		}
	}
	for _, entry := range recovered.Entries {
		marker := recovered.Hosts[entry.Name].Marker
		if marker == nil || marker.ClusterID != clusterID {
			continue
		}
		newest = max(newest, marker.KeyGeneration)
		for role, path := range map[spec.Role]string{
			spec.RoleEtcd: component.EtcdKeysPath, spec.RoleControlPlane: component.ControlPlaneKeysPath,
		} {
			if !slices.Contains(marker.Roles, role) {
				continue
			}
			// One host's unreadable copy is made up for by another's, or found missing below.
			data, _ := f.MachineAt(entry).ReadFile(ctx, path)
			part, err := pki.Parse(data)
			if errors.Is(err, versioned.ErrNewer) {
				return nil, fmt.Errorf("on %s, %w", entry.Name, err)
			}
			if err != nil || part.ClusterID != clusterID {
				continue
			}
			if part.Generation > keys.Generation {
				keys.Generation = part.Generation
				keys.LeafEpoch = part.LeafEpoch
				keys.Request = part.Request
			}
			for purpose, ring := range part.Rings {
				if part.Generation > generations[purpose] {
					keys.Rings[purpose], generations[purpose] = ring, part.Generation
				}
			}
		}
	}
	if err := keys.Check(); err != nil {
		return nil, fmt.Errorf("%w; recovery needs one etcd host and one control-plane host to answer, or a backup",
			err)
	}
	// A pass that was cut off during a rotation leaves hosts one stage apart, and neighbouring stages work together.
	if slices.Min(slices.Collect(maps.Values(generations))) < newest-1 {
		return nil, errors.New("the hosts that answer have only older keys than some markers speak of; " +
			"bring the other etcd and control-plane hosts back, or take a newer backup")
	}
	keys.Generation = max(keys.Generation, newest)
	return keys, nil
}
