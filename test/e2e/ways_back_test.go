//go:build lab && long

package e2e

import (
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

// onceItSays kills Keelson at the first line with this text.
func onceItSays(text string) drive.Moment {
	return func(line string) (time.Duration, bool) { return 0, strings.Contains(line, text) }
}

// dnsWorksNow does not wait: exit 0 has promised it.
func dnsWorksNow(t *testing.T, c *drive.Cluster, app string) {
	t.Helper()
	answer, err := c.TryKubectl("", "exec", "deploy/"+app, "--", "timeout", "10", "wget",
		"-q", "-O-", "http://"+app+".default.svc.cluster.local")
	if answer != "hello from "+app {
		t.Errorf("a pod does not reach its Service by name: %v\n%s", err, c.Kubectl("get", "pods", "-A", "-o", "wide"))
	}
}

func TestLongEtcdRecovery(t *testing.T) {
	c := drive.New(t, "a", "b", "c")
	c.Put("etcd", "a")
	c.Put(drive.All, "b")
	c.Put("etcd", "c")
	c.Apply("create the cluster")
	c.Whole()
	c.Create(web("kept", 1, ""))
	available(c, "kept", 1)
	workload := func() string {
		return c.Kubectl("get", "pods", "-l", "app=kept",
			"-o", "jsonpath={.items[*].status.containerStatuses[*].containerID}")
	}
	container := workload()

	chapter(t, c, "with quorum it refuses", func(t *testing.T) {
		running := invocations(c, "etcd", "a", "b", "c")
		c.Start("etcd", "recover", "--yes").Exits(3, "it has quorum")
		c.Start("etcd", "recover", "--yes", "--from", "nobody").Exits(2, "not an etcd host")
		equal(t, "what runs", invocations(c, "etcd", "a", "b", "c"), running)
	})

	chapter(t, c, "it starts from the newest of two stopped survivors, and outlives a kill", func(t *testing.T) {
		c.On("a", "systemctl stop etcd")
		c.Eventually("write without a", func() error {
			_, err := c.TryKubectl("", "create", "secret", "generic", "word", "--from-literal=word=swordfish")
			return err
		})
		c.Each((*lab.Host).PowerOff, "c")
		c.On("b", "systemctl kill -s KILL etcd; systemctl stop etcd")
		c.Start("etcd", "recover", "--from", "a").Exits(3, "b has newer data", "are lost", "--yes")
		c.Start("etcd", "recover", "--from", "c", "--yes").Exits(3, "c cannot be started from")

		c.StartToKill(onceItSays("b: recover etcd: done"), "etcd", "recover", "--yes").Exits(-1, "a has nothing newer")
		c.Once(4)
		equal(t, "the Secret", secret(c), "swordfish")
		equal(t, "the members", c.Etcdctl("b", "member list | cut -d , -f 3 | sort | xargs"), "a b")
		equal(t, "the copies that were kept", c.On("b", "ls -d /var/lib/etcd/member.removed-*/wal | wc -l"), "1")
		dnsWorksNow(t, c, "kept")
	})

	chapter(t, c, "a member that comes back joins afresh", func(t *testing.T) {
		c.Each((*lab.Host).PowerOn, "c")
		c.Once(0)
		c.Whole()
		equal(t, "its old data", c.On("c", "ls -d /var/lib/etcd/member.removed-*/wal | wc -l"), "1")
	})

	chapter(t, c, "the commit drops the lost hosts", func(t *testing.T) {
		c.Kubectl("create", "configmap", "last")
		c.Each((*lab.Host).PowerOff, "a", "c")
		c.Drop("a", "c")
		c.Commit("give up two members")
		c.Start("plan").Exits(3, "keelson etcd recover")
		c.Start("etcd", "recover", "--yes").Exits(0)
		dnsWorksNow(t, c, "kept")
		c.Whole()
		c.Kubectl("get", "configmap", "last")
		equal(t, "the workload's container", workload(), container)
	})

	chapter(t, c, "a majority of the old members forms no second cluster", func(t *testing.T) {
		c.Each((*lab.Host).PowerOn, "a", "c")
		for _, name := range []string{"a", "c"} {
			c.Eventually(name+" is told to stop", func() error {
				return has(c.On(name, "journalctl -b -u etcd -o cat | tail -n 300"), "permanently removed")
			})
		}
		equal(t, "a write to the old members",
			c.Etcdctl("a", "put stray write >/dev/null 2>&1 || echo failed"), "failed")
		c.Once(0)
		c.Whole()
		equal(t, "the old member", c.On("a", "systemctl is-active etcd || true"), "inactive")
		equal(t, "its data is kept", c.On("a", "ls -d /var/lib/etcd/member.removed-*/wal | head -n 1 | wc -l"), "1")
	})
}

const tokenSecret = `{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
  metadata: {name: lasting, annotations: {kubernetes.io/service-account.name: default}}}`

func TestLongUndoingAnUpgrade(t *testing.T) {
	c := drive.New(t, "cp", "w")
	c.Kubernetes, c.Etcd = lab.OldKubernetesVersion, lab.OldEtcdVersion
	c.Put(drive.All, "cp")
	c.Put(drive.Worker, "w")
	c.Apply("create the cluster")
	c.Whole()
	c.Create(web("client", 1, on("w")))
	c.Create(tokenSecret)
	available(c, "client", 1)
	createSecret(c)
	token := func() string {
		return c.Kubectl("get", "secret", "lasting", "-o", "go-template={{with .data}}{{base64decode .token}}{{end}}")
	}
	c.Eventually("the Secret has its token", func() error { return has(token(), ".") })
	c.Start("snapshot", "save", "old").Exits(0)

	chapter(t, c, "keys are rotated, and an upgrade is half done", func(t *testing.T) {
		c.Start("certs", "rotate", "--ca", "--service-account-key", "--yes").Exits(0)
		c.Kubeconfig()
		c.Kubernetes, c.Etcd = lab.KubernetesVersion, lab.EtcdVersion
		c.Commit("upgrade")
		c.StartToKill(onceItSays("w: drain"), "reconcile", "--once").Exits(-1)
		contains(t, c.Kubectl("get", "--raw", "/version"), `"minor": "34"`)
		c.Kubectl("delete", "secret", "word")
		c.Start("snapshot", "save", "new").Exits(0)
	})

	chapter(t, c, "the old commit alone is refused", func(*testing.T) {
		c.Kubernetes, c.Etcd = lab.OldKubernetesVersion, lab.OldEtcdVersion
		c.Commit("go back")
		c.Start("plan").Exits(3, "version-skew", "keelson snapshot restore")
		c.Start("snapshot", "restore", "new", "--yes").Exits(1, "nothing was changed")
	})

	chapter(t, c, "with a snapshot from before, it goes back and pods work", func(t *testing.T) {
		c.StartToKill(onceItSays("cp: restore etcd: done"), "snapshot", "restore", "old", "--yes").Exits(-1)
		equal(t, "the newer programs", c.On("cp", "ls -d /opt/keelson/bin/*/* | grep -e 1.34 -e 3.5 || true"), "")
		c.Once(0)
		dnsWorksNow(t, c, "client")
		contains(t, c.Kubectl("get", "--raw", "/version"), `"minor": "33"`)
		contains(t, c.Etcdctl("cp", "endpoint status"), lab.OldEtcdVersion)
		kubeletsAre(t, c, lab.OldKubernetesVersion)
		equal(t, "the Secret", secret(c), "swordfish")
		ask := "curl -sk -o /dev/null -w '%{http_code}' -H 'Authorization: Bearer " + token() +
			"' https://127.0.0.1:6445/api"
		equal(t, "the answer to the Secret's token", c.On("w", ask), "200")
		trusted := c.Kubectl("-n", "kube-system", "get", "configmap", "extension-apiserver-authentication",
			"-o", "jsonpath={.data.client-ca-file}")
		equal(t, "the CAs that aggregated servers trust", strings.Count(trusted, "BEGIN CERTIFICATE"), 1)
		podReachesAPI(c)
		c.Whole()
	})
}
