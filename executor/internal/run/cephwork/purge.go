package cephwork

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"keelson.dev/keelson/executor/internal/ceph"
	"keelson.dev/keelson/executor/internal/kube"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/state"
)

// EmptyOSDs has Ceph move the data off a leaving host's OSDs while they run.
func EmptyOSDs(ctx context.Context, t *run.Task, o *op.CephOut) error {
	daemons, err := daemonsNow(ctx, t)
	if err != nil {
		return err
	}
	for _, osd := range facts.BoundOSDs(daemons) {
		if !slices.ContainsFunc(o.OSDs, osd.SameID) {
			return run.Outdated(osd.String() + " has come to this host")
		}
	}
	for _, namespace := range namespacesOf(o.OSDs, osdNamespace) {
		if _, err := empty(ctx, t, o.OSDs, namespace, slices.Concat(ifAllDown(daemons), o.Down)); err != nil {
			return err
		}
	}
	return nil
}

// empty marks the planned OSDs in one Ceph out, and waits until they are safe to destroy. It returns those that exist.
func empty(
	ctx context.Context, t *run.Task, planned []state.OSD, namespace string, absent []facts.Daemon,
) (osds []state.OSD, err error) {
	client := cephIn(t, namespace)
	health := newHealthCheck(t)
	recorded := storageWork(t).Out
	purge, purging := t.Op.(*op.CephPurge)
	// Data that is on its way already may raise warnings of its own, so only OSDs that are not yet recorded wait for
	// health.
	unrecorded := func(osd state.OSD) bool {
		return osd.Namespace == namespace && !slices.ContainsFunc(recorded, osd.SameID)
	}
	err = waitForCeph(ctx, t, func(ctx context.Context) (err error) {
		var view ceph.View
		var unfit error
		if slices.ContainsFunc(planned, unrecorded) {
			view, unfit = health.look(ctx, namespace, absent)
		}
		if view.OSDs == nil {
			if view.OSDs, err = client.OSDs(ctx); err != nil {
				return err
			}
		}
		osds = identify(planned, recorded, namespace, view.OSDs)
		if purging {
			if err := allDown(t, purge, osds, view.OSDs); err != nil {
				return err
			}
		}
		if slices.ContainsFunc(osds, unrecorded) {
			return unfit
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%w. %s", err, cephRemedy)
	}
	if len(osds) == 0 {
		return nil, nil
	}
	if err := recordStorage(t, "record", op.MarkingOut(osds)); err != nil {
		return nil, err
	}
	err = waitForCeph(ctx, t, func(ctx context.Context) error { return client.MarkOut(ctx, idsOf(osds)) })
	if err == nil && purging && !purge.ForGood {
		// The data may have no other place to go than new OSDs on this host's wiped disks.
		err = wait.Within(ctx, wait.APILimit, func(ctx context.Context) error {
			return t.Kube.Rook().RestartOperator(ctx, namespace)
		})
	}
	if err == nil {
		err = waitForCeph(ctx, t, func(ctx context.Context) error { return client.CanDestroy(ctx, idsOf(osds)) })
	}
	if err != nil {
		return nil, giveUpEmptying(ctx, t, namespace, osds, err)
	}
	return osds, nil
}

// allDown says which OSD still runs. Rook's Job would pass over it, and end as if all were well.
func allDown(t *run.Task, purge *op.CephPurge, osds []state.OSD, known []ceph.OSD) error {
	for _, osd := range known {
		switch {
		case !osd.Up || !slices.Contains(idsOf(osds), osd.ID):
		case purge.ForGood:
			return fmt.Errorf("osd.%d is still up", osd.ID)
		default:
			return wait.Final{
				Err: errors.Join(recordStorage(t, "found", op.Losing(nil)),
					run.Outdated(fmt.Sprintf("osd.%d has come back", osd.ID))),
			}
		}
	}
	return nil
}

// giveUpEmptying leaves OSDs out while their data is moving, so that the next attempt need not start again.
func giveUpEmptying(ctx context.Context, t *run.Task, namespace string, osds []state.OSD, cause error) error {
	view := lastLook(ctx, t, namespace)
	cause = withHealth(cause, view)
	if view.Moving || view.Health.Status == "" {
		return fmt.Errorf("%w. The OSDs stay out, and the next attempt goes on from here", cause)
	}
	err := wait.Within(ctx, wait.APILimit, func(ctx context.Context) error { return markIn(ctx, t, osds) })
	if err != nil {
		return errors.Join(cause, err)
	}
	return errors.Join(
		fmt.Errorf("%w. No data is moving, so the removal is refused and the OSDs are as they were; "+
			"give Ceph room on other hosts, or bring back the OSDs that hold the last copies", cause),
		recordStorage(t, "put back", op.MarkedIn(osds)))
}

// identify finds planned OSDs in one Ceph. One whose ID has passed to a new OSD since it was recorded is gone.
func identify(planned, recorded []state.OSD, namespace string, known []ceph.OSD) (found []state.OSD) {
	for _, now := range known {
		osd := state.OSD{Namespace: namespace, ID: now.ID, UUID: now.UUID, WasOut: !now.In}
		if i := slices.IndexFunc(recorded, osd.SameID); i >= 0 {
			osd = recorded[i]
		}
		if osd.UUID == now.UUID && slices.ContainsFunc(planned, osd.SameID) {
			found = append(found, osd)
		}
	}
	return found
}

func idsOf(osds []state.OSD) (ids []int) {
	for _, osd := range osds {
		ids = append(ids, osd.ID)
	}
	return ids
}

// markIn takes back the OSDs that Keelson has marked out.
func markIn(ctx context.Context, t *run.Task, recorded []state.OSD) error {
	return inEach(namespacesOf(recorded, osdNamespace), func(namespace string) error {
		known, err := cephIn(t, namespace).OSDs(ctx)
		if err != nil {
			return err
		}
		ours := slices.DeleteFunc(identify(recorded, recorded, namespace, known), func(osd state.OSD) bool {
			return osd.WasOut
		})
		return cephIn(t, namespace).MarkIn(ctx, idsOf(ours))
	})
}

// PurgeOSDs moves the data off a host's OSDs, and then has Rook remove them.
func PurgeOSDs(ctx context.Context, t *run.Task, o *op.CephPurge) error {
	for _, namespace := range namespacesOf(o.OSDs, osdNamespace) {
		osds, err := empty(ctx, t, o.OSDs, namespace, o.Down)
		if err == nil && len(osds) > 0 {
			err = runRemoval(ctx, t, namespace, osds)
		}
		// A Job that has ended is kept for its log. One that is left waiting could later meet another OSD of the same
		// ID.
		if !errors.As(err, &wait.Final{}) {
			err = errors.Join(err, cancelRemoval(ctx, t, namespace))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func cancelRemoval(ctx context.Context, t *run.Task, namespace string) error {
	return wait.Within(ctx, wait.APILimit, func(ctx context.Context) error {
		return t.Kube.Rook().DeleteRemoval(ctx, namespace)
	})
}

// runRemoval believes only Ceph's map: the Job ends well even when it has purged nothing.
func runRemoval(ctx context.Context, t *run.Task, namespace string, osds []state.OSD) error {
	if err := wait.Within(ctx, wait.APILimit, func(ctx context.Context) error {
		return t.Kube.Rook().StartRemoval(ctx, namespace, idsOf(osds))
	}); err != nil {
		return err
	}
	// The wait for the data may have used up nearly all the time.
	t.CephBegan = time.Now()
	return waitForCeph(ctx, t, func(ctx context.Context) error {
		if ended, err := t.Kube.Rook().RemovalEnded(ctx, namespace); err != nil || !ended {
			return errors.Join(err, fmt.Errorf("the Job %s/%s has not ended", namespace, kube.RemovalJob))
		}
		known, err := cephIn(t, namespace).OSDs(ctx)
		if left := identify(osds, osds, namespace, known); len(left) > 0 {
			return wait.Final{
				Err: fmt.Errorf("the Job has ended, and Ceph still has %s; see `kubectl -n %s logs job/%s`",
					left[0], namespace, kube.RemovalJob),
			}
		}
		return err
	})
}
