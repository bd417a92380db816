//go:build lab && long

package rook

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

func TestMain(m *testing.M) {
	if _, err := drive.Program(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(lab.Main(m.Run))
}

// TestController does by hand, with kubectl, what the end-to-end tests have Keelson do.
func TestController(t *testing.T) {
	ctx := t.Context()
	c := drive.New(t, "cp-1", "w-1", "w-2", "w-3")
	c.Env = []string{"KEELSON_ARTIFACTS=" + Artifacts(t, c.Lab)}
	c.Put(drive.All, "cp-1")
	c.Put(drive.Worker, "w-1", "w-2", "w-3")
	c.Apply("create the cluster")
	r := Start(t, c.Kubeconfig(), Options{
		Namespace: "store", Name: "main", OperatorNode: "cp-1", Toolbox: true, Template: true,
		FailoverAfter: 3 * time.Second,
		OSDs:          map[string][]int{"w-1": {0}, "w-2": {1}, "w-3": {2}},
		Monitors:      map[string]string{"a": "w-1", "b": "w-2", "c": "w-3"},
	})
	kubectl := func(line string) string { return c.Kubectl(strings.Fields("-n store " + line)...) }
	shows := func(want, line string) { c.Shows(want, strings.Fields("-n store "+line)...) }
	happens := func(events ...string) {
		t.Helper()
		c.Eventually("events", func() error { return r.Events().InOrder(events...) })
		t.Log("\n", r.Events())
		r.Reset()
	}
	const health = "get cephcluster main -o jsonpath={.status.ceph.health}{.status.ceph.details.*.message}"
	c.Must(r.Put(ctx, "word", []byte("hello")))

	t.Log("status")
	shows("HEALTH_OK", health)
	c.Must(r.Override(ctx, "HEALTH_ERR", map[string]string{"OSD_FULL": "full"}))
	shows("HEALTH_ERRfull", health)
	c.Must(r.Freeze(ctx, time.Hour))
	c.Must(r.Resume(ctx))
	shows("HEALTH_OK", health)

	t.Log("the ceph program")
	shows("HEALTH_OK", "exec deploy/rook-ceph-tools -- ceph health")
	shows("HEALTH_OK", "exec deploy/rook-ceph-operator -- ceph health --conf=/var/lib/rook/store/store.config")
	for line, want := range map[string]string{
		"rook-ceph-operator -- ceph health":             "conf_read_file",
		"rook-ceph-tools -- ceph osd safe-to-destroy 0": "exit code 16",
	} {
		_, err := c.TryKubectl("", strings.Fields("-n store exec deploy/"+line)...)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("%s: got %v, want %s", line, err, want)
		}
	}

	t.Log("scaling")
	kubectl("scale deploy/rook-ceph-osd-0 --replicas=0")
	happens("reverted rook-ceph-osd-0")
	c.Must(r.WaitHealthy(ctx))
	const both = " deploy/rook-ceph-osd-0 deploy/rook-ceph-mon-a "
	kubectl("label" + both + DoNotReconcile + "=true")
	kubectl("scale" + both + "--replicas=0")
	happens("labelled rook-ceph-osd-0", "daemon stopped osd.0", "pod gone rook-ceph-osd-0",
		"deleted rook-ceph-exporter-w-1")
	shows("1 osds down", "get cephcluster main -o jsonpath={.status.ceph.details.OSD_DOWN.message}")
	kubectl("scale" + both + "--replicas=1")
	c.Must(r.WaitHealthy(ctx))
	kubectl("label" + both + DoNotReconcile + "-")
	if down := r.MostHostsDown(); down != 1 {
		t.Fatalf("%d hosts were down at once", down)
	}

	t.Log("removal")
	remove := func(id string) {
		job := kubectl("get template ocs-osd-removal -o jsonpath={.objects[0]}")
		c.Create(strings.NewReplacer("${FAILED_OSD_IDS}", id, "${FORCE_OSD_REMOVAL}", "false").Replace(job))
		shows("1", "get job ocs-osd-removal-job -o jsonpath={.status.succeeded}")
		kubectl("delete job ocs-osd-removal-job")
	}
	remove("1")
	if r.Events().Index("purged") >= 0 {
		t.Fatal("an OSD that is up was purged")
	}
	c.Must(r.LoseDisks(ctx, "w-2"))
	remove("1")
	happens("job ceph osd remove", "deleted rook-ceph-osd-1", "purged osd.1")
	_, err := r.AddOSD(ctx, "w-2")
	c.Must(err)
	c.Must(r.WaitHealthy(ctx))

	t.Log("a dead host")
	c.Each((*lab.Host).PowerOff, "w-3")
	happens("daemon stopped mon.c", "daemon started mon.d", "failed over mon.c")
	c.Each((*lab.Host).PowerOn, "w-3")
	c.Must(r.WaitHealthy(ctx))
	happens("daemon started osd.2")
	if data, err := r.Get(ctx, "word"); err != nil || string(data) != "hello" {
		t.Fatalf("the object holds %q: %v", data, err)
	}
}
