package observe

import (
	"context"
	"maps"
	"slices"

	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// observeAddons fills in only Objects, Releases and OldKubeProxy.
func (f *Fleet) observeAddons(ctx context.Context, cluster *spec.Cluster, current *state.State) facts.Observation {
	waits := map[string]bool{}
	for _, entry := range cluster.Addons {
		waits[entry.Name] = entry.Waits()
	}
	ids, ready := make([]state.ObjectID, len(current.Objects)), map[state.ObjectID]bool{}
	for i, entry := range current.Objects {
		ids[i] = entry.ObjectID
		// A StatefulSet's size shows whether applying it would delete claims.
		if waits[entry.Addon] && addon.HasReadiness(entry.ObjectID) || entry.Is("apps", "StatefulSet") {
			ready[entry.ObjectID] = true
		}
	}
	seen := facts.Observation{
		Objects: f.Kube.Read(ctx, ids, ready), Releases: map[state.ReleaseID]facts.Observed[facts.Release]{},
	}
	// Only the first of each add-on is reported.
	explained := map[string]bool{}
	for _, entry := range current.Objects {
		live, _ := seen.Objects[entry.ObjectID].Get()
		if live.Unready != "" && waits[entry.Addon] && !explained[entry.Addon] {
			live.Unready, explained[entry.Addon] = f.WhyUnready(ctx, entry.ObjectID, live), true
			seen.Objects[entry.ObjectID] = facts.Known(live)
		}
	}
	for _, id := range releasesOf(cluster, current) {
		if release, err := f.Kube.Release(ctx, id); err != nil || release.Revision > 0 {
			seen.Releases[id] = facts.Observe(release, err)
		}
	}
	if current.Cluster.Adoption != nil {
		limited, cancel := context.WithTimeout(ctx, apiTimeout)
		defer cancel()
		seen.OldKubeProxy = facts.Observe(f.Kube.OldProxy().Observe(limited))
	}
	return seen
}

// releasesOf adds to the state's those that a new add-on would take over, if it is a chart.
func releasesOf(cluster *spec.Cluster, current *state.State) []state.ReleaseID {
	ids, known := slices.Collect(maps.Keys(current.Cluster.Releases)), map[string]bool{}
	for _, entry := range current.Objects {
		known[entry.Addon] = true
	}
	for _, entry := range cluster.Addons {
		id := state.ReleaseIn(entry.ReleaseNamespace(), entry.Name)
		if !known[entry.Name] && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// WhyUnready adds the pod's own reason to what an object's status says.
func (f *Fleet) WhyUnready(ctx context.Context, id state.ObjectID, live facts.Object) string {
	if trouble := f.Kube.PodTrouble(ctx, id); trouble != "" {
		return live.Unready + "; " + trouble
	}
	return live.Unready
}

// Dependents finds the precious objects that Kubernetes would delete with each of these.
func (f *Fleet) Dependents(
	ctx context.Context, ids []state.ObjectID,
) map[state.ObjectID]facts.Observed[[]state.ObjectID] {
	if len(ids) == 0 {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, wait.APILimit)
	defer cancel()
	byOwner, err := f.Kube.Dependents(limited)
	found, objects := map[state.ObjectID]facts.Observed[[]state.ObjectID]{}, f.Kube.Read(ctx, ids, nil)
	for _, id := range ids {
		observed, exists := objects[id]
		live, known := observed.Get()
		found[id] = facts.Observe(byOwner[live.UID], err)
		if exists && !known {
			found[id] = facts.Unknown[[]state.ObjectID](observed.Why())
		}
	}
	return found
}
