//go:build lab && long

package e2e

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

// atEveryBoundary kills as each step begins, once more while it runs again, and as it ends.
func atEveryBoundary(random *rand.Rand) drive.Moment {
	kills := map[string]int{}
	return func(line string) (time.Duration, bool) {
		match := stepLine.FindStringSubmatch(line)
		if match == nil {
			return 0, false
		}
		boundary, ended := match[1]+match[2], match[2] != ""
		kills[boundary]++
		if kills[boundary] == 2 && !ended {
			return time.Duration(random.Int64N(int64(time.Second))), true
		}
		return 0, kills[boundary] == 1
	}
}

func TestChaosInHostChanges(t *testing.T) { hostChangesUnder(t, atEveryBoundary) }

func TestChaosInMaintenance(t *testing.T) {
	random := rand.New(rand.NewPCG(*seed, 0))
	c := drive.New(t, "a", "b", "c", "w")
	blank := footprints(c, "a", "b", "c", "w")
	c.Kubernetes, c.Etcd = lab.OldKubernetesVersion, lab.OldEtcdVersion
	c.More = reimageHook(c) + "\nimage: first"
	c.Put(drive.Plane, "a")
	c.Put("etcd", "b", "c")
	c.Put(drive.Worker, "w")
	c.Apply("create the cluster")
	c.Kubeconfig()
	createSecret(c)
	survive := func(args ...string) {
		c.Helper()
		despiteKills(c, atEveryBoundary(random), args...)
		c.Whole()
		equal(t, "the Secret", secret(c), "swordfish")
	}

	chapter(t, c, "an upgrade", func(t *testing.T) {
		c.Kubernetes, c.Etcd = lab.KubernetesVersion, lab.EtcdVersion
		c.Commit("upgrade")
		survive("reconcile", "--once")
		kubeletsAre(t, c, lab.KubernetesVersion)
	})
	chapter(t, c, "a reboot", func(t *testing.T) {
		c.On("b", "touch /run/old-boot")
		survive("reboot", "b")
		equal(t, "a trace of the old boot", c.On("b", "ls /run/old-boot 2>/dev/null || true"), "")
	})
	chapter(t, c, "a rotation", func(*testing.T) {
		old := c.Kubeconfig()
		survive("certs", "rotate", "--ca", "--service-account-key", "--encryption-key", "--yes")
		rejected(c, old)
	})
	chapter(t, c, "a restore", func(*testing.T) {
		c.Start("snapshot", "save", "good").Exits(0)
		c.Kubectl("delete", "secret", "word")
		// A restore that is killed before it has stopped anything is dropped, so a person must ask again.
		for when := atEveryBoundary(random); statusOf(c).Restoring == ""; {
			c.StartToKill(when, "snapshot", "restore", "good", "--yes").Exits(-1)
		}
		survive("reconcile", "--once")
	})
	chapter(t, c, "a reimage", func(t *testing.T) {
		c.On("c", "touch /old-disk")
		c.Hosts["c"] = drive.Entry{Roles: "etcd", More: "image: second"}
		c.Commit("reimage a member")
		// A kill during the hook loses the host key that it prints, so a person must trust the new one.
		when := atEveryBoundary(random)
		c.Eventually("the reimage ends", func() error {
			p := c.StartToKill(when, "reconcile", "--once")
			if code := p.Wait(); code != 0 {
				c.Logf("exit %d\n%s", code, p.Log())
				if code != -1 {
					c.Start("trust", "c", "--fingerprint", fingerprintOf(c, "c")).Wait()
				}
				return errors.New(p.Output())
			}
			return nil
		})
		c.Whole()
		equal(t, "a trace of the old disk", c.On("c", "ls /old-disk 2>/dev/null || true"), "")
		delete(blank, "c")
	})
	chapter(t, c, "a destroy", func(*testing.T) {
		c.StartToKill(atEveryBoundary(random), "destroy", "--yes").Exits(-1)
		for when := atEveryBoundary(random); c.StartToKill(when, "destroy", "--yes").Wait() == -1; {
			c.Logf("killed")
		}
		c.Start("destroy", "--yes").Exits(0)
		untouched(c, blank)
	})
}
