//go:build lab && long

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

// TestLongSnapshotPlaces has its state in git and no bucket, so that only the etcd hosts outlive a job.
func TestLongSnapshotPlaces(t *testing.T) {
	c := drive.New(t, "a", "b", "c")
	f := newForge(c)
	f.keepState(c)
	newMachine := func() {
		home := t.TempDir()
		c.Env = append(c.Env, "HOME="+home, "XDG_CACHE_HOME="+home)
	}
	merge := func(message string) {
		c.Commit(message)
		f.push(c)
	}
	listed := func(t *testing.T, prefix string) snapshot.Info {
		t.Helper()
		all := drive.Decode[[]snapshot.Info](c.Start("snapshot", "list", "-o", "json").Exits(0))
		i := slices.IndexFunc(all, func(one snapshot.Info) bool { return strings.HasPrefix(one.Name, prefix) })
		if i < 0 {
			t.Fatalf("no snapshot's name starts with %s: %+v", prefix, all)
		}
		return all[i]
	}
	// fire runs the timer's service, and gives the kinds of the snapshots that the host then has.
	fire := func(host string) string {
		t.Log(c.On(host,
			"systemctl start keelson-snapshots.service || true; journalctl -n 8 -o cat -u keelson-snapshots.service"))
		return c.On(host, `cd /var/lib/etcd-snapshots/*/ && ls *.db | sed 's/-[0-9].*//' | uniq | xargs`)
	}
	c.Etcd = lab.OldEtcdVersion
	c.Put(drive.All, "a")
	c.Put("etcd", "b", "c")
	merge("create the cluster")
	newMachine()
	c.Once(0)

	chapter(t, c, "the newest is collected without being asked for", func(t *testing.T) {
		equal(t, "the timer", c.On("b", "systemctl is-active keelson-snapshots.timer"), "active")
		equal(t, "what b has", fire("b"), "scheduled")
		c.Once(0)
		collected := listed(t, "scheduled-")
		equal(t, "its places", strings.Join(collected.Places, ","), "local,b")
		equal(t, "it carries the keys", collected.CarriesKeys, true)
		head := c.Git("-C", f.dir, "rev-parse", "state")
		before, err := os.Stat(collected.File)
		c.Must(err)
		c.Once(0)
		after, err := os.Stat(collected.File)
		c.Must(err)
		equal(t, "the file after an idle pass is the same", os.SameFile(before, after), true)
		equal(t, "the state after an idle pass", c.Git("-C", f.dir, "rev-parse", "state"), head)
	})

	chapter(t, c, "a member that is cut off marks its snapshot", func(t *testing.T) {
		equal(t, "what c has", fire("c"), "scheduled")
		c.Each((*lab.Host).CutOff, "c")
		equal(t, "what c has", fire("c"), "scheduled suspect-no-quorum")
		c.Start("snapshot", "list").Exits(4, "the snapshots on c are unknown")
		c.Each((*lab.Host).Reconnect, "c")
		c.Eventually("c is back", func() error {
			return has(c.On("c", "systemctl start keelson-snapshots.service && echo back; true"), "back")
		})
		c.Start("snapshot", "list").Exits(0, "SUSPECT: no-quorum")
	})

	chapter(t, c, "the snapshot before an upgrade outlives its runner", func(t *testing.T) {
		c.Etcd = lab.EtcdVersion
		merge("upgrade etcd")
		newMachine()
		c.Once(0)
		newMachine()
		before := listed(t, "before-change-")
		equal(t, "its places", strings.Join(before.Places, ","), "a,b,c")
		equal(t, "it is marked as the upgrade's", before.Upgrade != nil, true)
		equal(t, "its etcd", before.Etcd.String(), lab.OldEtcdVersion)
		equal(t, "the etcd of one that the timer took before", listed(t, "scheduled-").Etcd.String(),
			lab.OldEtcdVersion)
	})

	chapter(t, c, "a colleague restores what was saved by hand", func(t *testing.T) {
		c.Kubeconfig()
		createSecret(c)
		saved := c.Start("snapshot", "save", "mine").Exits(0, "Saved a snapshot to ",
			"with a copy at b:/var/lib/etcd-snapshots/")
		c.Kubectl("delete", "secret", "word")
		newMachine()
		mine := listed(t, "mine")
		equal(t, "its places", strings.Join(mine.Places, ","), "a,b,c,elsewhere")
		contains(t, saved.Output(), "Saved a snapshot to "+mine.File)
		// The first host's copy is damaged, so the next must serve.
		c.On("a", "truncate -s -1 /var/lib/etcd-snapshots/*/mine.db")
		c.Start("snapshot", "restore", "mine", "--yes").Exits(0)
		equal(t, "the Secret", secret(c), "swordfish")
	})

	chapter(t, c, "the last member to have a snapshot passes it on before it leaves", func(t *testing.T) {
		for _, host := range []string{"a", "b"} {
			c.On(host, "rm /var/lib/etcd-snapshots/*/mine.*")
		}
		c.Drop("c")
		merge("remove a member")
		newMachine()
		c.Once(0)
		newMachine()
		equal(t, "what c has", etcdFilesOn(c, "c"), "")
		equal(t, "its places", strings.Join(listed(t, "mine").Places, ","), "a,b,elsewhere")
	})

	chapter(t, c, "a member with a CORRUPT alarm marks its snapshot", func(t *testing.T) {
		raiseCorrupt(c, "b")
		equal(t, "what b has", fire("b"), "after-removal before-change mine.db scheduled suspect-corrupt")
		equal(t, "what a has", fire("a"), "after-removal before-change mine.db scheduled")
	})
}

// raiseCorrupt goes through etcd's JSON gateway, as etcdctl can only disarm an alarm.
func raiseCorrupt(c *drive.Cluster, host string) {
	c.Helper()
	file := func(name string) []byte { return []byte(c.On(host, "cat /etc/kubernetes/pki/etcd/"+name)) }
	pair, err := tls.X509KeyPair(file("server.crt"), file("server.key"))
	c.Must(err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(file("ca.crt"))
	client := &http.Client{
		Transport: &http.Transport{TLSClientConfig: &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: roots}},
	}
	defer client.CloseIdleConnections()
	_, fields, _ := strings.Cut(c.Etcdctl(host, "endpoint status -w fields"), `"MemberID" : `)
	body := fmt.Sprintf(`{"action": "ACTIVATE", "alarm": "CORRUPT", "memberID": %q}`, strings.Fields(fields)[0])
	url := "https://" + c.Machines[host].Address.String() + ":2379/v3/maintenance/alarm"
	request, err := http.NewRequestWithContext(c.Context(), http.MethodPost, url, strings.NewReader(body))
	c.Must(err)
	response, err := client.Do(request)
	c.Must(err)
	c.Must(response.Body.Close())
	if response.StatusCode != http.StatusOK {
		c.Fatalf("etcd answered the alarm with %s", response.Status)
	}
}
