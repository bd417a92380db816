package diff

import (
	"cmp"
	"encoding/json"
	"slices"

	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// twins are the workers that differ from an earlier one, their model, only as the hosts of a pool do. It has the name
// of each one's model. In a cluster that is made up, nothing else tells them apart.
type twins map[string]string

func findTwins(cluster *spec.Cluster) twins {
	type kind struct {
		settings             string
		givesIPv4, givesIPv6 bool
	}
	found, models := twins{}, map[kind]string{}
	for _, entry := range cluster.Hosts {
		if world.InPlane(entry.Roles) {
			continue
		}
		// The commit's digest has encoded it before.
		settings, _ := json.Marshal(entry.Anonymous())
		own := kind{string(settings), entry.InternalAddress.IsValid(), entry.InternalAddressIPv6.IsValid()}
		if model, seen := models[own]; seen {
			found[entry.Name] = model
		} else {
			models[own] = entry.Name
		}
	}
	return found
}

func (t twins) has(entry spec.Host) bool { return t[entry.Name] != "" }

// dropFrom gives the commit without the twins. It keeps its digest and its objects.
func (t twins) dropFrom(commit *bundle.Bundle) *bundle.Bundle {
	smaller, cluster := *commit, *commit.Spec
	cluster.Hosts = slices.DeleteFunc(slices.Clone(cluster.Hosts), t.has)
	smaller.Spec = &cluster
	return &smaller
}

// addTo takes the results of the other hosts, and gives each twin its model's.
func (t twins) addTo(results []state.HostResult, cluster *spec.Cluster) []state.HostResult {
	byName := map[string]state.HostResult{}
	for _, result := range results {
		byName[result.Name] = result
	}
	all := make([]state.HostResult, len(cluster.Hosts))
	for i, entry := range cluster.Hosts {
		all[i] = byName[cmp.Or(t[entry.Name], entry.Name)]
		all[i].Name, all[i].Address = entry.Name, entry.Address
	}
	return all
}
