package executor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"keelson.dev/keelson/executor/internal/ceph"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

// This file holds what the steps on Ceph share.

func (t *task) cephIn(namespace string) ceph.Client {
	return func(ctx context.Context, args ...string) ([]byte, error) {
		return t.kube.RunCeph(ctx, namespace, args...)
	}
}

// storageWork is the record of the host's unfinished work on Ceph.
func (t *task) storageWork() (work state.Storage) {
	t.Journal.View(func(current *state.State) { work = current.Cluster.Storage[t.Host] })
	return work
}

func (t *task) recordStorage(note string, edit step.StorageEdit) error {
	return t.Journal.Update(note+": "+t.String(), func(current *state.State) state.Change { return edit.On(current, t.Host) })
}

// daemonsNow lists the host's daemons afresh: Rook moves monitors, and adds OSDs.
func (t *task) daemonsNow(ctx context.Context) (daemons []facts.Daemon, err error) {
	err = waitFor(ctx, apiLimit, time.Second, func(ctx context.Context) error {
		all, err := t.kube.CephDaemons(ctx)
		daemons = all[t.Host]
		return err
	})
	return daemons, err
}

// waitForCeph asks until the condition holds or the step's time for Ceph is up, and tells what it waits for.
func (t *task) waitForCeph(ctx context.Context, condition func(context.Context) error) error {
	timeout := t.Layout.Spec.Storage.Ceph.Deadline()
	// Each question starts a Python program in one of Rook's pods.
	interval := min(max(timeout/360, 500*time.Millisecond), 5*time.Second)
	ctx, cancel := t.untilStopped(ctx)
	defer cancel()
	ctx, expire := context.WithDeadline(ctx, t.cephBegan.Add(timeout))
	defer expire()
	told := ""
	return waitFor(ctx, timeout, interval, func(ctx context.Context) error {
		err := condition(ctx)
		if err != nil && ctx.Err() == nil && err.Error() != told {
			told = err.Error()
			t.report(told)
		}
		return err
	})
}

// healthGate takes no report of Rook's for fresh until it has seen one replace another, so no two clocks need agree.
type healthGate struct {
	*task
	// first holds the time of the first report that was seen, by namespace.
	first map[string]time.Time
}

func (t *task) newHealthGate() healthGate { return healthGate{t, map[string]time.Time{}} }

// look says why work must wait, unless both a fresh report and Ceph itself show no warning but those allowed.
func (g healthGate) look(ctx context.Context, namespace string, absent []facts.Daemon) (ceph.View, error) {
	report, err := g.kube.CephReport(ctx, namespace)
	if err != nil {
		return ceph.View{}, err
	}
	reported := ceph.Health{Status: report.Health, Checks: map[string]ceph.Check{}}
	for name, detail := range report.Details {
		reported.Checks[name] = ceph.Check{Message: detail.Message}
	}
	if _, seen := g.first[namespace]; !seen {
		g.first[namespace] = report.LastChecked.Time
	}
	if first := g.first[namespace]; report.LastChecked.Time.Equal(first) {
		return ceph.View{}, fmt.Errorf("the storage in %s was %s at %s, and Rook's operator has not checked it since",
			namespace, reported, first.UTC().Format(time.RFC3339))
	}
	if err := reported.Fit(func(string) bool { return true }); err != nil {
		return ceph.View{}, err
	}
	view, err := g.healthNow(ctx, namespace, absent)
	if err != nil {
		return view, err
	}
	return view, reported.Fit(g.allowed(view, namespace, absent))
}

// healthNow asks Ceph alone.
func (t *task) healthNow(ctx context.Context, namespace string, absent []facts.Daemon) (ceph.View, error) {
	view, err := t.cephIn(namespace).Look(ctx)
	if err != nil {
		return view, err
	}
	return view, view.Fit(t.allowed(view, namespace, absent))
}

func (t *task) allowed(view ceph.View, namespace string, absent []facts.Daemon) func(string) bool {
	return view.Allows(t.Layout.Spec.Storage.Ceph.Tolerate, cephNames(namespace, absent))
}

// ifAllDown returns a host's daemons when none that matters runs. The work that would bring them back must not wait for them.
func ifAllDown(daemons []facts.Daemon) []facts.Daemon {
	if slices.ContainsFunc(daemons, func(d facts.Daemon) bool { return d.Vital() && d.Ready }) {
		return nil
	}
	return daemons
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
func osdNamespace(osd state.OSD) string     { return osd.Namespace }

// withHealth adds to a wait that has run out how Ceph stands.
func withHealth(err error, view ceph.View) error {
	if err == nil || view.Health.Status == "" {
		return err
	}
	return fmt.Errorf("%w; the storage is %s", err, view.Health)
}
