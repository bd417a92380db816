package addonwork

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"keelson.dev/keelson/executor/internal/helm"
	"keelson.dev/keelson/executor/internal/kube"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/chart"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/state"
)

func openRelease(ctx context.Context, t *run.Task, work op.ReleaseWork) (*helm.Release, *releaseObjects, error) {
	objects := &releaseObjects{
		ledger:    ledger{Task: t, applier: t.Kube.Applier(kube.AsHelm), release: work.ID, timeout: work.Timeout},
		elsewhere: work.Elsewhere,
	}
	release, err := helm.Open(ctx, t.Kube, work.ID, objects)
	return release, objects, err
}

// Deploy leaves a first install that fails as it is, to be looked at and tried again.
func Deploy(ctx context.Context, t *run.Task, o *op.Deploy) error {
	release, objects, err := openRelease(ctx, t, o.ReleaseWork)
	if err != nil {
		return err
	}
	before, err := prepareRelease(ctx, t, release, o)
	if err != nil {
		return err
	}
	earlier := objects.inventory()
	if err = deploy(ctx, release, objects, o, before); err == nil {
		err = objects.recordFields(ctx)
	}
	after, unread := release.History()
	switch {
	case unread != nil:
		err = cmp.Or(err, unread)
	case err == nil:
		o.Revision = after.Last
		inventory := objects.inventory()
		o.Objects = slices.DeleteFunc(slices.Clone(o.Objects), func(object addon.Object) bool {
			return inventory[object.ObjectID].Release != o.ID
		})
	case before.Deployed > 0 && after.Deployed == before.Deployed && !t.Stopping(ctx) && !t.Yielding():
		err = rollBack(ctx, release, objects, o, earlier, err)
	}
	return conclude(ctx, t, err)
}

// prepareRelease records who installed the release, and ends an operation on it that was cut short.
func prepareRelease(
	ctx context.Context, t *run.Task, release *helm.Release, o *op.Deploy,
) (history helm.History, err error) {
	ctx, cancel := t.UntilStopped(ctx)
	defer cancel()
	report := t.ReportChanges()
	err = wait.Until(ctx, o.Timeout+wait.APILimit, time.Second, func(context.Context) (err error) {
		history, err = release.History()
		if since := history.PendingSince; err == nil && !o.Interrupted && time.Since(since).Abs() < o.Timeout {
			err = fmt.Errorf("someone is using Helm on %s: its revision %d is pending", o.ID, history.Last)
			report(err.Error())
		}
		return err
	})
	if err == nil && !history.PendingSince.IsZero() {
		t.Report(fmt.Sprintf("marking revision %d as failed, since it was left pending", history.Last))
		err = release.Abandon(history.Last)
	}
	if err != nil {
		return history, err
	}
	return history, editRelease(t, o.ID, func(record *state.Release) {
		if record.Origin == "" && history.Installed {
			record.Origin = state.Adopted
		}
		record.Origin = cmp.Or(record.Origin, state.Created)
	})
}

func editRelease(t *run.Task, id state.ReleaseID, edit func(*state.Release)) error {
	return t.Journal.Update("release "+string(id), func(current *state.State) state.Change {
		record := current.Cluster.Releases[id]
		edit(&record)
		return state.Change{Cluster: current.Cluster.WithRelease(id, &record)}
	})
}

func deploy(
	ctx context.Context, release *helm.Release, objects *releaseObjects, o *op.Deploy, history helm.History,
) error {
	loaded, err := chart.Load(o.Chart.Archive)
	if err != nil {
		return err
	}
	values := chart.Values{}
	if len(o.Chart.Values) > 0 && json.Unmarshal(o.Chart.Values, &values) != nil {
		return errors.New("the stored values are damaged")
	}
	objects.keepAll, objects.digests = o.Keep, map[state.ObjectID]string{}
	var definitions []addon.Object
	for _, object := range o.Objects {
		objects.digests[object.ObjectID] = object.Digest
		if object.Untemplated {
			definitions = append(definitions, object)
		}
	}
	if err := createNamespace(ctx, objects.Task, o.ID.Namespace()); err != nil {
		return err
	}
	if err := objects.define(ctx, definitions); err != nil {
		return err
	}
	err = release.Deploy(history, loaded, values, o.Wait)
	if err != nil && o.Chart.Confidential {
		return chart.Withhold(err, loaded)
	}
	return err
}

// rollBack goes to the revision that is deployed. A revert of the commit then finds nothing to do.
func rollBack(
	ctx context.Context, release *helm.Release, objects *releaseObjects, o *op.Deploy,
	earlier map[state.ObjectID]state.Object, cause error,
) error {
	history, err := release.History()
	target := history.Deployed
	if err == nil && history.Last != target {
		objects.Report(fmt.Sprintf("rolling back to revision %d", target))
		objects.digests = map[state.ObjectID]string{}
		for id, entry := range earlier {
			objects.digests[id] = entry.Digest
		}
		if err = release.RollBack(target); err == nil {
			cause = fmt.Errorf("%w\nKeelson has rolled the release back to revision %d; "+
				"correct the commit, or revert it", cause, target)
			history, err = release.History()
		}
	}
	if err == nil && o.Before.Revision == target {
		err = editRelease(objects.Task, o.ID, func(record *state.Release) {
			record.Digest, record.Revision = o.Before.Digest, history.Last
		})
	}
	if err == nil {
		err = objects.recordFields(ctx)
	}
	if err != nil {
		return fmt.Errorf("%w\nRolling back failed too: %w", cause, err)
	}
	return cause
}

// Repair applies the drifted objects from the revision that is deployed.
func Repair(ctx context.Context, t *run.Task, o *op.RepairRelease) error {
	release, objects, err := openRelease(ctx, t, o.ReleaseWork)
	if err != nil {
		return err
	}
	manifest, err := release.Manifest(t.StateNow().Cluster.Releases[o.ID].Revision)
	if err != nil {
		return err
	}
	sources := map[state.ObjectID]addon.Object{}
	for _, object := range slices.Concat(o.Definitions, manifest) {
		sources[object.ObjectID] = object
	}
	inventory := objects.inventory()
	var drifted []addon.Object
	var failures []error
	for _, id := range o.Drifted {
		object, found := sources[id]
		if entry := inventory[id]; found {
			object.Addon, object.Digest, object.Keep = entry.Addon, entry.Digest, entry.Keep
			drifted = append(drifted, object)
		} else {
			failures = append(failures, fmt.Errorf("%s can be repaired only from the chart, which cannot be had", id))
		}
	}
	return conclude(ctx, t, errors.Join(objects.apply(ctx, drifted), summary(failures)))
}

// Uninstall runs the chart's hooks for that, and prunes the objects that the plan has listed.
func Uninstall(ctx context.Context, t *run.Task, o *op.Uninstall) error {
	release, objects, err := openRelease(ctx, t, o.ReleaseWork)
	if err != nil {
		return err
	}
	objects.planned = o.Prune
	if err = release.Uninstall(); err == nil {
		// Helm does not ask for that where it finds no object of its own, or no release.
		err = objects.Remove(ctx)
	}
	if err != nil {
		err = fmt.Errorf("%w\nTo leave the release to Helm instead, commit its add-on again with prune: false, "+
			"and remove it after a pass", err)
	}
	return conclude(ctx, t, err)
}
