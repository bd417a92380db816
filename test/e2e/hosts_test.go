//go:build lab && long

package e2e

import (
	"strings"
	"testing"

	"keelson.dev/keelson/state"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

func TestLongHostChanges(t *testing.T) {
	c := drive.New(t, "a", "b", "c", "w", "spare")
	c.Put(drive.All, "a")
	c.Put("etcd", "b", "c")
	c.Put(drive.Worker, "w")
	c.Apply("create the cluster")
	c.Whole()
	node := func(name, path string) string { return c.Kubectl("get", "node", name, "-o", "jsonpath="+path) }

	chapter(t, c, "only Keelson's own labels and taints are removed", func(t *testing.T) {
		running := invocations(c, services, "w")
		c.Kubectl("label", "node", "w", "theirs=1")
		c.Kubectl("taint", "node", "w", "theirs=1:PreferNoSchedule")
		c.Hosts["w"] = drive.Entry{
			Roles: drive.Worker,
			More: `labels: {tier: web}, annotations: {note: "it's \"$(reboot)\"\n100%"}, taints: [{key: ours, ` +
				`value: x, effect: NoSchedule}]`,
		}
		c.Apply("label the worker")
		equal(t, "what it carries",
			node("w", "{.metadata.labels.tier} {.metadata.annotations.note} {.spec.taints[?(@.key=='ours')].value}"),
			"web it's \"$(reboot)\"\n100% x")
		c.Put(drive.Worker, "w")
		c.Apply("take it all off")
		equal(t, "what it carries",
			node("w", "{.metadata.labels.tier}{.metadata.annotations.note}{.metadata.labels.theirs} "+
				"{.spec.taints[*].key}"), "1 theirs")
		equal(t, "what runs", invocations(c, services, "w"), running)
	})

	chapter(t, c, "drift is repaired", func(t *testing.T) {
		others := invocations(c, "etcd kube-apiserver containerd", "a", "c")
		c.On("b", "systemctl stop etcd; systemctl disable -q kubelet")
		c.On("a", "echo junk >>/etc/kubernetes/scheduler.yaml")
		c.On("c", `printf '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.gpu]\nruntime_type = `+
			`"io.containerd.runc.v2"\n' >>/etc/containerd/config.toml`)
		c.Kubectl("delete", "node", "w")
		c.Kubectl("-n", "kube-system", "delete", "service", "kube-dns")
		c.Kubectl("cordon", "c")
		c.Once(0)
		equal(t, "the edit", c.On("a", "grep -c junk /etc/kubernetes/scheduler.yaml || true"), "0")
		equal(t, "the kubelet at boot", c.On("b", "systemctl show --value -p UnitFileState kubelet"), "enabled")
		equal(t, "another's runtime", c.On("c", "grep -c runtimes.gpu /etc/containerd/config.toml"), "1")
		equal(t, "another's cordon", node("c", "{.spec.unschedulable}"), "true")
		equal(t, "what else runs", invocations(c, "etcd kube-apiserver containerd", "a", "c"), others)
		c.Kubectl("-n", "kube-system", "get", "service", "kube-dns")
		c.Kubectl("uncordon", "c")
		c.Whole()
	})

	chapter(t, c, "a host puts its routes back by itself", func(*testing.T) {
		routes := c.On("w", "ip route show proto 75")
		c.On("w", "ip route flush proto 75; ip link set eth0 down; ip link set eth0 up")
		c.Eventually("the routes return", func() error { return has(c.On("w", "ip route show proto 75"), routes) })

		c.On("w", "systemctl kill -s STOP keelson-routes; ip route flush proto 75")
		c.Start("plan", "--exit-code").Exits(5, "routes")
		c.On("w", "systemctl kill -s CONT keelson-routes")
		c.Eventually("the routes return", func() error { return has(c.On("w", "ip route show proto 75"), routes) })
		c.Settled()
	})

	chapter(t, c, "a pause, a hold and a mask suspend repair", func(t *testing.T) {
		stopped := func() {
			t.Helper()
			equal(t, "kube-proxy", c.On("w", "systemctl is-active kube-proxy || true"), "inactive")
		}
		c.On("w", "systemctl stop kube-proxy; systemctl reset-failed")
		c.Start("pause", "--reason", "surgery").Exits(0)
		refusedBy(t, c.Once(3), "paused")
		c.Start("resume").Exits(0)
		c.Hosts["w"] = drive.Entry{Roles: drive.Worker, More: "hold: true"}
		equal(t, "the result", row(t, c.Apply("hold the worker"), "w").Result, state.HostHeld)
		stopped()
		c.On("w", "systemctl mask -q kube-proxy")
		c.Put(drive.Worker, "w")
		equal(t, "the result", row(t, c.Apply("let it go"), "w").Result, state.HostHeld)
		stopped()
		c.On("w", "systemctl unmask -q kube-proxy")
		equal(t, "the result", row(t, c.Once(0), "w").Result, state.HostChanged)
	})

	chapter(t, c, "workers only", func(t *testing.T) {
		running := invocations(c, services, "a", "b")
		c.Put("etcd, controlplane", "b")
		c.Put(drive.Worker, "spare")
		c.Commit("add a worker and a control plane")
		c.Start("reconcile", "--once", "--workers-only").Exits(0, "Left out", "add controlplane")
		equal(t, "what runs", invocations(c, services, "a", "b"), running)
		contains(t, c.On("a", "ip route show proto 75"), c.Machines["spare"].Address.String())
	})

	chapter(t, c, "roles change in place", func(t *testing.T) {
		running, uid := invocations(c, "etcd kubelet containerd", "a", "b"), node("a", "{.metadata.uid}")
		c.Put("etcd, worker", "a")
		c.Put("worker, loadbalancer", "w")
		c.More = "api: {endpoint: " + c.Machines["w"].Address.String() + ", extraNames: [api.lab.test]}"
		c.Apply("move the control plane, and add a balancer")
		contains(t, c.Kubeconfig(), "https://"+c.Machines["w"].Address.String()+":")
		c.Whole()
		c.Kubectl("--tls-server-name", "api.lab.test", "get", "nodes")
		equal(t, "what runs", invocations(c, "etcd kubelet containerd", "a", "b"), running)
		equal(t, "the Node", node("a", "{.metadata.uid}"), uid)
		equal(t, "the control plane",
			c.Kubectl("get", "nodes", "-l", "node-role.kubernetes.io/control-plane", "-o", "name"), "node/b")
		equal(t, "what is left of it", c.On("a",
			"ls /etc/kubernetes/pki /etc/keelson | grep -E 'apiserver|ca.key|sa.key|controlplane' || true"), "")

		c.Put("etcd", "a")
		inOrder(t, c.Apply("take the worker role"), "drain a", "remove worker a", "label a", "release a")
		equal(t, "the taint", node("a", "{.spec.taints[*].key}"), "node-role.kubernetes.io/etcd")
		equal(t, "what runs", invocations(c, "etcd kubelet containerd", "a", "b"), running)
		c.Whole()
	})

	chapter(t, c, "a changed address is the same host", func(t *testing.T) {
		member := c.Etcdctl("b", "member list | awk -F ', ' '$3 == \"c\" { print $1 }'")
		c.Each((*lab.Host).Readdress, "c")
		address := c.Machines["c"].Address.String()
		c.Apply("follow the host to its new address")
		contains(t, c.Etcdctl("b", "member list"), member+", started, c, https://"+address+":2380")
		contains(t, c.On("w", "ip route show proto 75"), address)
		c.Shows(address, "get", "node", "c", "-o", "jsonpath={.status.addresses[0].address}")
		c.Whole()
	})

	chapter(t, c, "a member that lost its data or its disk joins afresh", func(t *testing.T) {
		c.On("c", "systemctl stop etcd; rm /var/lib/etcd/member/wal/*")
		equal(t, "a start on no data",
			c.On("c", "systemctl start etcd 2>/dev/null || echo refused; ls /var/lib/etcd/member/wal"), "refused")
		inOrder(t, c.Once(0), "remove etcd c", "add etcd c")
		c.Each((*lab.Host).Reinstall, "a")
		contains(t, row(t, c.Once(4), "a").Cause, "keelson trust")
		c.Start("trust", "a", "--fingerprint", fingerprintOf(c, "a")).Exits(0)
		inOrder(t, c.Once(0), "remove etcd a", "add etcd a")
		c.Whole()
	})

	chapter(t, c, "where the replacement fails the old host stays", func(t *testing.T) {
		c.Boot("d")
		blank := footprints(c, "d")
		c.Must(c.Machines["d"].BlockPort(t.Context(), 2380))
		c.Drop("c")
		c.Put("etcd", "d")
		c.Commit("replace a member with one behind a firewall")
		pass := c.Once(4)
		contains(t, row(t, pass, "d").Cause, "port 2380 is blocked")
		equal(t, "the old host", row(t, pass, "c").Result, state.HostWaiting)
		untouched(c, blank)
		c.Drop("d")
		c.Put("etcd", "c")
		c.Apply("revert")
		c.Whole()
	})

	chapter(t, c, "a renamed worker needs approval", func(*testing.T) {
		c.Drop("spare")
		c.Hosts["renamed"] = drive.Entry{Roles: drive.Worker, Machine: "spare"}
		c.ApplyApproved("rename a worker", "host-renamed")
		c.Whole()
	})

	chapter(t, c, "work goes on around a host without SSH", func(t *testing.T) {
		c.Create(web("moved", 1, on("renamed")))
		available(c, "moved", 1)
		c.Must(c.Machines["spare"].BlockPort(t.Context(), 22))
		c.Hosts["a"] = drive.Entry{Roles: "etcd", More: "labels: {seen: yes}"}
		c.Commit("label another host")
		equal(t, "the result", row(t, c.Once(4), "renamed").Result, state.HostUnreachable)
		equal(t, "the label", node("a", "{.metadata.labels.seen}"), "yes")

		c.Drop("renamed")
		pass := c.Apply("remove the host")
		inOrder(t, pass, "drain renamed", "remove worker renamed")
		equal(t, "the result", row(t, pass, "renamed").Result, state.HostCleanupPending)

		loop := c.Start("reconcile", "--interval", "1h")
		c.Eventually("the loop's first pass", func() error { return has(loop.Output(), "Nothing to do") })
		c.On("spare", "systemctl restart kubelet")
		c.Shows("true", "get", "node", "renamed", "-o", "jsonpath={.spec.unschedulable}")
		loop.Terminate().Exits(0)
		c.Must(c.Machines["spare"].UnblockPort(t.Context(), 22))
		c.Once(0)
		c.Whole()
		equal(t, "the marker is there", strings.Contains(c.On("spare", "ls /etc /var/lib"), "keelson"), false)
	})

	chapter(t, c, "a host is cleaned and joins again in one pass", func(t *testing.T) {
		c.Put(drive.Worker, "spare")
		c.Apply("add a worker")
		c.Must(c.Machines["spare"].BlockPort(t.Context(), 22))
		c.Drop("spare")
		equal(t, "the result", row(t, c.Apply("remove it"), "spare").Result, state.HostCleanupPending)
		c.Must(c.Machines["spare"].UnblockPort(t.Context(), 22))
		c.Put(drive.Worker, "spare")
		inOrder(t, c.Apply("add it again"), "clean spare", "prepare spare", "verify spare")
		c.Whole()
	})
}
