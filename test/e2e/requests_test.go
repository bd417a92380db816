//go:build lab && long

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/state"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

// closedWindow opens half a day from now.
func closedWindow() string {
	return fmt.Sprintf(`maintenance: {windows: [{start: %q, duration: 1h}]}`,
		time.Now().UTC().Add(12*time.Hour).Format("15:04"))
}

func requestOf(t *testing.T, c *drive.Cluster, kind state.RequestKind) state.Request {
	t.Helper()
	requests := statusOf(c).Requests
	if len(requests) != 1 || requests[0].Kind != kind {
		t.Fatalf("the requests are %+v, want one to %s", requests, kind)
	}
	return requests[0]
}

func TestLongRequests(t *testing.T) {
	c := drive.New(t, "cp", "w")
	c.Kubernetes = lab.OldKubernetesVersion
	c.Put(drive.Plane, "cp")
	c.Put(drive.Worker, "w")
	c.Apply("create the cluster")
	c.Whole()
	c.Start("snapshot", "save", "early").Exits(0)
	createSecret(c)

	chapter(t, c, "a restore that is killed before it begins never fires", func(t *testing.T) {
		// Its pass gets no further than its first look at the hosts.
		c.Must(c.Machines["w"].BlockPort(t.Context(), 22))
		restore := c.Start("snapshot", "restore", "early", "--yes")
		c.Eventually("the request is made", func() error { return has(c.Start("status").Exits(0).Output(), "restore") })
		equal(t, "it was killed", restore.Kill(), true)
		c.Must(c.Machines["w"].UnblockPort(t.Context(), 22))
		c.Settled()
		pass := c.Once(0)
		equal(t, "the steps", len(pass.Steps), 0)
		contains(t, strings.Join(pass.Warnings, "\n"), "was dropped")
		equal(t, "the later write", secret(c), "swordfish")
	})

	chapter(t, c, "nor does a destroy", func(t *testing.T) {
		c.Must(c.Machines["w"].BlockPort(t.Context(), 22))
		destroy := c.Start("destroy", "--yes")
		c.Eventually("its pass has taken it", func() error { return has(string(statusOf(c).Phase), "destroying") })
		equal(t, "it was killed", destroy.Kill(), true)
		c.Must(c.Machines["w"].UnblockPort(t.Context(), 22))
		c.Settled()
		equal(t, "the steps", len(c.Once(0).Steps), 0)
		c.Whole()
	})

	c.Kubernetes, c.More = lab.KubernetesVersion, closedWindow()
	c.Commit("upgrade in a window")
	c.Start("reconcile", "--once").Exits(3, "maintenance-window")

	chapter(t, c, "a reboot that waits is shown, and can be cancelled", func(t *testing.T) {
		boot := c.On("w", "cat /proc/sys/kernel/random/boot_id")
		c.Start("reboot", "w").Exits(3, "keelson cancel")
		id := requestOf(t, c, state.RequestReboot).ID
		c.Start("plan").Exits(0, id)
		c.Start("cancel", id).Exits(0)
		c.Once(3)
		equal(t, "the requests", len(statusOf(c).Requests), 0)
		equal(t, "a reboot is planned", strings.Contains(c.Start("plan").Exits(0).Output(), "reboot"), false)
		equal(t, "the boot", c.On("w", "cat /proc/sys/kernel/random/boot_id"), boot)
	})

	chapter(t, c, "beside a loop with work that waits, a request has its own exit code", func(t *testing.T) {
		loop := c.Start("reconcile")
		loop.Says("maintenance-window")
		c.Start("snapshot", "save", "beside").Exits(0, "beside")
		c.Start("certs", "rotate").Exits(0)
		kubeletsAre(t, c, lab.OldKubernetesVersion)

		c.Start("snapshot", "restore", "early", "--yes").Exits(0)
		loop.Terminate().Exits(0)
		c.Kubeconfig()
		equal(t, "what was written since", c.Kubectl("get", "secret", "word", "--ignore-not-found"), "")
		kubeletsAre(t, c, lab.OldKubernetesVersion)
		contains(t, c.Kubectl("get", "--raw", "/version"), lab.OldKubernetesVersion)
	})

	chapter(t, c, "nor does a restore with no loop run the upgrade", func(t *testing.T) {
		c.Start("snapshot", "restore", "beside", "--yes").Exits(0)
		equal(t, "the Secret", secret(c), "swordfish")
		kubeletsAre(t, c, lab.OldKubernetesVersion)
		contains(t, c.Kubectl("get", "--raw", "/version"), lab.OldKubernetesVersion)
		refusedBy(t, c.Once(3), "maintenance-window")
	})
}
