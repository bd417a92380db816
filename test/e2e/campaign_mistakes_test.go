//go:build lab && long

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/state"
	"keelson.dev/keelson/test/internal/drive"
)

// This file has what people do wrong in the campaign: bad commits, and passes from old copies of the state.

// symptoms has the unit that each mistake restarts, and what the pass must say of it.
var symptoms = map[mistakeKind]struct {
	unit  string
	words []string
}{
	unknownFlag:     {"kube-apiserver", []string{"unknown flag: --no-such-flag", "has put back"}},
	wrongPauseImage: {"containerd", []string{"pods worked before this change", "images.pause", "has put back"}},
}

// commitAndRevert lets one pass fail on a bad commit, and kills the next as it tries again. So the revert may meet a
// host that has not been put back.
func (c *campaign) commitAndRevert(r round) {
	symptom, hosts := symptoms[r.mistake], r.before.hosts()
	running := map[string]string{}
	for _, name := range hosts {
		running[name] = invocations(c.Cluster, symptom.unit, name)
	}
	reachedOneHost := func(when string) {
		reached := slices.DeleteFunc(slices.Clone(hosts), func(name string) bool {
			return invocations(c.Cluster, symptom.unit, name) == running[name]
		})
		if len(reached) != 1 {
			c.broken("%s, %s has restarted on %v, want one host", when, symptom.unit, reached)
		}
	}

	bad := r.before
	bad.mistake = r.mistake
	c.describe(bad)
	c.Commit(string(r.mistake))
	c.Start("reconcile", "--once", "-o", "json").Exits(4, symptom.words...)
	reachedOneHost("after the bad commit")
	c.Shows("ok", "get", "--raw", "/readyz")

	again := c.StartToKill(func(line string) (time.Duration, bool) {
		return r.mistakeKill, stepLine.MatchString(line) && strings.Contains(line, ": configure")
	}, "reconcile", "--once")
	if again.Wait() == -1 {
		c.struck[killed]++
		again.Exits(-1)
	} else {
		again.Exits(4)
	}
	reachedOneHost("after the second try")

	c.describe(r.before)
	c.Git("revert", "--no-edit", "HEAD")
	c.Once(0)
	reachedOneHost("after the revert")
	c.Whole()
	for _, name := range hosts {
		c.same("the list of files with the mistake on "+name, c.On(name, `grep -lsE 'no-such-flag|puase' \
			/usr/local/lib/systemd/system/kube-apiserver.service /etc/containerd/config.toml || true`), "")
	}
	c.oneHostHoldsTheAddress(r.before)
}

// oldCopy is a state that the cluster has left behind, and the checkout that it is used with.
type oldCopy struct{ name, state, repo string }

// copiesAreRefused also watches the spares, which an old copy may take for members.
func (c *campaign) copiesAreRefused(t *testing.T, l layout, copies []oldCopy) {
	changesNothing(t, c.Cluster, slices.Concat(l.hosts(), l.spares()), func() {
		for _, old := range copies {
			t.Logf("a pass with the copy %s", old.name)
			p := c.Start("reconcile", "--once", "-o", "json", "--state", old.state, "--repo", old.repo)
			p.Exits(3, "The newer copy is the state at "+c.State)
			refusedBy(t, drive.Decode[state.Pass](p), "stale-state")
			c.copiesRefused++
		}
	})
	// None has shut the real state out.
	c.Settled()
}
