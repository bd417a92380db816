//go:build lab

package e2e

import (
	"testing"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

// etcdServersOf gives the --etcd-servers of the API server that runs on the host.
func etcdServersOf(c *drive.Cluster, host string) string {
	c.Helper()
	return c.On(host, `ps -ww -o args= -C kube-apiserver | grep -oP -- '--etcd-servers=\K\S+' || true`)
}

func clientURLOf(c *drive.Cluster, member string) string {
	return "https://" + c.Machines[member].Address.String() + ":2379"
}

func TestControlPlaneChanges(t *testing.T) {
	planes := []string{"cp-1", "cp-2", "cp-3", "cp-4", "cp-5", "cp-6"}
	c := drive.New(t, append(planes, "w-1", "w-2")...)
	blank := footprints(c, "cp-2")
	c.Put(drive.Plane, "cp-1")
	c.Put(drive.Worker, "w-1")
	c.Apply("create the cluster")

	chapter(t, c, "grow from one member to three", func(t *testing.T) {
		writer := c.KeepWriting(planes...)
		c.Put(drive.Plane, "cp-2", "cp-3")
		inOrder(t, c.Apply("add two members"), "snapshot", "add etcd cp-2", "add etcd cp-3", "add controlplane cp-2",
			"verify cp-2")
		for _, name := range planes[:3] {
			equal(t, "the members that the API server uses on "+name, etcdServersOf(c, name), clientURLOf(c, name))
		}
		writer.Check()
		c.Whole()
	})

	chapter(t, c, "replace a healthy member and a worker in the design's order", func(t *testing.T) {
		writer := c.KeepWriting(planes...)
		c.Drop("cp-2", "w-1")
		c.Put(drive.Plane, "cp-4")
		c.Put(drive.Worker, "w-2")
		running := invocations(c, "kube-apiserver", "cp-1", "cp-3")
		pass := c.Apply("replace hosts of every role")
		// The worker joins beside the new control plane.
		inOrder(t, pass, "add etcd cp-4", "add controlplane cp-4", "verify cp-4", "drain cp-2")
		inOrder(t, pass, "add worker w-2", "verify w-2",
			"drain w-1", "remove worker w-1", "drain cp-2", "remove controlplane cp-2", "remove etcd cp-2")
		equal(t, "the API servers that stay", invocations(c, "kube-apiserver", "cp-1", "cp-3"), running)
		writer.Check()
		c.Whole()
		untouched(c, map[string]string{"cp-2": blank["cp-2"]})
		equal(t, "the data on the removed member", c.On("cp-2", "ls -A /var/lib/etcd"), "")
	})

	chapter(t, c, "without quorum a replacement is refused", func(t *testing.T) {
		running := invocations(c, "etcd kubelet", "cp-1")
		spare := footprints(c, "cp-5", "cp-6")
		c.Each((*lab.Host).PowerOff, "cp-3", "cp-4")
		c.Drop("cp-3", "cp-4")
		c.Put(drive.Plane, "cp-5", "cp-6")
		c.Commit("replace two dead members")
		refusedBy(t, c.Once(3), "etcd-quorum")
		untouched(c, spare)
		equal(t, "what runs", invocations(c, "etcd kubelet", "cp-1"), running)

		c.Each((*lab.Host).PowerOn, "cp-3", "cp-4")
		c.Drop("cp-5", "cp-6")
		c.Put(drive.Plane, "cp-3", "cp-4")
		c.Apply("revert")
		c.Whole()
	})
}
