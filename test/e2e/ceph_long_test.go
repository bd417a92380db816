//go:build lab && long

package e2e

import (
	"math/rand/v2"
	"testing"
	"time"

	"keelson.dev/keelson/state"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
	"keelson.dev/keelson/test/internal/rook"
)

// TestLongCeph has three copies on three hosts, so that Ceph has no room to spare.
func TestLongCeph(t *testing.T) {
	s := newStorage(t,
		rook.Options{Size: 3, MinSize: 2, Toolbox: true, Template: true, FailoverAfter: 40 * time.Second}, "w-4")
	ctx := t.Context()

	s.chapter(t, "a removal that leaves the data no room is refused, and undone", func(t *testing.T) {
		s.configure("timeout: 30s, purge: auto")
		s.Drop("w-1")
		s.Commit("remove w-1")
		contains(t, stepOf(t, s.Once(4), "ceph-out w-1").Error, "osd.0 is not safe to destroy",
			"the storage is HEALTH_", "the removal is refused")
		s.happened("ceph osd out 0", "ceph osd in 0")
		s.never("scaled down", "cordoned", "job")
		s.configure("timeout: 3m")
		s.Put(drive.Worker, "w-1")
		s.Apply("keep w-1")
		s.intact(t, 0, 1, 2)
	})

	s.chapter(t, "a drain that runs out of time puts the daemons back", func(t *testing.T) {
		before := s.deployments()
		s.Create(web("stubborn", 1, on("w-1")) + "---\n" + budget("stubborn"))
		available(s.Cluster, "stubborn", 1)
		s.More += "\ndrain: {timeout: 3s}"
		s.Apply("drain briefly")
		s.Start("reboot", "w-1").Exits(4, "PodDisruptionBudget")
		s.happened("scaled down rook-ceph-osd-0", "cordoned w-1", "scaled up rook-ceph-osd-0", "daemon started osd.0")
		equal(t, "the Deployments", s.deployments(), before)
		s.Kubectl("delete", "deployment/stubborn", "pdb/stubborn-budget")
		s.configure("timeout: 3m")
		s.Apply("drain as usual")
		s.intact(t, 0, 1, 2)
	})

	s.chapter(t, "an OSD that a reimage has wiped is purged with the template", func(t *testing.T) {
		s.Hosts["w-2"] = drive.Entry{Roles: drive.Worker, More: "image: first"}
		s.Apply("name the image of w-2")
		s.Hosts["w-2"] = drive.Entry{Roles: drive.Worker, More: "image: second"}
		s.Commit("reimage w-2")
		pass := s.Start("reconcile", "--once", "-o", "json")
		s.Eventually("the drain", func() error { return s.rook.Events().InOrder("cordoned w-2") })
		s.Must(s.rook.LoseDisks(ctx, "w-2"))
		refused := drive.Decode[state.Pass](pass.Exits(3))
		equal(t, "the guard", refused.Refusals[0].Guard, "osd-purge")
		s.never("job", "ceph osd out")

		_, err := s.rook.AddOSD(ctx, "w-2")
		s.Must(err)
		s.Once(0, "--approve", refused.Plan)
		s.happened("ceph osd out 1", "job ceph osd remove --osd-ids=1 --force-osd-removal false --preserve-pvc true",
			"purged osd.1")
		s.intact(t, 0, 2, 3)
	})

	s.chapter(t, "a dead host is replaced despite the warnings that it causes", func(t *testing.T) {
		s.Must(s.rook.WaitHealthy(ctx))
		s.Each((*lab.Host).PowerOff, "w-3")
		s.Shows("Unknown", "get", "node", "w-3", "-o", `jsonpath={.status.conditions[?(@.type=="Ready")].status}`)
		s.Shows("HEALTH_WARN", "-n", "store", "get", "cephcluster", "main", "-o", "jsonpath={.status.ceph.health}")
		added, err := s.rook.AddOSD(ctx, "w-4")
		s.Must(err)
		s.Drop("w-3")
		s.Put(drive.Worker, "w-4")
		s.ApplyApproved("replace w-3", "osd-purge")
		s.happened("node added w-4", "ceph osd out 2", "purged osd.2", "node deleted w-3")
		s.intact(t, 0, added, 3)
	})
}

func TestChaosWithCeph(t *testing.T) {
	s := newStorage(t, rook.Options{FailoverAfter: time.Minute}, "w-4")
	random := rand.New(rand.NewPCG(*seed, 0))

	s.chapter(t, "reboots", func(t *testing.T) {
		before := s.deployments()
		despiteKills(s.Cluster, atEveryBoundary(random), "reboot", "w-1", "w-2")
		s.oneHostAtATime(t)
		equal(t, "the Deployments", s.deployments(), before)
		s.intact(t, 0, 1, 2)
	})
	s.chapter(t, "a replacement", func(t *testing.T) {
		_, err := s.rook.AddOSD(t.Context(), "w-4")
		s.Must(err)
		s.configure("timeout: 3m, purge: auto")
		s.Drop("w-3")
		s.Put(drive.Worker, "w-4")
		s.Commit("replace w-3")
		despiteKills(s.Cluster, atEveryBoundary(random), "reconcile", "--once")
		s.intact(t, 0, 1, 3)
	})
}
