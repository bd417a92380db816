package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"keelson.dev/keelson/executor/internal/ceph"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/state"
)

// stopCeph scales the host's daemons to zero. When it fails, the next plan puts back what it has recorded.
func (t *task) stopCeph(ctx context.Context, o *op.CephStop) error {
	resumed := len(t.storageWork().Parked) > 0
	if resumed {
		// Its daemons may be down, so if Ceph has got worse since, they must not stay down for long.
		t.cephBegan = t.cephBegan.Add(min(0, time.Minute-t.Layout.Spec.Storage.Ceph.Deadline()))
	}
	daemons, err := t.awaitSpare(ctx, o, resumed)
	if err != nil {
		return fmt.Errorf("%w. %s", err, cephRemedy)
	}
	if !resumed && t.pastWindow() {
		return outdated("the maintenance window has closed")
	}
	if err := t.recordStorage("record", op.Parking(daemons)); err != nil {
		return err
	}
	parked := t.storageWork().Parked
	for _, deployment := range parked {
		if err := within(ctx, apiLimit, func(ctx context.Context) error { return t.kube.Park(ctx, t.Host, deployment) }); err != nil {
			return err
		}
	}
	t.cephBegan = time.Now()
	return t.waitForCeph(ctx, t.podsGone)
}

// awaitSpare waits until every Ceph with daemons on the host is healthy and can spare them, and returns those daemons.
func (t *task) awaitSpare(ctx context.Context, o *op.CephStop, resumed bool) (daemons []facts.Daemon, err error) {
	gate := t.newHealthGate()
	err = t.waitForCeph(ctx, func(ctx context.Context) error {
		all, err := t.kube.CephDaemons(ctx)
		if err != nil {
			return err
		}
		daemons = all[t.Host]
		look, absent := gate.look, ifAllDown(daemons)
		if resumed {
			look, absent = t.healthNow, daemons
		}
		return inEach(namespacesOf(daemons, daemonNamespace), func(namespace string) error {
			view, err := look(ctx, namespace, slices.Concat(absent, o.Down))
			if err != nil {
				return err
			}
			return t.cephIn(namespace).CanSpare(ctx, view.Running(cephNames(namespace, daemons)))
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
func (t *task) podsGone(ctx context.Context) error {
	all, err := t.kube.CephDaemons(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(all[t.Host], func(d facts.Daemon) bool { return d.Pods > 0 && d.Parked && (d.Vital() || !d.Ready) })
	if i < 0 {
		return nil
	}
	if node, exists, err := t.kube.Node(ctx, t.Host); err != nil || !exists || t.kubeletGone(node) {
		return err
	}
	return fmt.Errorf("the pod of %s has not ended", all[t.Host][i].Name)
}

// cephStopped keeps a drain from evicting an OSD or a monitor that has come since the plan was made.
func (t *task) cephStopped(ctx context.Context, o *op.Drain) error {
	if o.IgnoresCeph || !t.Layout.Spec.Storage.Ceph.On() {
		return nil
	}
	daemons, err := t.daemonsNow(ctx)
	if i := slices.IndexFunc(daemons, func(d facts.Daemon) bool { return d.Vital() && !d.Parked }); i >= 0 {
		return outdated(daemons[i].String() + " has come to this host")
	}
	return err
}

func (t *task) startCeph(ctx context.Context, o *op.CephStart) error {
	work := t.storageWork()
	if o.MarkIn {
		// A Job that a killed pass started would go on to purge them.
		if err := inEach(namespacesOf(work.Out, osdNamespace), func(namespace string) error { return t.cancelRemoval(ctx, namespace) }); err != nil {
			return err
		}
	}
	for _, deployment := range work.Parked {
		if err := within(ctx, apiLimit, func(ctx context.Context) error { return t.kube.Unpark(ctx, deployment) }); err != nil {
			return err
		}
	}
	if !o.MarkIn || len(work.Out) == 0 {
		return nil
	}
	return t.waitForCeph(ctx, func(ctx context.Context) error { return t.markIn(ctx, work.Out) })
}

// awaitCeph waits for the daemons that ran before, and then for health that was checked after they came back.
func (t *task) awaitCeph(ctx context.Context) error {
	work, gate := t.storageWork(), t.newHealthGate()
	var missing []facts.Daemon
	err := t.waitForCeph(ctx, func(ctx context.Context) error {
		all, err := t.kube.CephDaemons(ctx)
		if err != nil {
			return err
		}
		awaited := awaitedOf(all, t.Host, work)
		if missing = slices.DeleteFunc(slices.Clone(awaited), func(d facts.Daemon) bool { return d.Ready }); work.Wiped {
			if missing, err = t.knownToCeph(ctx, missing); err != nil {
				return err
			}
			if osds := facts.BoundOSDs(missing); len(osds) > 0 && !slices.ContainsFunc(missing, starting) {
				return final{errors.New("its OSDs cannot start")}
			}
		}
		if len(missing) > 0 {
			gate = t.newHealthGate()
			return fmt.Errorf("the pod of %s is not ready", missing[0].Name)
		}
		return inEach(namespacesOf(slices.Concat(awaited, all[t.Host]), daemonNamespace), func(namespace string) error {
			view, err := gate.look(ctx, namespace, nil)
			if err != nil {
				return err
			}
			// A tolerated warning must not hide that these are down.
			return view.AllUp(cephNames(namespace, awaited))
		})
	})
	if lost := facts.BoundOSDs(missing); err != nil && work.Wiped && len(lost) > 0 && !t.stopping(ctx) {
		if err := t.recordStorage("lost", op.Losing(lost)); err != nil {
			return err
		}
		return outdated("not all of its OSDs have come back")
	}
	if err != nil && len(missing) > 0 {
		err = withHealth(err, t.lastLook(ctx, missing[0].Namespace))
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
			ran := slices.ContainsFunc(work.Awaited, func(recorded state.Deployment) bool { return recorded.UID == d.UID })
			if d.Replicas > 0 && (ran || work.Wiped && node == host && d.Kind == facts.OSD) {
				awaited = append(awaited, d)
			}
		}
	}
	return awaited
}

// knownToCeph drops the Deployments of OSDs that have been purged.
func (t *task) knownToCeph(ctx context.Context, daemons []facts.Daemon) ([]facts.Daemon, error) {
	for _, namespace := range namespacesOf(facts.BoundOSDs(daemons), osdNamespace) {
		known, err := t.cephIn(namespace).OSDs(ctx)
		if err != nil {
			return nil, err
		}
		daemons = slices.DeleteFunc(daemons, func(d facts.Daemon) bool {
			osd, isOSD := d.OSD()
			return isOSD && d.Namespace == namespace && !slices.ContainsFunc(known, func(other ceph.OSD) bool { return other.ID == osd.ID })
		})
	}
	return daemons, nil
}
