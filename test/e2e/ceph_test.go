//go:build lab && long

package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/state"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/rook"
)

// storage is a cluster whose three workers each have a real OSD and a real monitor.
type storage struct {
	*drive.Cluster
	rook *rook.Rook
	// hooks is kept when the settings change.
	hooks string
}

const objects = 8

func newStorage(t *testing.T, options rook.Options, spare ...string) *storage {
	s := &storage{Cluster: drive.New(t, append([]string{"cp", "w-1", "w-2", "w-3"}, spare...)...)}
	s.Env = []string{"KEELSON_ARTIFACTS=" + rook.Artifacts(t, s.Lab)}
	s.hooks = reimageHook(s.Cluster)
	s.configure("timeout: 3m")
	s.Put(drive.All, "cp")
	s.Put(drive.Worker, "w-1", "w-2", "w-3")
	s.Apply("create the cluster")
	options.Namespace = "store"
	options.Name = "main"
	options.OperatorNode = "cp"
	options.OSDs = map[string][]int{"w-1": {0}, "w-2": {1}, "w-3": {2}}
	options.Monitors = map[string]string{"a": "w-1", "b": "w-2", "c": "w-3"}
	s.rook = rook.Start(t, s.Kubeconfig(), options)
	for i := range objects {
		s.Must(s.rook.Put(t.Context(), fmt.Sprint("object-", i), fmt.Append(nil, "content ", i)))
	}
	return s
}

// configure allows three workers down at once, which must make no difference.
func (s *storage) configure(ceph string) {
	s.More = s.hooks + "\nrollout: {maxUnavailable: 3}\nstorage: {ceph: {" + ceph + "}}"
}

func (s *storage) chapter(t *testing.T, name string, run func(t *testing.T)) {
	chapter(t, s.Cluster, name, func(t *testing.T) {
		s.rook.Reset()
		run(t)
	})
}

func (s *storage) happened(events ...string) {
	s.Helper()
	s.Must(s.rook.Events().InOrder(events...))
}

func (s *storage) never(events ...string) {
	s.Helper()
	for _, event := range events {
		if s.rook.Events().Index(event) >= 0 {
			s.Fatalf("%q has happened", event)
		}
	}
}

// deployments shows each OSD and monitor with its replicas, its fence and Keelson's note.
func (s *storage) deployments() string {
	s.Helper()
	return s.Kubectl("-n", "store", "get", "deployments", "-l", "app in (rook-ceph-osd,rook-ceph-mon)", "-o",
		`jsonpath={range .items[*]}{.metadata.name} {.spec.replicas} `+
			`{.metadata.labels.ceph\.rook\.io/do-not-reconcile} {.metadata.annotations.keelson\.dev/parked};{end}`)
}

// intact checks that Ceph has these OSDs, all up and in, that every object reads back, and that nothing is left to do.
func (s *storage) intact(t *testing.T, ids ...int) {
	t.Helper()
	osds, err := s.rook.Ceph.OSDs(t.Context())
	s.Must(err)
	equal(t, "the number of OSDs", len(osds), len(ids))
	for _, id := range ids {
		equal(t, fmt.Sprintf("osd.%d is up and in", id), osds[id].Up && osds[id].In, true)
	}
	for i := range objects {
		data, err := s.rook.Get(t.Context(), fmt.Sprint("object-", i))
		s.Must(err)
		equal(t, "an object", string(data), fmt.Sprint("content ", i))
	}
	equal(t, "the records of unfinished work",
		len(drive.Decode[state.State](s.Start("state", "show", "-o", "json").Exits(0)).Cluster.Storage), 0)
	s.Settled()
}

func (s *storage) oneHostAtATime(t *testing.T) {
	t.Helper()
	equal(t, "the most storage hosts down together", s.rook.MostHostsDown(), 1)
	s.never("reverted rook-ceph-osd-0", "reverted rook-ceph-osd-1", "reverted rook-ceph-osd-2")
}

// atCephSteps kills once as each step on Ceph begins, and once as it ends.
func atCephSteps(random *rand.Rand) drive.Moment {
	seen := map[string]bool{}
	return func(line string) (time.Duration, bool) {
		match := stepLine.FindStringSubmatch(line)
		if match == nil || !strings.Contains(match[1], "ceph-") || seen[match[1]+match[2]] {
			return 0, false
		}
		seen[match[1]+match[2]] = true
		if match[2] != "" {
			return 0, true
		}
		return time.Duration(random.Int64N(int64(time.Second))), true
	}
}

