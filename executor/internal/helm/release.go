// Package helm installs, upgrades, rolls back and uninstalls releases with Helm's own library. Helm renders, orders the
// hooks and keeps the history. It writes no other object itself: that is left to the caller's Objects, so that a chart
// obeys the same rules as every add-on.
package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/action"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	helmkube "helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"

	"keelson.dev/keelson/executor/internal/kube"
	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/state"
)

// maxHistory is the default of Helm's client.
const maxHistory = 10

// Release works on one release, until the context that opened it ends.
type Release struct {
	id      state.ReleaseID
	config  *action.Configuration
	cluster *cluster
}

// Open contacts nothing.
func Open(ctx context.Context, client *kube.Client, id state.ReleaseID, objects Objects) (*Release, error) {
	access, err := newAccess(client.RESTConfig(ctx))
	if err != nil {
		return nil, err
	}
	config := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	if err := config.Init(access, id.Namespace(), "secret"); err != nil {
		return nil, err
	}
	own := config.KubeClient.(*helmkube.Client)
	own.Namespace = id.Namespace()
	r := &Release{id, config, &cluster{Interface: own, ctx: ctx, access: access, objects: objects}}
	config.KubeClient = r.cluster
	return r, nil
}

// History is where a release stands. Its zero value is for one that does not exist.
type History struct {
	// Last is the newest revision, and Deployed the newest that succeeded and has not been uninstalled.
	Last, Deployed int
	// Installed is false if Last is only the record of an uninstall.
	Installed bool
	// PendingSince is set while an operation runs, or has been cut short.
	PendingSince time.Time
}

// History reads the release's records.
func (r *Release) History() (history History, err error) {
	records, err := r.config.Releases.History(r.id.Name())
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return history, fmt.Errorf("read the history of %s: %w", r.id, err)
	}
	succeeded := map[common.Status]int{}
	for _, stored := range records {
		record := stored.(*releasev1.Release)
		status := record.Info.Status
		// Helm supersedes the old revision before it records the new one as deployed, and a kill can come between.
		if status == common.StatusDeployed || status == common.StatusSuperseded {
			succeeded[status] = max(succeeded[status], record.Version)
		}
		if record.Version > history.Last {
			history.Last, history.Installed = record.Version, status != common.StatusUninstalled
			history.PendingSince = time.Time{}
			if status.IsPending() || status == common.StatusUninstalling {
				history.PendingSince = record.Info.LastDeployed
			}
		}
	}
	if history.Installed {
		history.Deployed = cmp.Or(succeeded[common.StatusDeployed], succeeded[common.StatusSuperseded])
	}
	return history, nil
}

func (r *Release) record(revision int) (*releasev1.Release, error) {
	stored, err := r.config.Releases.Get(r.id.Name(), revision)
	if err != nil {
		return nil, fmt.Errorf("read revision %d of %s: %w", revision, r.id, err)
	}
	return stored.(*releasev1.Release), nil
}

// Abandon marks a pending revision as failed, since Helm does nothing with a release that has one.
func (r *Release) Abandon(revision int) error {
	record, err := r.record(revision)
	if err != nil {
		return err
	}
	record.SetStatus(common.StatusFailed, "Interrupted while "+record.Info.Status.String())
	return r.config.Releases.Update(record)
}

// Deploy upgrades the release or, while no revision is deployed, installs it, so that its install hooks are not missed.
func (r *Release) Deploy(history History, chart *chartv2.Chart, values map[string]any, wait bool) error {
	r.cluster.wait = wait
	// With a context that ends, Helm would return while its work runs on.
	if history.Deployed == 0 {
		install := action.NewInstall(r.config)
		install.ReleaseName, install.Namespace = r.id.Name(), r.id.Namespace()
		install.Replace, install.SkipCRDs, install.TakeOwnership, install.ServerSideApply = true, true, true, true
		r.config.Releases.MaxHistory = maxHistory
		_, err := install.Run(chart, values)
		return err
	}
	upgrade := action.NewUpgrade(r.config)
	upgrade.Namespace, upgrade.MaxHistory, upgrade.ServerSideApply = r.id.Namespace(), maxHistory, "true"
	upgrade.ResetValues, upgrade.TakeOwnership = true, true
	_, err := upgrade.Run(r.id.Name(), chart, values)
	return err
}

// RollBack makes a new revision of an earlier one. It does not wait for readiness.
func (r *Release) RollBack(revision int) error {
	r.cluster.wait = false
	rollback := action.NewRollback(r.config)
	rollback.Version, rollback.MaxHistory, rollback.ServerSideApply = revision, maxHistory, "true"
	return rollback.Run(r.id.Name())
}

// Uninstall also deletes the history. A release that is gone is no error.
func (r *Release) Uninstall() error {
	if history, err := r.History(); err != nil || history.Last == 0 {
		return err
	}
	_, err := action.NewUninstall(r.config).Run(r.id.Name())
	// Helm leaves out why a deletion has failed.
	if err != nil && r.cluster.removalErr != nil {
		return r.cluster.removalErr
	}
	return err
}

// Manifest gives a revision's objects as Helm applies them.
func (r *Release) Manifest(revision int) ([]addon.Object, error) {
	record, err := r.record(revision)
	if err != nil {
		return nil, err
	}
	resources, err := r.cluster.Build(strings.NewReader(record.Manifest), false)
	if err != nil {
		return nil, err
	}
	return objectsOf(resources, r.id)
}
