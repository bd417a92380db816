//go:build lab && long

package e2e

import (
	"strings"
	"testing"

	"keelson.dev/keelson/test/internal/drive"
)

func TestLongMembership(t *testing.T) {
	c := drive.New(t, "a", "b", "c", "d", "e", "stranger")
	c.Put(drive.All, "a")
	c.Apply("create the cluster")
	writer := c.KeepWriting("a")

	chapter(t, c, "one, three, five", func(*testing.T) {
		c.Put("etcd", "b", "c")
		c.Apply("grow to three")
		c.Whole()
		c.Put("etcd", "d", "e")
		c.Apply("grow to five")
		c.Whole()
	})

	chapter(t, c, "a member that Keelson does not know is reported and kept", func(t *testing.T) {
		peer := "https://" + c.Machines["stranger"].Address.String() + ":2380"
		c.Eventually("add a member by hand", func() error {
			return has(c.Etcdctl("a", "member add stranger --learner --peer-urls "+peer+" 2>&1 || true"), "added")
		})
		contains(t, strings.Join(c.Once(0).Warnings, "\n"), c.Machines["stranger"].Address.String())
		id := c.Etcdctl("a", "member list | grep -F "+peer+" | cut -d , -f 1")
		c.Etcdctl("a", "member remove "+id)
	})

	chapter(t, c, "five, three, one", func(*testing.T) {
		c.Drop("d", "e")
		c.ApplyApproved("shrink to three", "mass-removal")
		c.Whole()
		c.Drop("b", "c")
		c.ApplyApproved("shrink to one", "mass-removal")
		c.Whole()
	})
	writer.Check()
}
