//go:build lab && long

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/internal/snapshot/seaweedtest"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

func TestLongSnapshots(t *testing.T) {
	c := drive.New(t, "a", "b", "c", "w", "new-1", "new-2")
	recipient, identity := ageKey(c)
	endpoint := seaweedtest.Start(t, "backups", "lab-id", "lab-secret")
	c.Env = []string{"KEELSON_SECRET_ID=lab-id", "KEELSON_SECRET_KEY=lab-secret", "KEELSON_AGE_RECIPIENT=" + recipient}
	bucket := fmt.Sprintf("s3: {endpoint: %q, bucket: backups, accessKey: {fromEnv: KEELSON_SECRET_ID}, secretKey: "+
		"{fromEnv: KEELSON_SECRET_KEY}}", endpoint)
	c.EtcdMore = `snapshots: {schedule: "*:*:0/5", keep: 2, ` + bucket + "}"
	c.Put(drive.Plane, "a")
	c.Put("etcd", "b", "c")
	c.Put(drive.Worker, "w")
	c.Apply("create the cluster")
	c.Whole()
	c.Create(web("kept", 1, ""))
	available(c, "kept", 1)
	createSecret(c)
	list := func() []snapshot.Info {
		return drive.Decode[[]snapshot.Info](c.Start("snapshot", "list", "-o", "json").Exits(0))
	}
	back := func(t *testing.T) {
		t.Helper()
		c.Whole()
		equal(t, "the Secret", secret(c), "swordfish")
		c.Shows("hello from kept", "logs", "deploy/kept")
	}

	chapter(t, c, "hosts take snapshots without Keelson", func(t *testing.T) {
		newest := func() string {
			return c.On("b", "ls /var/lib/etcd-snapshots/*/scheduled-*.db 2>/dev/null | tail -n 1")
		}
		for range 3 {
			last := newest()
			c.Eventually("another snapshot", func() error { return has(fmt.Sprint(newest() != last), "true") })
		}
		c.EtcdMore = "snapshots: {schedule: yearly, keep: 2, " + bucket + "}"
		c.Apply("take them less often")
		equal(t, "the number kept", c.On("b", "ls /var/lib/etcd-snapshots/*/scheduled-*.db | wc -l"), "2")
		if !slices.ContainsFunc(list(), func(one snapshot.Info) bool {
			return strings.HasPrefix(one.Name, "scheduled-") && one.CarriesKeys
		}) {
			t.Fatal("no scheduled snapshot was collected for the bucket")
		}
	})

	chapter(t, c, "a damaged snapshot touches nothing", func(t *testing.T) {
		running := invocations(c, services, "a", "b", "c")
		c.Must(os.WriteFile(c.State+"/snapshots/junk.db", make([]byte, 4128), 0o600))
		c.Start("snapshot", "restore", "junk", "--yes").Exits(1, "nothing was changed")
		c.Must(os.Remove(c.State + "/snapshots/junk.db"))
		equal(t, "what runs", invocations(c, services, "a", "b", "c"), running)
	})

	chapter(t, c, "a restore with quorum lost", func(t *testing.T) {
		name := c.On("a", "basename $(ls /var/lib/etcd-snapshots/*/scheduled-*.db | tail -n 1) .db")
		c.Kubectl("delete", "secret", "word")
		kubelet := invocations(c, "kubelet", "w")
		c.Each((*lab.Host).Destroy, "b", "c")
		c.Drop("b", "c")
		c.Commit("give up two members")
		refused := c.Once(3)
		refusedBy(t, refused, "etcd-quorum")
		c.Start("snapshot", "restore", name, "--yes").Exits(0)
		back(t)
		equal(t, "the kubelet runs on", invocations(c, "kubelet", "w") == kubelet, false)
		equal(t, "the data that was set aside", c.On("a", "ls -d /var/lib/etcd/member.removed-*/wal | wc -l"), "1")
		c.Start("forget", "b", "c").Exits(0)
	})

	chapter(t, c, "a restore onto a new host", func(t *testing.T) {
		c.Start("snapshot", "save", "last").Exits(0)
		c.Each((*lab.Host).Destroy, "a")
		c.Drop("a")
		c.Put(drive.Plane, "new-1")
		c.Commit("replace the only member")
		refusedBy(t, c.Once(3), "etcd-replaced")
		c.Start("snapshot", "restore", "last", "--yes").Exits(0)
		back(t)
	})

	chapter(t, c, "a restore from the bucket alone", func(t *testing.T) {
		c.Start("snapshot", "save", "final").Exits(0)
		c.Each((*lab.Host).Destroy, "new-1", "w")
		c.Must(os.RemoveAll(c.State))
		c.Drop("new-1", "w")
		c.Put(drive.All, "new-2")
		c.Commit("start again on a new host")
		c.Start("snapshot", "restore", "final", "--yes").Exits(1, "--age-identity")
		c.Start("snapshot", "restore", "final", "--yes", "--age-identity", identity).Exits(0)
		back(t)
	})
}
