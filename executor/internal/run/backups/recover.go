package backups

import (
	"context"
	"errors"
	"slices"

	"keelson.dev/keelson/executor/internal/observe"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/run/install"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// RecoverEtcd compares the logs once more, now that no member that answers can add to its own.
func RecoverEtcd(ctx context.Context, t *run.Task) error {
	current := t.StateNow()
	restore := *current.Cluster.Restore
	survivors, err := t.Survivors(ctx, current)
	if err != nil {
		return err
	}
	source := survivors[slices.IndexFunc(survivors, func(s observe.Survivor) bool { return s.Host == t.Host })]
	if source.Problem != "" {
		return errors.New(source.Problem)
	}
	for _, other := range survivors {
		if other.Ahead(source) && !slices.Contains(restore.Discard, other.Host) {
			return recoverFrom(t, other.Host)
		}
	}
	if _, done, err := t.Remote.RecoveredEtcd(ctx, restore.Token); done || err != nil {
		return err
	}
	etcd, err := t.Render(component.Etcd)
	if err != nil {
		return err
	}
	if err := install.PutBinaries(ctx, t, etcd.Binaries); err != nil {
		return err
	}
	log, err := t.Remote.EtcdLog(ctx)
	if err != nil {
		return err
	}
	mayBeLearner := current.Hosts[t.Host].Roles[spec.RoleEtcd] != state.Active
	return t.Remote.RecoverEtcd(ctx, restore.Token, t.Machine.EtcdVersion, log, mayBeLearner)
}

// recoverFrom has the next plan start from another host.
func recoverFrom(t *run.Task, name string) error {
	err := t.Journal.Update("recover etcd from "+name, func(current *state.State) state.Change {
		cluster, restore := current.Cluster, *current.Cluster.Restore
		restore.From = name
		cluster.Restore = &restore
		return state.Change{Cluster: &cluster}
	})
	if err != nil {
		return err
	}
	return run.Outdated(name + " has newer data, so etcd is recovered from there")
}
