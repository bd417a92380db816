//go:build lab && long

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/test/internal/drive"
)

func TestLongOldCopies(t *testing.T) {
	c := drive.New(t, "a", "b", "c", "w")
	hosts := []string{"a", "b", "c", "w"}
	recipient, identity := ageKey(c)
	c.More = reimageHook(c)
	c.Put(drive.All, "a")
	c.Put(drive.Worker, "b")
	c.Hosts["c"] = drive.Entry{Roles: drive.Worker, More: "image: v1"}
	c.Commit("create the cluster")
	c.StartToKill(onceItSays("a: add etcd: done"), "reconcile", "--once").Exits(-1)
	halfCreated := copyOf(t, c.State)
	c.Once(0)
	c.Whole()
	createSecret(c)

	laptopState, laptopRepo := copyOf(t, c.State), copyOf(t, c.Repo)
	backup := filepath.Join(t.TempDir(), "backup.age")
	c.Start("state", "backup", backup, "--age-recipient", recipient).Exits(0)
	diskOfOneMember, err := c.Lab.CopyDisk(t.Context(), c.Machines["a"])
	c.Must(err)
	c.Hosts["c"] = drive.Entry{Roles: drive.Worker, More: "image: v2"}
	c.Apply("reimage c")
	c.Hosts["b"] = drive.Entry{Roles: "etcd, worker"}
	c.Hosts["c"] = drive.Entry{Roles: "etcd, worker", More: "image: v2"}
	c.Put(drive.Worker, "w")
	c.Apply("add two members and a worker")
	c.Whole()

	refused := func(t *testing.T, guard string, words []string, args ...string) {
		t.Helper()
		check := changesNothing
		if guard != "stale-state" && guard != "cloned-host" {
			// The state is the current one, and may have taken a request.
			check = changesOnlyEpochs
		}
		check(t, c, hosts, func() {
			pass := c.Once(3, args...)
			refusedBy(t, pass, guard)
			i := slices.IndexFunc(pass.Refusals, func(r state.Refusal) bool { return r.Guard == guard })
			contains(t, pass.Refusals[i].Message, words...)
		})
	}
	newerIs := func(state string) []string {
		return []string{"The newer copy is the state at " + state, "state recover"}
	}

	chapter(t, c, "a laptop with yesterday's state and checkout", func(t *testing.T) {
		refused(t, "stale-state", newerIs(c.State), "--state", laptopState, "--repo", laptopRepo)
		changesNothing(t, c, hosts, func() {
			for _, command := range [][]string{{"plan"}, {"destroy", "--yes"}, {"reboot", "b"}, {"certs", "rotate"}} {
				c.Start(append(command, "--state", copyOf(t, laptopState), "--repo", laptopRepo)...).Exits(3,
					"stale-state")
			}
		})
	})

	chapter(t, c, "a state from the middle of the creation", func(t *testing.T) {
		refused(t, "stale-state", newerIs(c.State), "--state", halfCreated)
	})

	chapter(t, c, "a checkout that was not pulled", func(t *testing.T) {
		refused(t, "stale-commit", []string{"The applied commit is the newer", "git pull"}, "--repo", laptopRepo)
	})

	chapter(t, c, "a force push that takes a worker away", func(t *testing.T) {
		head := c.Git("rev-parse", "HEAD")
		c.Git("reset", "-q", "--soft", "HEAD~")
		c.Drop("w")
		c.Commit("rewrite the last commit")
		refused(t, "stale-commit", []string{"force-pushed", "remove worker on w"})
		c.Git("reset", "-q", "--hard", head)
		c.Put(drive.Worker, "w")
		c.Once(0)
	})

	chapter(t, c, "an address that points at a clone", func(t *testing.T) {
		disk, err := c.Lab.CopyDisk(t.Context(), c.Machines["a"])
		c.Must(err)
		clone, err := c.Lab.StartFrom(t.Context(), disk, "clone")
		c.Must(err)
		c.Machines["clone"], c.Hosts["a"] = clone, drive.Entry{Roles: drive.All, Machine: "clone"}
		c.Commit("point at the clone")
		refused(t, "cloned-host", []string{"still runs at " + c.Machines["a"].Address.String(), "Power the copy off"})
		c.Must(clone.Destroy(t.Context()))
		c.Put(drive.All, "a")
		c.Apply("point at the host again")
		c.Whole()
	})

	chapter(t, c, "a disk from when its host was the whole of etcd", func(t *testing.T) {
		c.Kubectl("create", "configmap", "newer")
		c.Must(c.Machines["a"].RestoreDisk(t.Context(), diskOfOneMember))
		c.Once(0)
		c.Whole()
		c.Kubectl("get", "configmap", "newer")
	})

	chapter(t, c, "an older backup gives a state that is true", func(t *testing.T) {
		lost := c.State
		c.State = filepath.Join(t.TempDir(), "state")
		t.Cleanup(func() { c.State = lost })
		// Without the newest commit, only its Node tells of w.
		found := drive.Decode[reconcile.Recovery](
			c.Start("state", "recover", backup, "--age-identity", identity, "--repo", laptopRepo,
				"-o", "json").Exits(0))
		equal(t, "the hosts", strings.Join(found.Hosts, " "), "a b c w")
		refused(t, "paused", []string{"the state was recovered"})
		c.Start("resume").Exits(0)
		refused(t, "stale-commit", []string{"git pull"}, "--repo", laptopRepo)
		changesOnlyEpochs(t, c, hosts, func() { equal(t, "the steps of the first pass", len(c.Once(0).Steps), 0) })
		c.Whole()
		refused(t, "stale-state", newerIs(c.State), "--state", lost)
		c.Start("state", "backup", backup, "--state", lost, "--age-recipient", recipient).Exits(3, "out of date")
		stale := filepath.Join(t.TempDir(), "stale.age")
		c.Start("state", "backup", stale, "--state", lost, "--age-recipient", recipient).Exits(0)
		again := filepath.Join(t.TempDir(), "again")
		c.Start("state", "recover", stale, "--age-identity", identity, "--state", again).Exits(0)
		c.Start("resume", "--state", again).Exits(0)
		c.Start("state", "recover", "--state", lost, "--yes").Exits(0)
		c.Start("resume", "--state", lost).Exits(0)
	})

	chapter(t, c, "a colleague recovers beside a live loop", func(t *testing.T) {
		c.Once(0)
		loop := c.Start("reconcile", "--interval", "2s")
		c.Eventually("the loop runs", func() error {
			return has(c.Start("status").Exits(0).Output(), "looping")
		})
		looped := c.State
		c.State = filepath.Join(t.TempDir(), "state")
		t.Cleanup(func() { c.State = looped })
		c.Start("reconcile", "--once").Exits(3, "state recover")
		idle := copyOf(t, looped)
		c.Start("state", "recover").Exits(0, "fenced", "the state at "+looped, "paused")
		c.Start("pause", "--state", idle).Exits(3, "The newer copy is")
		c.Start("resume", "--state", idle).Exits(3, "The newer copy is")
		loop.Says("stale-state")
		c.Start("pause", "--state", looped).Exits(3, "The newer copy is")
		c.On("w", "systemctl stop kube-proxy")
		c.Start("reconcile", "--once").Exits(3, "paused")
		c.Start("reboot", "w", "--state", looped).Exits(3)
		equal(t, "what the fenced loop could have repaired",
			c.On("w", "systemctl is-active kube-proxy || true"), "inactive")
		loop.Terminate().Exits(0)
		c.Start("state", "recover", "--state", looped, "--yes").Exits(0)
		c.Start("resume", "--state", looped).Exits(0)
	})

	chapter(t, c, "the state's branch is moved back", func(t *testing.T) {
		c.Once(0)
		bare := t.TempDir()
		c.Git("init", "-q", "--bare", bare)
		branch := "git+file://" + bare + "#state"
		c.Env = append(c.Env, "KEELSON_AGE_IDENTITY="+identity)
		c.Start("state", "move", branch).Exits(0)
		c.State = branch
		c.Once(0)
		unpaused := c.Git("-C", bare, "rev-parse", "state")
		c.Start("pause", "--reason", "disk swap").Exits(0)
		c.Once(3)
		paused := c.Git("-C", bare, "rev-parse", "state")
		c.Git("-C", bare, "update-ref", "refs/heads/state", unpaused)
		c.On("w", "systemctl stop kube-proxy")
		refused(t, "stale-state", []string{"move the branch forward again"})
		c.Git("-C", bare, "update-ref", "refs/heads/state", paused)
		refused(t, "paused", []string{"disk swap"})
		c.Start("resume").Exits(0)
		c.Once(0)
		c.Whole()
		equal(t, "the Secret", secret(c), "swordfish")
	})
}
