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
	joins := func(name string) {
		c.Boot(name)
		i.old.Join(name)
		c.Create(web(name, 1, on(name)))
		reaches(c, name, "guarded")
		c.Kubectl("delete", "deployment", name)
		c.Kubectl("drain", name, "--ignore-daemonsets")
		c.Each((*lab.Host).Destroy, name)
		c.Kubectl("delete", "node", name)
		i.old.Workers = i.old.Workers[:1]
	}
	chapter(t, c, "an undo from the middle, with kills", func(t *testing.T) {
		random := rand.New(rand.NewPCG(*seed, 0))
		i.survives(t, random, "adopt cp-2", "w-1", "cp-2")
		i.survives(t, random, "adopt undo")
	})
	chapter(t, c, "kubeadm joins a Node", func(*testing.T) { joins("w-2") })
	chapter(t, c, "an undo from the end", func(t *testing.T) {
		i.run(t, "adopt", all...)
		i.run(t, "adopt undo")
		i.reboot("cp-2")
	})
	chapter(t, c, "kubeadm joins another", func(*testing.T) { joins("w-3") })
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

// survives is run with a kill in each step. Plain passes carry the work on, but for an undo, after whose end they are
// refused.
func (i *inheritance) survives(t *testing.T, random *rand.Rand, command string, adopted ...string) {
	t.Helper()
	args, when := append(strings.Fields(command), "--yes"), atEachStep(random)
	again := []string{"reconcile", "--once"}
	if command == "adopt undo" {
		again = args
	}
	i.during(t, func() {
		kills := 0
		p := i.c.StartToKill(when, args...)
		for ; p.Wait() == -1; p = i.c.StartToKill(when, again...) {
			kills++
			p.Exits(-1)
		}
		// The last kill may have come just after the end of an undo.
		if !strings.Contains(p.Log(), "has been given back") {
			p.Exits(0)
		}
		equal(t, "a pass was killed", kills > 0, true)
		t.Logf("%s survived %d kills", command, kills)
	})
	i.standsWith(t, adopted...)
}

func TestLongAdoptWithKills(t *testing.T) {
	random := rand.New(rand.NewPCG(*seed, 0))
	i := inherit(t, kubeadm.Options{Planes: []string{"cp-1"}, Workers: []string{"w-1"}})
	c := i.c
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

	chapter(t, c, "an adoption", func(t *testing.T) { i.survives(t, random, "adopt", "cp-1", "w-1") })
	chapter(t, c, "an undo", func(t *testing.T) { i.survives(t, random, "adopt undo") })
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
		i.survives(t, random, "adopt finish", "cp-1", "w-1")
		i.finished(t, "cp-1", "w-1")
	})
}
