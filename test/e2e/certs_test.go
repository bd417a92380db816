//go:build lab && long

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

func TestLongCertificates(t *testing.T) {
	planes, all := []string{"a", "b"}, []string{"a", "b", "c", "w"}
	c := drive.New(t, all...)
	c.Put(drive.Plane, planes...)
	c.Put("etcd", "c")
	c.Put(drive.Worker, "w")
	c.More = "certificates: {lifetime: 3m}"
	c.Apply("create the cluster")
	c.Whole()

	chapter(t, c, "expired leaves come back in one pass", func(t *testing.T) {
		_, last := leafExpiries(c)
		c.Each((*lab.Host).PowerOff, all...)
		time.Sleep(time.Until(last) + time.Second)
		c.Each((*lab.Host).PowerOn, all...)
		if _, err := c.TryKubectl("", "get", "nodes"); err == nil {
			t.Fatal("the API answers with expired certificates")
		}
		c.Once(0)
		c.Must(c.NodesAre(all...))
		c.More = ""
		c.Apply("give leaves their usual life")
	})

	chapter(t, c, "renewal restarts only what uses a leaf", func(t *testing.T) {
		running := invocations(c, "containerd keelson-proxy keelson-routes", all...)
		asked := time.Now()
		c.Start("certs", "rotate").Exits(0)
		if first, _ := leafExpiries(c); first.Before(asked.Add(8760 * time.Hour).Add(-time.Second)) {
			t.Fatalf("a leaf still ends at %s", first)
		}
		equal(t, "what else runs", invocations(c, "containerd keelson-proxy keelson-routes", all...), running)
		c.Whole()
	})

	c.Create(web("client", 1, ""))
	available(c, "client", 1)
	createSecret(c)
	c.Start("snapshot", "save", "old-keys").Exits(0)

	chapter(t, c, "the CAs are replaced with the API up", func(t *testing.T) {
		old := c.Kubeconfig()
		gap := watchAPI(c, "w")
		c.Start("certs", "rotate", "--ca").Exits(3, "--yes")
		c.Start("certs", "rotate", "--ca", "--yes").Exits(0)
		if longest := gap(); longest > 15 {
			t.Fatalf("the API was away for %d s", longest)
		}
		c.Whole()
		rejected(c, old)
		podReachesAPI(c)
	})

	chapter(t, c, "the other keys are replaced", func(t *testing.T) {
		token := c.Kubectl("create", "token", "default")
		before := keyOfSecret(c, "a")
		c.Start("certs", "rotate", "--service-account-key", "--encryption-key", "--yes").Exits(0)
		c.Whole()
		equal(t, "the Secret has its old key", keyOfSecret(c, "a") == before, false)
		equal(t, "the Secret", secret(c), "swordfish")
		equal(t, "the answer to an old token", answerToToken(c, "w", token), "401")
		podReachesAPI(c)
	})

	chapter(t, c, "a snapshot from before can still be read", func(t *testing.T) {
		c.Kubectl("delete", "secret", "word")
		c.Start("snapshot", "restore", "old-keys", "--yes").Exits(0)
		c.Whole()
		equal(t, "the Secret", secret(c), "swordfish")
		podReachesAPI(c)
	})
}

// watchAPI asks through a Node's proxy whether an API server is ready. Its result gives the longest gap in seconds.
func watchAPI(c *drive.Cluster, node string) func() int {
	c.On(node,
		`systemd-run -q --unit watch sh -c 'while sleep 0.5; do curl -skf -m 2 -o /dev/null `+
			`https://127.0.0.1:6445/readyz && date +%s >>/run/answers; done'
		date +%s >>/run/answers`)
	return func() (longest int) {
		_, err := fmt.Sscan(c.On(node, `systemctl stop watch; date +%s >>/run/answers
			awk 'NR > 1 && $1 - last > gap { gap = $1 - last } { last = $1 } END { print gap + 0 }' /run/answers`),
			&longest)
		c.Must(err)
		c.Logf("the longest gap in service was %d s", longest)
		return longest
	}
}

func TestLongRenewalInAPause(t *testing.T) {
	const lifetime = 3 * time.Minute
	c := drive.New(t, "solo")
	c.Put(drive.All, "solo")
	c.More = "certificates: {lifetime: 3m}"
	c.Apply("create the cluster")
	c.Whole()
	first, last := leafExpiries(c)
	c.Start("pause").Exits(0)

	time.Sleep(time.Until(first.Add(-lifetime / 4)))
	pass := c.Once(3)
	equal(t, "the steps before the last tenth", len(pass.Steps), 0)
	contains(t, strings.Join(pass.Warnings, "\n"), "expire on "+first.UTC().Format(time.RFC3339))

	time.Sleep(time.Until(last.Add(-lifetime / 10)))
	for _, step := range c.Once(3).Steps {
		equal(t, "a step in the pause", step.Action+" "+string(step.Status), "renew done")
	}
	if renewed, _ := leafExpiries(c); !renewed.After(last) {
		t.Fatalf("a certificate still ends at %s", renewed)
	}
	time.Sleep(time.Until(last))
	c.Eventually("the API answers", func() error { return c.NodesAre("solo") })
	equal(t, "it is still paused", statusOf(c).Paused != nil, true)
}

// leafExpiries is when the first and the last of the hosts' certificates end.
func leafExpiries(c *drive.Cluster) (first, last time.Time) {
	for _, one := range drive.Decode[[]reconcile.Certificate](c.Start("certs", "list", "-o", "json").Exits(0)) {
		if one.Host != "" && (first.IsZero() || one.Expires.Before(first)) {
			first = one.Expires
		}
		if one.Host != "" && one.Expires.After(last) {
			last = one.Expires
		}
	}
	return first, last
}
