package cephwork

import (
	"context"
	"fmt"
	"slices"
	"time"

	"keelson.dev/keelson/executor/internal/ceph"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/facts"
)

const cephRemedy = "Fix it, name a harmless warning in storage.ceph.tolerate, or raise storage.ceph.timeout"

// healthCheck takes no report of Rook's for fresh until it has seen one replace another, so no two clocks need agree.
type healthCheck struct {
	*run.Task
	// first holds the time of the first report that was seen, by namespace.
	first map[string]time.Time
}

func newHealthCheck(t *run.Task) healthCheck { return healthCheck{t, map[string]time.Time{}} }

// look says why work must wait, unless both a fresh report and Ceph itself show no warning but those allowed.
func (c healthCheck) look(ctx context.Context, namespace string, absent []facts.Daemon) (ceph.View, error) {
	report, err := c.Kube.Rook().Report(ctx, namespace)
	if err != nil {
		return ceph.View{}, err
	}
	reported := ceph.Health{Status: report.Health, Checks: map[string]ceph.Check{}}
	for name, detail := range report.Details {
		reported.Checks[name] = ceph.Check{Message: detail.Message}
	}
	if _, seen := c.first[namespace]; !seen {
		c.first[namespace] = report.LastChecked.Time
	}
	if first := c.first[namespace]; report.LastChecked.Time.Equal(first) {
		return ceph.View{}, fmt.Errorf("the storage in %s was %s at %s, and Rook's operator has not checked it since",
			namespace, reported, first.UTC().Format(time.RFC3339))
	}
	if err := reported.Fit(func(string) bool { return true }); err != nil {
		return ceph.View{}, err
	}
	view, err := healthNow(ctx, c.Task, namespace, absent)
	if err != nil {
		return view, err
	}
	return view, reported.Fit(view.Allows(c.Layout.Spec.Storage.Ceph.Tolerate, cephNames(namespace, absent)))
}

// healthNow asks Ceph alone.
func healthNow(ctx context.Context, t *run.Task, namespace string, absent []facts.Daemon) (ceph.View, error) {
	return cephIn(t, namespace).LookFit(ctx, t.Layout.Spec.Storage.Ceph.Tolerate, cephNames(namespace, absent))
}

// ifAllDown returns a host's daemons when none that matters runs. The work that would bring them back must not wait for
// them.
func ifAllDown(daemons []facts.Daemon) []facts.Daemon {
	if slices.ContainsFunc(daemons, func(d facts.Daemon) bool { return d.Vital() && d.Ready }) {
		return nil
	}
	return daemons
}

// lastLook is for the report of a wait that has run out. It is empty when Ceph does not answer.
func lastLook(ctx context.Context, t *run.Task, namespace string) (view ceph.View) {
	if !t.Stopping(ctx) {
		_ = wait.Within(ctx, wait.APILimit, func(ctx context.Context) (err error) {
			view, err = cephIn(t, namespace).Status(ctx)
			return err
		})
	}
	return view
}

// withHealth adds to a wait that has run out how Ceph stands.
func withHealth(err error, view ceph.View) error {
	if err == nil || view.Health.Status == "" {
		return err
	}
	return fmt.Errorf("%w; the storage is %s", err, view.Health)
}
