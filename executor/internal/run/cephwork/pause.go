package cephwork

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"keelson.dev/keelson/executor/internal/ceph"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/state"
)

// StopCeph scales the host's daemons to zero. When it fails, the next plan puts back what it has recorded.
func StopCeph(ctx context.Context, t *run.Task, o *op.CephStop) error {
	resumed := len(storageWork(t).Parked) > 0
	if resumed {
		// Its daemons may be down, so if Ceph has got worse since, they must not stay down for long.
		t.CephBegan = t.CephBegan.Add(min(0, time.Minute-t.Layout.Spec.Storage.Ceph.Deadline()))
	}
	daemons, err := awaitSpare(ctx, t, o, resumed)
	if err != nil {
		return fmt.Errorf("%w. %s", err, cephRemedy)
	}
	if !resumed && t.PastWindow() {
		return run.Outdated("the maintenance window has closed")
	}
	if err := recordStorage(t, "record", op.Parking(daemons)); err != nil {
		return err
	}
	parked := storageWork(t).Parked
	for _, deployment := range parked {
		err := wait.Within(ctx, wait.APILimit, func(ctx context.Context) error {
			return t.Kube.Rook().Park(ctx, t.Host, deployment)
		})
		if err != nil {
			return err
		}
	}
	t.CephBegan = time.Now()
	return waitForCeph(ctx, t, func(ctx context.Context) error { return podsGone(ctx, t) })
}

// awaitSpare waits until every Ceph with daemons on the host is healthy and can spare them, and returns those daemons.
func awaitSpare(ctx context.Context, t *run.Task, o *op.CephStop, resumed bool) (daemons []facts.Daemon, err error) {
	health := newHealthCheck(t)
	err = waitForCeph(ctx, t, func(ctx context.Context) error {
		all, err := t.Kube.Rook().Daemons(ctx)
		if err != nil {
			return err
		}
		daemons = all[t.Host]
		look, absent := health.look, ifAllDown(daemons)
		if resumed {
			look, absent = func(ctx context.Context, namespace string, absent []facts.Daemon) (ceph.View, error) {
				return healthNow(ctx, t, namespace, absent)
			}, daemons
		}
		return inEach(namespacesOf(daemons, daemonNamespace), func(namespace string) error {
			view, err := look(ctx, namespace, slices.Concat(absent, o.Down))
			if err != nil {
				return err
			}
			return cephIn(t, namespace).CanSpare(ctx, view.Running(cephNames(namespace, daemons)))
		})
	})
	return daemons, err
}

// inEach asks of every namespace, so that Rook's next reports are waited for together.
func inEach(namespaces []string, ask func(string) error) (err error) {
	for _, namespace := range namespaces {
		err = errors.Join(err, ask(namespace))
	}
	return err
}

