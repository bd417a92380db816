//go:build lab

package ceph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/cephtest"
)

// TestAgainstCeph tells one story, since a Ceph takes seconds to start.
func TestAgainstCeph(t *testing.T) {
	ctx := t.Context()
	cluster := cephtest.Start(t, cephtest.Options{
		Monitors: []string{"a", "b", "c"}, OSDs: map[string][]int{"h0": {0}, "h1": {1}, "h2": {2}},
	})
	client := Client(func(ctx context.Context, args ...string) ([]byte, error) {
		result, err := cluster.Run(ctx, args...)
		if err == nil && result.Code != 0 {
			err = errors.New(result.Stderr)
		}
		return []byte(result.Stdout), err
	})
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	refused := func(err error, reason string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), reason) {
			t.Fatalf("got %v, want a refusal with %q", err, reason)
		}
	}
	reports := func(checks ...string) (view View) {
		t.Helper()
		must(cephtest.Await(ctx, func(ctx context.Context) (err error) {
			if view, err = client.Status(ctx); err == nil {
				view, err = client.withDaemons(ctx, view)
			}
			if slices.ContainsFunc(checks, func(name string) bool { return view.Health.Checks[name].Message == "" }) {
				return errors.Join(err, fmt.Errorf("it is %s", view.Health))
			}
			return err
		}))
		return view
	}
	must(cluster.CreatePool(ctx, "data", 2, 1))
	must(cluster.Put(ctx, "data", "word", []byte("swordfish")))

	t.Log("a healthy Ceph can spare one host, and not all")
	first := Daemons{OSDs: []int{0}, Monitors: []string{"a"}}
	view := reports()
	must(errors.Join(view.Fit(view.Allows(nil, Daemons{})), view.AllUp(first),
		client.CanSpare(ctx, view.Running(first))))
	refused(client.CanSpare(ctx, Daemons{OSDs: []int{0, 1, 2}}), "EBUSY")
	refused(client.CanSpare(ctx, Daemons{Monitors: []string{"a", "b"}}), "EBUSY")
	refused(client.CanDestroy(ctx, []int{0}), "still holds data")

	t.Log("a host's absence excuses its own warnings only")
	must(errors.Join(cluster.StopOSD(ctx, 0), cluster.StopMonitor(ctx, "a")))
	view = reports("OSD_DOWN", "MON_DOWN")
	refused(view.Fit(view.Allows(nil, Daemons{OSDs: []int{1}, Monitors: []string{"a"}})), "OSD_DOWN: 1 osds down")
	refused(view.AllUp(first), "osd.0 is not up")
	refused(view.AllUp(Daemons{Monitors: []string{"a"}}), "mon.a is out of quorum")
	refused(client.CanSpare(ctx, Daemons{Monitors: []string{"b"}}), "EBUSY")
	must(cephtest.Await(ctx, func(ctx context.Context) error {
		_, err := client.LookFit(ctx, nil, first)
		return err
	}))
	must(errors.Join(cluster.StartMonitor(ctx, "a"), cluster.StartOSD(ctx, 0), cluster.WaitHealthy(ctx)))

	t.Log("an object outlasts the removal of two of its three possible OSDs")
	for _, id := range []int{0, 1} {
		_, err := cluster.AddOSD(ctx, fmt.Sprint("new", id))
		must(errors.Join(err, client.MarkOut(ctx, []int{id})))
		must(cephtest.Await(ctx, func(ctx context.Context) error { return client.CanDestroy(ctx, []int{id}) }))
		must(cluster.WipeOSD(ctx, id))
	}
	_, err := cluster.Output(ctx, "osd", "purge", "0", "--yes-i-really-mean-it")
	must(err)
	osds, err := client.OSDs(ctx)
	must(err)
	if len(osds) != 4 || osds[0].ID != 1 || osds[0].Up || osds[0].In || osds[0].UUID == osds[1].UUID || !osds[1].Up ||
		!osds[1].In {
		t.Fatalf("the OSDs are %+v", osds)
	}
	if data, err := cluster.Get(ctx, "data", "word"); string(data) != "swordfish" {
		t.Fatalf("the object holds %q: %v", data, err)
	}

	t.Log("OSDs that are down with the last copies are not safe to destroy, even when out")
	last := []int{2, 3}
	must(cluster.CreatePool(ctx, "single", 1, 1))
	must(errors.Join(cluster.StopOSD(ctx, 2), cluster.StopOSD(ctx, 3), client.MarkOut(ctx, last)))
	must(cephtest.Await(ctx, func(ctx context.Context) (err error) {
		if view, err = client.Status(ctx); err == nil && !view.Unavailable {
			return errors.New("all data is available")
		}
		return err
	}))
	refused(view.Fit(func(check string) bool { return check != "PG_AVAILABILITY" }), "the storage is")
	refused(client.CanDestroy(ctx, last), "not safe to destroy")
	must(errors.Join(client.MarkIn(ctx, last), cluster.StartOSD(ctx, 2), cluster.StartOSD(ctx, 3)))
	if data, err := cluster.Get(ctx, "data", "word"); string(data) != "swordfish" {
		t.Fatalf("the object holds %q: %v", data, err)
	}
}
