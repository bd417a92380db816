package addonwork

import (
	"context"
	"fmt"
	"slices"

	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/state"
)

// releaseObjects does what Helm asks for, through the ledger.
type releaseObjects struct {
	ledger
	elsewhere map[state.ObjectID]bool
	// digests are those that the entries get, and keepAll is the add-on's prune: false.
	digests map[state.ObjectID]string
	keepAll bool
	// definitions are those of the crds directory, which are in no revision.
	definitions []addon.Object
	// planned is what an uninstall may prune.
	planned []state.Object
}

// define applies the chart's crds directory, also at an upgrade, where Helm would leave the old ones.
func (r *releaseObjects) define(ctx context.Context, definitions []addon.Object) error {
	r.definitions = definitions
	if err := r.apply(ctx, definitions); err != nil {
		return err
	}
	ids, all := idsOf(definitions), map[state.ObjectID]bool{}
	for _, id := range ids {
		all[id] = true
	}
	return wait.Until(ctx, wait.APILimit, retryInterval, func(ctx context.Context) error {
		for id, observed := range r.Kube.Read(ctx, ids, all) {
			if live, known := observed.Get(); !known || live.Unready != "" {
				return fmt.Errorf("%s is not established: %s%s", id, live.Unready, observed.Why())
			}
		}
		return nil
	})
}

func (r *releaseObjects) own(objects []addon.Object) []addon.Object {
	objects = addon.AsInstalled(objects)
	for i, object := range objects {
		objects[i].Addon, objects[i].Digest = r.release.Name(), r.digests[object.ObjectID]
		objects[i].Keep = object.Keep || r.keepAll
	}
	return objects
}

func (r *releaseObjects) Converge(ctx context.Context, objects, former []addon.Object) error {
	objects = r.own(objects)
	stays, inventory := map[state.ObjectID]bool{}, r.inventory()
	for _, id := range slices.Concat(idsOf(objects), idsOf(r.definitions)) {
		stays[id] = true
	}
	// A release that is being taken over has objects that the inventory lacks.
	unlisted := slices.DeleteFunc(r.own(former), func(object addon.Object) bool {
		return stays[object.ObjectID] || inventory[object.ObjectID].Name != ""
	})
	if _, _, err := r.recordOrigins(ctx, unlisted); err != nil {
		return err
	}
	if err := r.apply(ctx, objects); err != nil {
		return err
	}
	var leaving []state.Object
	for _, entry := range r.StateNow().Objects {
		if entry.Release == r.release && !stays[entry.ObjectID] {
			leaving = append(leaving, entry)
		}
	}
	return r.detach(ctx, leaving)
}

// detach takes objects out of the release. What holds data is left for a later step, which the guards judge: so an
// upgrade that fails, and its rollback, lose nothing.
func (r *releaseObjects) detach(ctx context.Context, leaving []state.Object) error {
	var edit state.InventoryEdit
	var ids []state.ObjectID
	for _, entry := range leaving {
		entry.Release = ""
		edit.Put, ids = append(edit.Put, entry), append(ids, entry.ObjectID)
	}
	if err := r.record("out of the release", edit); err != nil {
		return err
	}
	dependents := r.Dependents(ctx, ids)
	return r.prune(ctx, slices.DeleteFunc(edit.Put, func(entry state.Object) bool {
		others, known := dependents[entry.ObjectID].Get()
		holdsData := addon.Precious(entry.ObjectID) || entry.OwnsClaims || !known || len(others) > 0
		return holdsData || entry.Keep || r.keepAll || r.elsewhere[entry.ObjectID] || entry.Origin == ""
	}))
}

// recordFields takes them as the hooks have left them, or what a hook has patched would look like drift.
func (r *releaseObjects) recordFields(ctx context.Context) error {
	var edit state.InventoryEdit
	entries := slices.DeleteFunc(slices.Clone(r.StateNow().Objects), func(entry state.Object) bool {
		return entry.Release != r.release
	})
	var ids []state.ObjectID
	for _, entry := range entries {
		ids = append(ids, entry.ObjectID)
	}
	objects := r.read(ctx, ids)
	for _, entry := range entries {
		if live, known := objects[entry.ObjectID].Get(); known && live.AppliedByHelm && live.Fields != entry.Fields {
			entry.Fields = live.Fields
			edit.Put = append(edit.Put, entry)
		}
	}
	return r.record("after the hooks", edit)
}

func (r *releaseObjects) AwaitReady(ctx context.Context, objects []addon.Object) error {
	return awaitReady(ctx, r.Task, entriesOf(objects), r.timeout)
}

func entriesOf(objects []addon.Object) (entries []state.Object) {
	for _, object := range objects {
		entries = append(entries, object.Entry(state.Object{}))
	}
	return entries
}

func (r *releaseObjects) Remove(ctx context.Context) error {
	err := r.prune(ctx, r.planned)
	if err == nil {
		r.planned = nil
	}
	return err
}

// CreateHook keeps no entry: Helm leaves a hook's objects to their own policy.
func (r *releaseObjects) CreateHook(ctx context.Context, objects []addon.Object) error {
	var jobs []job
	existing := r.read(ctx, idsOf(objects))
	for _, object := range objects {
		if live, known := existing[object.ObjectID].Get(); known && !live.Hook && live.Release != r.release {
			if addon.IsNamespace(object.ObjectID) {
				continue
			}
			return fmt.Errorf("the hook would replace %s, which others have created; "+
				"delete that, or turn the hook off", object)
		}
		jobs = append(jobs, job{object.ObjectID, func(ctx context.Context) error {
			_, err := r.applier.Apply(ctx, object, state.Adopted)
			return err
		}})
	}
	return summary(r.inStages(ctx, inApplyOrder(jobs)))
}

// AwaitHook is not ended by a newer commit, since a hook may be half way through a migration.
func (r *releaseObjects) AwaitHook(ctx context.Context, objects []addon.Object) error {
	running := slices.DeleteFunc(entriesOf(objects), func(entry state.Object) bool {
		return !entry.Is("batch", "Job") && !entry.Is("", "Pod")
	})
	return wait.Until(ctx, r.timeout, retryInterval/2, newWatch(r.Task, running, func(live facts.Object) string {
		if live.Unready == "" && live.Unfinished {
			return "it has not completed"
		}
		return live.Unready
	}).check)
}

// DeleteHook spares data, and an object of the same name that is no hook.
func (r *releaseObjects) DeleteHook(ctx context.Context, objects []addon.Object) error {
	return wait.Within(ctx, r.timeout, func(ctx context.Context) error {
		for id, observed := range r.read(ctx, idsOf(objects)) {
			live, known := observed.Get()
			if !known {
				return fmt.Errorf("read %s: %s", id, observed.Why())
			}
			if !live.Hook || addon.Precious(id) {
				continue
			}
			if err := r.applier.Delete(ctx, id, live.UID); err != nil {
				return err
			}
			if err := r.applier.AwaitGone(ctx, id, live.UID); err != nil {
				return err
			}
		}
		return nil
	})
}
