//go:build lab && long

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

const (
	smallQuota = "etcd: {extraArgs: {quota-backend-bytes: '33554432'}}"
	widgets    = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.lab.test}
spec:
  group: lab.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
---
{apiVersion: lab.test/v1, kind: Widget, metadata: {name: gadget}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {word: ours}}
`
	deadConversion = `{"spec": {"conversion": {"strategy": "Webhook",
		"webhook": {"conversionReviewVersions": ["v1"], "clientConfig": {"url": "https://127.0.0.1:1"}}}}}`
)

var waysBack = regexp.MustCompile(`members back|etcd recover|snapshot restore`)

// TestLongEtcdCare hides a healthy etcd from Keelson, then fills it, and at last takes its quorum.
func TestLongEtcdCare(t *testing.T) {
	hosts := []string{"a", "b", "c"}
	c := drive.New(t, hosts...)
	c.Put(drive.Plane, "a")
	c.Put("etcd, worker", "b", "c")
	c.Components, c.More = smallQuota, "addons: [widgets.yaml]"
	c.Write("widgets.yaml", widgets)
	c.Apply("create the cluster")
	c.Kubeconfig()
	written := 0
	takesWrites := func() {
		written++
		c.Create(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: written-%d}}", written))
	}
	// fill writes values of a size under the key, in which $i counts, until etcd refuses.
	fill := func(key, bytes string) {
		c.Etcdctl("a", `version >/dev/null; ctl=$(ls /opt/keelson/bin/etcd/*/etcdctl); i=0
while [ $((i += 1)) -lt 200 ] && head -c `+bytes+` /dev/zero | tr '\0' x |
  $ctl --cacert ca.crt --cert server.crt --key server.key --endpoints https://127.0.0.1:2379 put `+key+
			` >/dev/null 2>&1; do :; done`)
		c.Must(has(c.Etcdctl("a", "alarm list"), "NOSPACE"))
	}

	chapter(t, c, "status has the size against the quota", func(t *testing.T) {
		c.Start("status").Exits(0, "has quorum, and takes writes", "of 32 MiB (")
		status := drive.Decode[struct{ Etcd state.EtcdStatus }](c.Start("status", "-o", "json").Exits(0))
		equal(t, "the members", len(status.Etcd.Members), 3)
		for _, member := range status.Etcd.Members {
			expect.Same(t, true,
				member.QuotaBytes == 32<<20 && member.InUseBytes > 0 && member.SizeBytes >= member.InUseBytes)
		}
		contains(t, c.On("a", "journalctl -o cat -u etcd | grep -m 1 'starting an etcd server'"),
			`"snapshot-count":10000`, `"initial-corrupt-check":true`)
	})

	chapter(t, c, "without SSH quorum is unknown", func(t *testing.T) {
		c.Each(func(h *lab.Host, ctx context.Context) error { return h.BlockPort(ctx, 22) }, hosts...)
		wantUnknown(t, c.Once(1), state.HostUnreachable)
		c.Each(func(h *lab.Host, ctx context.Context) error { return h.UnblockPort(ctx, 22) }, hosts...)
	})

	chapter(t, c, "without tunnels quorum is unknown", func(t *testing.T) {
		for _, name := range hosts {
			c.On(name, "sed -i '1i AllowTcpForwarding no' /etc/ssh/sshd_config; systemctl restart ssh")
		}
		pass := c.Once(1)
		wantUnknown(t, pass, state.HostUnknown)
		expect.Same(t, true, strings.Contains(pass.Error, "AllowTcpForwarding"))
		for _, name := range hosts {
			c.On(name, "sed -i 1d /etc/ssh/sshd_config; systemctl restart ssh")
		}
	})

	chapter(t, c, "an object that cannot be read is named, and the others are repaired", func(t *testing.T) {
		c.Kubectl("patch", "crd", "widgets.lab.test", "--type=merge", "-p", deadConversion)
		c.Eventually("break the widget", func() error {
			_, err := c.TryKubectl("", "get", "widgets.v2.lab.test", "gadget")
			return has(fmt.Sprint(err), "conversion webhook")
		})
		c.Kubectl("patch", "configmap", "settings", "-p", `{"data": {"word": "theirs"}}`)
		c.Start("reconcile", "--once").Exits(4, "Widget gadget cannot be read")
		expect.Same(t, "ours", c.Kubectl("get", "configmap", "settings", "-o", "jsonpath={.data.word}"))
		c.Kubectl("patch", "crd", "widgets.lab.test",
			"--type=merge", "-p", `{"spec": {"conversion": {"strategy": "None", "webhook": null}}}`)
		c.Shows("gadget", "get", "widgets.v2.lab.test", "gadget", "-o", "jsonpath={.metadata.name}")
	})

	chapter(t, c, "a setting that stops writes is refused, or put back at its first member", func(t *testing.T) {
		c.Components = "etcd: {extraArgs: {quota-backend-bytes: '8192'}}"
		c.Commit("a quota in the wrong unit")
		refusedBy(t, c.Once(3), "etcd-quota")
		c.Components = "etcd: {extraArgs: {quota-backend-bytes: '33554432', max-request-bytes: '1024'}}"
		c.Commit("a limit in the wrong unit")
		pass := c.Once(4)
		contains(t, stepOf(t, pass, "configure etcd a").Error, "takes no writes", "put back")
		for _, name := range hosts {
			expect.Same(t, "0",
				c.On(name, "grep -c max-request-bytes /usr/local/lib/systemd/system/etcd.service || true"))
		}
		c.Components = smallQuota
		c.Apply("revert")
	})

	chapter(t, c, "members that run with such a quota are fixed", func(t *testing.T) {
		for _, name := range hosts {
			c.On(name, "sed -i s/=33554432/=8192/ /usr/local/lib/systemd/system/etcd.service; "+
				"systemctl daemon-reload; systemctl restart etcd")
			c.Eventually("etcd serves on "+name, func() error {
				return has(c.Etcdctl(name, "put k v 2>&1 || true"), "space exceeded")
			})
		}
		stepOf(t, c.Once(0), "disarm")
		takesWrites()
	})

	chapter(t, c, "an etcd that is full of history is freed, also after a restore", func(t *testing.T) {
		fill("same", "1048576")
		c.Start("snapshot", "save", "full").Exits(0)
		pass := c.Once(0)
		for _, name := range hosts {
			inOrder(t, pass, "compact", "defragment etcd "+name, "disarm")
		}
		takesWrites()
		c.Start("snapshot", "restore", "full", "--yes").Exits(0)
		expect.Same(t, "", c.Etcdctl("a", "alarm list"))
		takesWrites()
	})

	chapter(t, c, "an etcd that is full of data fails every pass until some is deleted", func(t *testing.T) {
		// The first defragmentations still find a little room, which smaller values take.
		for round, bytes := range []string{"1048576", "65536", "65536", "65536", "65536"} {
			fill(fmt.Sprintf("junk/%d/$i", round), bytes)
			if c.Start("reconcile", "--once").Wait() != 0 {
				break
			}
		}
		pass := c.Once(1)
		contains(t, pass.Error, "takes no writes")
		expect.Same(t, state.No, pass.Etcd.Writable)
		c.Etcdctl("a", "del --prefix junk/")
		c.Once(0)
		takesWrites()
		expect.Same(t, 0, len(c.Once(0).Steps))
	})

	chapter(t, c, "a quorum that is lost gets the ways back in their order", func(t *testing.T) {
		c.Each((*lab.Host).PowerOff, "b", "c")
		pass := c.Once(1)
		expect.Same(t, state.No, pass.Etcd.Quorum)
		expect.Same(t, []string{"members back", "etcd recover", "snapshot restore"},
			waysBack.FindAllString(pass.Error, -1))
	})
}

func wantUnknown(t *testing.T, pass state.Pass, hosts state.Result) {
	t.Helper()
	whole := string(expect.Must(json.Marshal(pass)))
	if waysBack.MatchString(whole) || strings.Contains(whole, "no quorum") ||
		!strings.Contains(pass.Error, "quorum is unknown") {
		t.Errorf("the pass takes unknown for no: %s", whole)
	}
	expect.Same(t, state.Unknown, pass.Etcd.Quorum)
	expect.Same(t, 0, len(pass.Steps))
	for _, host := range pass.Hosts {
		expect.Same(t, hosts, host.Result)
	}
}