func TestLongCephHostChanges(t *testing.T) {
	s := newStorage(t, rook.Options{OperatorNamespace: "operators", FailoverAfter: time.Minute}, "w-4")
	ctx := t.Context()

	s.chapter(t, "ill health and an old report hold the work", func(t *testing.T) {
		s.configure("timeout: 4s")
		s.Apply("wait only briefly")
		s.Must(s.rook.Override(ctx, "HEALTH_ERR", map[string]string{"OSD_FULL": "1 full osd(s)"}))
		s.Start("reboot", "w-1").Exits(4, "HEALTH_ERR (OSD_FULL: 1 full osd(s))")

		s.Must(s.rook.Resume(ctx))
		s.Must(s.rook.Freeze(ctx, 0))
		s.Start("retry").Exits(0)
		contains(t, stepOf(t, s.Once(4), "ceph-stop w-1").Error, "was HEALTH_OK at", "has not checked it since")
		s.never("labelled", "scaled down", "cordoned", "daemon stopped")
		s.Must(s.rook.Resume(ctx))
	})

	s.chapter(t, "two hosts are rebooted in turn, past a warning that is tolerated", func(t *testing.T) {
		s.Kubectl("-n", "store", "label", "deployment", "rook-ceph-osd-1", rook.DoNotReconcile+"=mine")
		before := s.deployments()
		s.Must(s.rook.Override(ctx, "HEALTH_WARN", map[string]string{
			"RECENT_CRASH": "1 daemons have recently crashed",
		}))
		// A request takes no commit, so this one stands beside that for w-1 until a full pass.
		s.Start("reboot", "w-2").Exits(4, "RECENT_CRASH")
		s.never("scaled down", "cordoned")
		s.configure("timeout: 3m, tolerate: [RECENT_CRASH]")
		s.Commit("tolerate a crash")
		s.Start("plan").Exits(0, "stop osd.0, mon.a once")
		s.Once(0)
		s.Must(s.rook.Resume(ctx))

		s.happened("ceph osd ok-to-stop 0", "ceph mon ok-to-stop a", "scaled down rook-ceph-osd-0",
			"pod gone rook-ceph-osd-0", "cordoned w-1",
			"uncordoned w-1", "scaled up rook-ceph-osd-0", "daemon started osd.0",
			"ceph osd ok-to-stop 1", "scaled down rook-ceph-osd-1", "cordoned w-2", "uncordoned w-2",
			"daemon started osd.1")
		for _, name := range []string{"mon-a", "crashcollector-w-1", "exporter-w-1"} {
			s.happened("scaled down rook-ceph-"+name, "cordoned w-1")
		}
		s.oneHostAtATime(t)
		equal(t, "the Deployments", s.deployments(), before)
		s.intact(t, 0, 1, 2)
	})

	s.chapter(t, "a host is replaced, though Keelson is killed at each step", func(t *testing.T) {
		s.Create(localVolume("w-3"))
		s.Shows("Bound", "get", "pv", "scratch", "-o", "jsonpath={.status.phase}")
		_, err := s.rook.AddOSD(ctx, "w-4")
		s.Must(err)
		s.Drop("w-3")
		s.Put(drive.Worker, "w-4")
		s.Commit("replace w-3")
		refused := s.Once(3)
		refusedBy(t, refused, "osd-purge")
		refusedBy(t, refused, "local-volumes")

		s.Start("approve", refused.Plan).Exits(0)
		despiteKills(s.Cluster, atCephSteps(rand.New(rand.NewPCG(*seed, 0))), "reconcile", "--once")
		s.happened("node added w-4", "ceph osd out 2", "ceph osd safe-to-destroy 2", "scaled down rook-ceph-osd-2",
			"cordoned w-3",
			"job ceph osd remove --osd-ids 2 --force-osd-removal false --preserve-pvc true", "purged osd.2",
			"unlabelled rook-ceph-mon-c", "node deleted w-3")
		s.intact(t, 0, 1, 3)
	})
}

func localVolume(node string) string {
	return `
{apiVersion: v1, kind: PersistentVolume, metadata: {name: scratch},
   spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], local: {path: /srv},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions:
     [{key: kubernetes.io/hostname, operator: In, values: [` + node + `]}]}]}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: scratch},
   spec: {volumeName: scratch, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
}
