//go:build lab

package e2e

import (
	"testing"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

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
			"configure controlplane cp-1")
		writer.Check()
		c.Whole()
	})

	chapter(t, c, "replace a healthy member and a worker in the design's order", func(t *testing.T) {
		writer := c.KeepWriting(planes...)
		c.Drop("cp-2", "w-1")
		c.Put(drive.Plane, "cp-4")
		c.Put(drive.Worker, "w-2")
		inOrder(t, c.Apply("replace hosts of every role"), "add etcd cp-4", "add controlplane cp-4", "add worker w-2",
			"verify w-2",
			"drain w-1", "remove worker w-1", "drain cp-2", "remove controlplane cp-2", "remove etcd cp-2")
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
