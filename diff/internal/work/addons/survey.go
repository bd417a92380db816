// Package addons plans the Kubernetes objects to apply and to prune, and the Helm releases to deploy. Each add-on has
// steps and a back-off of its own, and no work on hosts waits for any but the built-in ones.
package addons

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"keelson.dev/keelson/diff/internal/graph"
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// builtin stands for all of Keelson's own add-ons, which share one step.
const builtin = ""

// survey compares the commit's add-ons with the inventory and the cluster, as they were before the plan.
type survey struct {
	*graph.Builder
	inventory map[state.ObjectID]state.Object
	// owner has the add-on of each object in the commit.
	owner map[state.ObjectID]string
	units map[string]*unit
	// namesakes holds, without their namespaces, the custom objects that have yet to be applied.
	namesakes map[state.ObjectID]bool
}

// unit is one add-on, which may have left the commit.
type unit struct {
	// Addon has only its name unless listed is set.
	spec.Addon
	listed  bool
	objects []addon.Object
	entries []state.Object
	// chart is nil for plain objects. former are its releases that the commit no longer has.
	chart  *addon.Chart
	former []state.ReleaseID
	// downloads are the published charts inside an add-on that comes from the commit.
	downloads []addon.Download
	// unseen says why a part of it could not be read.
	unseen string
	// heldBy keeps every change from it, during a move between network plugins.
	heldBy obstacle.Obstacle
}

func newSurvey(b *graph.Builder) *survey {
	target := b.In.Target
	s := &survey{
		Builder: b, inventory: b.In.State.Inventory(), owner: make(map[state.ObjectID]string, len(target.Wanted)),
		units: map[string]*unit{builtin: {listed: true}}, namesakes: map[state.ObjectID]bool{},
	}
	for _, entry := range b.Spec.Addons {
		u := &unit{Addon: entry, listed: true, unseen: target.WhyUnseen(entry.Name)}
		if chart, is := target.Chart(entry.Name); is {
			u.chart = &chart
		}
		s.units[entry.Name] = u
	}
	for _, object := range target.Wanted {
		u := s.unit(object.Addon)
		s.owner[object.ObjectID] = u.Name
		if !object.Unseen && !s.withholds(object) {
			u.objects = append(u.objects, object)
		}
		if id := object.ObjectID; addon.IsCustom(id) && s.inventory[id].UID == "" && u.chart == nil {
			id.Namespace = ""
			s.namesakes[id] = true
		}
	}
	for _, download := range target.Downloads {
		u := s.unit(download.Addon)
		u.downloads = append(u.downloads, download)
	}
	// An add-on that has left may have nothing else in the state.
	for name := range b.In.State.Cluster.ChartChecksums {
		s.unit(name)
	}
	for _, entry := range b.In.State.Objects {
		u := s.unit(entry.Addon)
		u.entries = append(u.entries, entry)
	}
	for _, id := range slices.Sorted(maps.Keys(b.In.State.Cluster.Releases)) {
		if u := s.unit(id.Name()); u.chart == nil || u.chart.Release() != id {
			u.former = append(u.former, id)
		}
	}
	return s
}

// withholds leaves the old installer its DNS and its cluster-info, which `kubeadm join` reads, until an adoption ends.
func (s *survey) withholds(object addon.Object) bool {
	return s.State.Cluster.Adoption != nil && object.ReplacesInstallers()
}

func (s *survey) unit(name string) *unit {
	if name == addon.Keelson || name == addon.CoreDNS {
		name = builtin
	}
	if s.units[name] == nil {
		s.units[name] = &unit{Addon: spec.Addon{Name: name}}
	}
	return s.units[name]
}

// sorted lists the units by name, and so the built-in one first.
func (s *survey) sorted() (units []*unit) {
	for _, name := range slices.Sorted(maps.Keys(s.units)) {
		units = append(units, s.units[name])
	}
	return units
}

func (u *unit) work() state.Work {
	if u.Name == builtin {
		return state.WorkAddons
	}
	return state.WorkOnAddon(u.Name)
}

func (u *unit) title() string {
	if u.Name == builtin {
		return "add-ons"
	}
	return "add-on " + u.Name
}

// locked reports whether the add-on may have encrypted values that are not known, and so could not be masked.
func (u *unit) locked() bool { return u.unseen != "" && (u.chart == nil || u.chart.Values == nil) }

func (u *unit) keeps() bool { return u.Prune != nil && !*u.Prune }

// timeout of the built-in objects is short, since hosts wait for them.
func (u *unit) timeout() time.Duration {
	if u.Name == builtin {
		return time.Minute
	}
	return u.Deadline()
}

// live is an object as it was observed. Without an observation, the inventory is believed.
func (s *survey) live(entry state.Object) (object facts.Object, exists bool) {
	if s.In.Seen.Objects == nil {
		return facts.Object{UID: entry.UID, Fields: entry.Fields, Replicas: entry.Replicas}, true
	}
	observed, exists := s.In.Seen.Objects[entry.ObjectID]
	object, _ = observed.Get()
	return object, exists
}

// unreadable says why an object could not be read. It is then left as it is, in the cluster and in the inventory.
func (s *survey) unreadable(id state.ObjectID) string {
	if observed, exists := s.In.Seen.Objects[id]; exists && !observed.Known() {
		return observed.Why()
	}
	return ""
}

// drifted reports whether someone has changed or deleted an object since it was applied.
func (s *survey) drifted(entry state.Object) bool {
	live, exists := s.live(entry)
	if !exists {
		return !entry.Expires
	}
	return s.unreadable(entry.ObjectID) == "" && live.Fields != entry.Fields
}

// settled fills in what an entry of an earlier release lacks, while the object's field managers can still tell.
func (s *survey) settled(entry state.Object) state.Object {
	if live, _ := s.live(entry); entry.Origin == "" {
		entry.Origin, entry.Inferred, entry.UID = live.Origin, live.Origin != "", cmp.Or(entry.UID, live.UID)
	}
	return entry
}

func (s *survey) release(id state.ReleaseID) state.Release { return s.In.State.Cluster.Releases[id] }
