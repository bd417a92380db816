//go:build lab && long

package e2e

import (
	"testing"

	"keelson.dev/keelson/state"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

func TestLongControlPlaneMoves(t *testing.T) {
	planes := []string{"cp-1", "cp-2", "cp-3", "cp-4", "cp-5", "cp-6"}
	c := drive.New(t, append(planes, "w-2")...)
	blank := footprints(c, "cp-1")
	c.Put(drive.Plane, "cp-1", "cp-3", "cp-4")
	c.Put(drive.Worker, "w-2")
	c.Apply("create the cluster")

	chapter(t, c, "replace the first host while it is off", func(t *testing.T) {
		writer := c.KeepWriting(planes...)
		c.Each((*lab.Host).PowerOff, "cp-1")
		c.Drop("cp-1")
		c.Put(drive.Plane, "cp-5")
		pass := c.Apply("replace the first host")
		inOrder(t, pass, "remove etcd cp-1", "add etcd cp-5", "remove controlplane cp-1")
		equal(t, "the result", row(t, pass, "cp-1").Result, state.HostCleanupPending)
		writer.Check()
		c.Whole()

		c.Each((*lab.Host).PowerOn, "cp-1")
		equal(t, "the result", row(t, c.Once(0), "cp-1").Result, state.HostRemoved)
		untouched(c, map[string]string{"cp-1": blank["cp-1"]})
		c.Whole()
	})

	chapter(t, c, "move the whole control plane after approval", func(t *testing.T) {
		writer := c.KeepWriting(planes...)
		c.Drop("cp-3", "cp-4", "cp-5")
		c.Put(drive.Plane, "cp-1", "cp-2", "cp-6")
		c.ApplyApproved("move to other hosts", "etcd-replaced")
		writer.Check()
		c.Whole()
		equal(t, "the API servers that the worker knows",
			c.On("w-2", "awk '$1 == \"server\" { print $2 }' /etc/keelson/proxy.cfg | xargs"), "cp-1 cp-2 cp-6")
		c.Create(web("after", 1, ""))
		available(c, "after", 1)
	})

	chapter(t, c, "an old job is refused", func(t *testing.T) {
		refusedBy(t, c.Once(3, "--ref", "HEAD~1"), "stale-commit")
	})

	chapter(t, c, "shrink from three members to one", func(*testing.T) {
		writer := c.KeepWriting(planes...)
		c.Drop("cp-1", "cp-2")
		c.ApplyApproved("keep one member", "mass-removal")
		writer.Check()
		c.Whole()
	})
}
