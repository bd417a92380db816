// Package cephwork stops, starts, empties and purges Rook's daemons, when Ceph can spare them.
package cephwork

import (
	"context"
	"slices"
	"time"

	"keelson.dev/keelson/executor/internal/ceph"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/state"
)

func cephIn(t *run.Task, namespace string) ceph.Client {
	return func(ctx context.Context, args ...string) ([]byte, error) {
		return t.Kube.Rook().RunCeph(ctx, namespace, args...)
	}
}

// storageWork is the record of the host's unfinished work on Ceph.
func storageWork(t *run.Task) (work state.Storage) {
	t.Journal.View(func(current *state.State) { work = current.Cluster.Storage[t.Host] })
	return work
}

func recordStorage(t *run.Task, note string, edit op.StorageEdit) error {
	return t.Journal.Update(note+": "+t.String(), func(current *state.State) state.Change {
		return edit.On(current, t.Host)
	})
}

// daemonsNow lists the host's daemons afresh: Rook moves monitors, and adds OSDs.
func daemonsNow(ctx context.Context, t *run.Task) (daemons []facts.Daemon, err error) {
	err = wait.Until(ctx, wait.APILimit, time.Second, func(ctx context.Context) error {
		all, err := t.Kube.Rook().Daemons(ctx)
		daemons = all[t.Host]
		return err
	})
	return daemons, err
}

// waitForCeph asks until the condition holds or the step's time for Ceph is up, and tells what it waits for.
func waitForCeph(ctx context.Context, t *run.Task, condition func(context.Context) error) error {
	timeout := t.Layout.Spec.Storage.Ceph.Deadline()
	// Each question starts a Python program in one of Rook's pods.
	interval := min(max(timeout/360, 500*time.Millisecond), 5*time.Second)
	ctx, cancel := t.UntilStopped(ctx)
	defer cancel()
	ctx, expire := context.WithDeadline(ctx, t.CephBegan.Add(timeout))
	defer expire()
	report := t.ReportWaits()
	defer t.ReportWait(state.WaitOver, "")
	return wait.Until(ctx, timeout, interval, func(ctx context.Context) error {
		err := condition(ctx)
		if err != nil && ctx.Err() == nil {
			report(state.WaitCeph, err.Error())
		}
		return err
	})
}

func cephNames(namespace string, daemons []facts.Daemon) (names ceph.Daemons) {
	for _, d := range daemons {
		switch osd, isOSD := d.OSD(); {
		case d.Namespace != namespace:
		case isOSD:
			names.OSDs = append(names.OSDs, osd.ID)
		case d.Kind == facts.Monitor:
			names.Monitors = append(names.Monitors, d.ID)
		}
	}
	return names
}

// namespacesOf lists each once, since each has a Ceph of its own.
func namespacesOf[T any](items []T, namespace func(T) string) (names []string) {
	for _, item := range items {
		names = append(names, namespace(item))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func daemonNamespace(d facts.Daemon) string { return d.Namespace }

func osdNamespace(osd state.OSD) string { return osd.Namespace }
