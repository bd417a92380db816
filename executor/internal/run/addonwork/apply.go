package addonwork

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/state"
)

// apply goes on past an object that is refused, and records how each has fared.
func (l ledger) apply(ctx context.Context, objects []addon.Object) error {
	entries, failures, err := l.recordOrigins(ctx, objects)
	if err != nil {
		return err
	}
	var jobs []job
	for _, object := range objects {
		entry := entries[object.ObjectID]
		if entry == nil {
			continue
		}
		jobs = append(jobs, job{object.ObjectID, func(ctx context.Context) error {
			live, err := l.applier.Apply(ctx, object, entry.Origin)
			if err == nil {
				*entry = object.Entry(*entry)
				entry.Fields, entry.UID = live.Fields, live.UID
			}
			return err
		}})
	}
	failures = append(failures, l.inStages(ctx, inApplyOrder(jobs))...)
	return errors.Join(l.record("applied", listOf(objects, entries)), summary(failures))
}

// recordOrigins journals each object with its origin, which can be told only before Keelson first writes it.
func (l ledger) recordOrigins(
	ctx context.Context, objects []addon.Object,
) (entries map[state.ObjectID]*state.Object, failures []error, err error) {
	inventory, live := l.inventory(), l.read(ctx, idsOf(objects))
	byUID := map[string]state.Object{}
	for _, entry := range inventory {
		byUID[entry.UID] = entry
	}
	entries = map[state.ObjectID]*state.Object{}
	for _, object := range objects {
		observed, exists := live[object.ObjectID]
		found, known := observed.Get()
		before, listed := inventory[object.ObjectID]
		if !listed && exists {
			// Kustomize writes a namespace into kinds that have none, and so one object can change its ID.
			before, listed = byUID[found.UID]
		}
		switch {
		case exists && !known:
			failures = append(failures, fmt.Errorf("read %s: %s", object, observed.Why()))
			continue
		case l.release != "" && !listed && found.Release != "" && found.Release != l.release && !l.mayShare(object):
			failures = append(failures, fmt.Errorf("%s belongs to the release %s; to take that over, give the add-on "+
				"its name and namespace", object, found.Release))
			continue
		}
		entry := object.Entry(before)
		if exists && !listed && entry.ShedsClaims {
			if err := l.checkScale(ctx, entry); err != nil {
				failures = append(failures, err)
				continue
			}
		}
		entry.UID, entry.Release, entry.Failed = found.UID, l.release, false
		entry.Inferred = entry.Inferred || listed && before.Origin == ""
		entry.Origin, entry.APIVersion = l.originOf(before, listed, found, exists), ""
		if l.release != "" {
			entry.APIVersion = apiVersionOf(object)
		} else {
			entry.Digest = ""
		}
		entries[object.ObjectID] = &entry
	}
	return entries, failures, l.record("about to apply", listOf(objects, entries))
}

// checkScale is for a StatefulSet that is being taken over, and so that no guard has seen.
func (l ledger) checkScale(ctx context.Context, entry state.Object) error {
	id := entry.ObjectID
	observed := l.Kube.Read(ctx, []state.ObjectID{id}, map[state.ObjectID]bool{id: true})[id]
	live, known := observed.Get()
	if !known {
		return fmt.Errorf("read %s: %s", id, observed.Why())
	}
	if live.Replicas > entry.Replicas {
		return fmt.Errorf("%s has %d replicas, and scaling it to %d would delete volume claims; take it over as it is",
			id, live.Replicas, entry.Replicas)
	}
	return nil
}

// mayShare reports whether the object is a definition that no uninstall deletes.
func (ledger) mayShare(object addon.Object) bool {
	return addon.IsDefinition(object.ObjectID) && object.Keep
}

func (l ledger) originOf(before state.Object, listed bool, live facts.Object, exists bool) state.Origin {
	switch {
	// Its owner may fill in what Keelson has had to make anew.
	case before.Origin == state.Adopted:
		return state.Adopted
	case !exists, !listed && l.release != "" && live.Release == l.release:
		return state.Created
	case !listed:
		return state.Adopted
	}
	return originNow(before, live)
}

// originNow is the origin of the object that has a listed one's name. After a restore of etcd, Keelson's own may have
// another UID.
func originNow(entry state.Object, live facts.Object) state.Origin {
	ours := live.AppliedByKeelson
	if entry.APIVersion != "" {
		ours = live.AppliedByHelm && (live.Release.Name() == entry.Addon || addon.IsDefinition(entry.ObjectID))
	}
	switch {
	case entry.Origin == "" && live.Origin != "":
		return live.Origin
	case entry.UID != live.UID && !ours:
		return state.Adopted
	}
	return entry.Origin
}

func listOf(objects []addon.Object, entries map[state.ObjectID]*state.Object) (edit state.InventoryEdit) {
	for _, object := range objects {
		if entry := entries[object.ObjectID]; entry != nil {
			edit.Put = append(edit.Put, *entry)
		}
	}
	return edit
}

func idsOf(objects []addon.Object) []state.ObjectID {
	ids := make([]state.ObjectID, len(objects))
	for i, object := range objects {
		ids[i] = object.ObjectID
	}
	return ids
}

func apiVersionOf(object addon.Object) string {
	var manifest struct{ APIVersion string }
	_ = json.Unmarshal(object.Manifest, &manifest) // It has been parsed before.
	return manifest.APIVersion
}
