package op

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Addons applies the objects of one add-on, or of the built-in ones, and then prunes those that have left it.
type Addons struct {
	Name  string
	Apply []addon.Object
	// Namespaces are those of charts, which are created if an object here needs one first.
	Namespaces []string
	// Prune are deleted, unless they were adopted; those only lose Keelson's fields.
	Prune []state.Object
	// Relist and Releases change the inventory, and nothing in the cluster. A nil release is forgotten.
	Relist   state.InventoryEdit
	Releases map[state.ReleaseID]*state.Release
	// ChartChecksums, unless it is nil, replaces what the state remembers of a kustomization's charts.
	ChartChecksums state.Checksums
	// Timeout is how long an object waits for a webhook to answer, or for its finalizers.
	Timeout time.Duration
}

func (*Addons) Action(Target) Action { return ActionAddons }

// Effects let no newer commit end the built-in objects, which joins wait for.
func (o *Addons) Effects(Target) Effects { return Effects{Sign: Changes, Waits: o.Name != ""} }

// Begin clears digests, so that a revert applies again what may have been changed.
func (o *Addons) Begin(_ Target, current *state.State) state.Change {
	change, inventory := state.Change{Hosts: o.dueForProof(current)}, current.Inventory()
	for _, object := range o.Apply {
		if entry, listed := inventory[object.ObjectID]; listed {
			entry.Digest = ""
			change.Inventory.Put = append(change.Inventory.Put, entry)
		}
	}
	return change
}

// dueForProof has the control plane's Nodes show that names still resolve, after a change to CoreDNS.
func (o *Addons) dueForProof(current *state.State) map[string]*state.Host {
	if !slices.ContainsFunc(o.Apply, func(object addon.Object) bool { return object.Addon == addon.CoreDNS }) {
		return nil
	}
	due := map[string]*state.Host{}
	for name, host := range current.Hosts {
		if host.Node && host.Unproven == "" && host.Roles[spec.RoleControlPlane].Serves() {
			markUnproven(&host)
			due[name] = &host
		}
	}
	return due
}

func (o *Addons) Done(_ Target, current *state.State, _ time.Time) state.Change {
	change := state.Change{Inventory: state.InventoryEdit{
		Put:  slices.Concat(o.Relist.Put, applied(current, o.Apply, "")),
		Drop: slices.Concat(o.Relist.Drop, idsOf(o.Prune)),
	}}
	cluster := current.Cluster
	for _, id := range slices.Sorted(maps.Keys(o.Releases)) {
		cluster = *cluster.WithRelease(id, o.Releases[id])
		change.Cluster = &cluster
	}
	if o.ChartChecksums != nil {
		change.Cluster = cluster.WithChartChecksums(o.Name, o.ChartChecksums)
	}
	return change
}

func (o *Addons) Key() string {
	var key strings.Builder
	for _, object := range o.Apply {
		key.WriteString(object.Digest)
	}
	return fmt.Sprint(o.Name, key.String(), idsOf(o.Prune))
}

// applied gives the entries that the runner has not written as it went, which in a plan is all of them.
func applied(current *state.State, objects []addon.Object, release state.ReleaseID) (entries []state.Object) {
	inventory := current.Inventory()
	for _, object := range objects {
		before, listed := inventory[object.ObjectID]
		entry := object.Entry(before)
		entry.Release = release
		if !listed {
			entry.Origin = state.Created
		}
		if entry != before {
			entries = append(entries, entry)
		}
	}
	return entries
}

func idsOf(objects []state.Object) (ids []state.ObjectID) {
	for _, object := range objects {
		ids = append(ids, object.ObjectID)
	}
	return ids
}

// AwaitAddon waits until an add-on's objects are ready.
type AwaitAddon struct {
	defaults
	Name    string
	Timeout time.Duration
}

func (*AwaitAddon) Action(Target) Action { return "wait" }

func (*AwaitAddon) Effects(Target) Effects { return Effects{Waits: true} }

func (o *AwaitAddon) Key() string { return o.Name }

// Done forgets an earlier wait that failed, which would otherwise call for another.
func (o *AwaitAddon) Done(_ Target, current *state.State, _ time.Time) state.Change {
	work, cluster := state.WorkOnReadiness(o.Name), current.Cluster
	if _, failed := cluster.Failures[work]; !failed {
		return state.Change{}
	}
	cluster.Failures = maps.Clone(cluster.Failures)
	delete(cluster.Failures, work)
	return state.Change{Cluster: &cluster}
}