// podsGone does not wait for a kubelet that is gone. Nor does it wait for
// a crash collector or an exporter that Rook has made anew: it heeds no fence on those.
func podsGone(ctx context.Context, t *run.Task) error {
	all, err := t.Kube.Rook().Daemons(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(all[t.Host], func(d facts.Daemon) bool {
		return d.Pods > 0 && d.Parked && (d.Vital() || !d.Ready)
	})
	if i < 0 {
		return nil
	}
	if node, exists, err := t.Kube.Node(ctx, t.Host); err != nil || !exists || t.KubeletGone(node) {
		return err
	}
	return fmt.Errorf("the pod of %s has not ended", all[t.Host][i].Name)
}

// CephStopped keeps a drain from evicting an OSD or a monitor that has come since the plan was made.
func CephStopped(ctx context.Context, t *run.Task, o *op.Drain) error {
	if o.Rollback || !t.Layout.Spec.Storage.Ceph.On() {
		return nil
	}
	daemons, err := daemonsNow(ctx, t)
	if i := slices.IndexFunc(daemons, func(d facts.Daemon) bool { return d.Vital() && !d.Parked }); i >= 0 {
		return run.Outdated(daemons[i].String() + " has come to this host")
	}
	return err
}

// StartCeph brings back the daemons that were stopped for work on the host.
func StartCeph(ctx context.Context, t *run.Task, o *op.CephStart) error {
	work := storageWork(t)
	if o.MarkIn {
		// A Job that a killed pass started would go on to purge them.
		err := inEach(namespacesOf(work.Out, osdNamespace), func(namespace string) error {
			return cancelRemoval(ctx, t, namespace)
		})
		if err != nil {
			return err
		}
	}
	for _, deployment := range work.Parked {
		err := wait.Within(ctx, wait.APILimit, func(ctx context.Context) error {
			return t.Kube.Rook().Unpark(ctx, deployment)
		})
		if err != nil {
			return err
		}
	}
	if !o.MarkIn || len(work.Out) == 0 {
		return nil
	}
	return waitForCeph(ctx, t, func(ctx context.Context) error { return markIn(ctx, t, work.Out) })
}

// AwaitCeph waits for the daemons that ran before, and then for health that was checked after they came back.
func AwaitCeph(ctx context.Context, t *run.Task) error {
	work, health := storageWork(t), newHealthCheck(t)
	var missing []facts.Daemon
	err := waitForCeph(ctx, t, func(ctx context.Context) error {
		all, err := t.Kube.Rook().Daemons(ctx)
		if err != nil {
			return err
		}
		awaited := awaitedOf(all, t.Host, work)
		missing = slices.DeleteFunc(slices.Clone(awaited), func(d facts.Daemon) bool { return d.Ready })
		if work.Wiped {
			if missing, err = knownToCeph(ctx, t, missing); err != nil {
				return err
			}
			if osds := facts.BoundOSDs(missing); len(osds) > 0 && !slices.ContainsFunc(missing, starting) {
				return wait.Final{Err: errors.New("its OSDs cannot start")}
			}
		}
		if len(missing) > 0 {
			health = newHealthCheck(t)
			return fmt.Errorf("the pod of %s is not ready", missing[0].Name)
		}
		return inEach(namespacesOf(slices.Concat(awaited, all[t.Host]), daemonNamespace), func(namespace string) error {
			view, err := health.look(ctx, namespace, nil)
			if err != nil {
				return err
			}
			// A tolerated warning must not hide that these are down.
			return view.AllUp(cephNames(namespace, awaited))
		})
	})
	if lost := facts.BoundOSDs(missing); err != nil && work.Wiped && len(lost) > 0 && !t.Stopping(ctx) {
		if err := recordStorage(t, "lost", op.Losing(lost)); err != nil {
			return err
		}
		return run.Outdated("not all of its OSDs have come back")
	}
	if err != nil && len(missing) > 0 {
		err = withHealth(err, lastLook(ctx, t, missing[0].Namespace))
	}
	if err != nil {
		return fmt.Errorf("%w. %s", err, cephRemedy)
	}
	return nil
}

// starting reports whether an OSD that is not ready may yet be.
func starting(d facts.Daemon) bool { return d.Kind == facts.OSD && !d.Portable && !d.Crashing }

// awaitedOf lists the daemons that must run again, wherever they are now, and on a wiped host all OSDs.
func awaitedOf(all map[string][]facts.Daemon, host string, work state.Storage) (awaited []facts.Daemon) {
	for node, daemons := range all {
		for _, d := range daemons {
			ran := slices.ContainsFunc(work.Awaited, func(recorded state.Deployment) bool {
				return recorded.UID == d.UID
			})
			if d.Replicas > 0 && (ran || work.Wiped && node == host && d.Kind == facts.OSD) {
				awaited = append(awaited, d)
			}
		}
	}
	return awaited
}

// knownToCeph drops the Deployments of OSDs that have been purged.
func knownToCeph(ctx context.Context, t *run.Task, daemons []facts.Daemon) ([]facts.Daemon, error) {
	for _, namespace := range namespacesOf(facts.BoundOSDs(daemons), osdNamespace) {
		known, err := cephIn(t, namespace).OSDs(ctx)
		if err != nil {
			return nil, err
		}
		daemons = slices.DeleteFunc(daemons, func(d facts.Daemon) bool {
			osd, isOSD := d.OSD()
			return isOSD && d.Namespace == namespace && !slices.ContainsFunc(known, func(other ceph.OSD) bool {
				return other.ID == osd.ID
			})
		})
	}
	return daemons, nil
}
