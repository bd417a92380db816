//go:build lab && long

package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/kubeadm"
	"keelson.dev/keelson/test/internal/lab"
)

func TestLongAdoptAndUndo(t *testing.T) {
	i := inherit(t, threePlanes())
	c, all := i.c, i.old.Hosts()
	const fault = "/run/systemd/system/kube-scheduler.service.d"

	chapter(t, c, "a host that fails goes back, and stops the others", func(t *testing.T) {
		for _, host := range i.old.Planes {
			c.On(host, "mkdir -p "+fault+`; printf '[Service]\nExecStart=\nExecStart=/bin/false\n' >`+fault+"/a.conf")
		}
		kubelets := func() (all []string) {
			for _, host := range i.old.Planes {
				all = append(all, invocations(c, "kubelet", host))
			}
			return all
		}
		before := kubelets()
		i.during(t, func() { c.Start("adopt", "--yes").Exits(4, "kube-scheduler") })
		i.standsWith(t, "w-1")
		untried := slices.DeleteFunc(kubelets(), func(now string) bool { return !slices.Contains(before, now) })
		equal(t, "the control-plane hosts that were left alone", len(untried), 2)
		for _, host := range i.old.Planes {
			c.On(host, "rm -r "+fault+"; systemctl daemon-reload")
		}
	})
	chapter(t, c, "an undo from the middle", func(t *testing.T) {
		i.run(t, "adopt cp-2", "w-1", "cp-2")
		i.run(t, "adopt undo")
		i.old.AwaitReady()
	})
	chapter(t, c, "an undo from the end", func(t *testing.T) {
		i.run(t, "adopt", all...)
		i.run(t, "adopt undo")
		i.reboot("cp-2")
	})
	chapter(t, c, "kubeadm joins a Node", func(*testing.T) {
		c.Boot("w-2")
		i.old.Join("w-2")
		c.Create(web("new", 1, on("w-2")))
		reaches(c, "new", "guarded")
	})
}

// atEachStep kills once in each step, at its start, within it or at its end.
func atEachStep(random *rand.Rand) drive.Moment {
	killed := map[string]bool{}
	return func(line string) (time.Duration, bool) {
		match := stepLine.FindStringSubmatch(line)
		if match == nil || killed[match[1]+match[2]] {
			return 0, false
		}
		killed[match[1]+match[2]] = true
		if match[2] != "" {
			return 0, true
		}
		return time.Duration(random.Int64N(int64(2 * time.Second))), true
	}
}

func TestLongAdoptWithKills(t *testing.T) {
	random := rand.New(rand.NewPCG(*seed, 0))
	i := inherit(t, kubeadm.Options{Planes: []string{"cp-1"}, Workers: []string{"w-1"}})
	c := i.c
	survive := func(t *testing.T, command string, adopted ...string) {
		t.Helper()
		args, when := append(strings.Fields(command), "--yes"), atEachStep(random)
		i.during(t, func() {
			kills := 0
			p := c.StartToKill(when, args...)
			for ; p.Wait() == -1; p = c.StartToKill(when, args...) {
				kills++
				p.Exits(-1)
			}
			p.Exits(0)
			equal(t, "a pass was killed", kills > 0, true)
			t.Logf("%s survived %d kills", command, kills)
		})
		i.standsWith(t, adopted...)
	}
	// cutPower stops Keelson and the control plane together, as soon as the test passes there.
	cutPower := func(test string, args ...string) {
		c.Helper()
		p := c.Start(args...)
		c.On("cp-1", fmt.Sprintf("timeout 300 sh -c 'until test %s; do sleep 0.01; done'", test))
		c.Each((*lab.Host).PowerOff, "cp-1")
		p.Kill()
		c.Each((*lab.Host).PowerOn, "cp-1")
		c.Start(args...).Exits(0)
		i.works()
	}

	chapter(t, c, "an adoption", func(t *testing.T) { survive(t, "adopt", "cp-1", "w-1") })
	chapter(t, c, "an undo", func(t *testing.T) { survive(t, "adopt undo") })
	chapter(t, c, "a power cut in a swap", func(t *testing.T) {
		cutPower("! -e /etc/kubernetes/manifests/etcd.yaml", "adopt", "--yes")
		i.standsWith(t, "cp-1", "w-1")
	})
	chapter(t, c, "a power cut on the way back", func(t *testing.T) {
		cutPower("! -e /var/lib/keelson/inherited/down", "adopt", "undo", "--yes")
		i.standsWith(t)
	})
	chapter(t, c, "the end", func(t *testing.T) {
		i.run(t, "adopt", "cp-1", "w-1")
		i.during(t, func() { despiteKills(c, atEachStep(random), "adopt", "finish", "--yes") })
		i.finished(t, "cp-1", "w-1")
	})
}
