//go:build lab && long

package e2e

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"keelson.dev/keelson/state"
	"keelson.dev/keelson/test/internal/drive"
)

// backupHook does what /run/mode on its host says. Its children are hard to end.
const backupHook = `#!/bin/bash
! pgrep -f '^sleep 777' || touch /run/overlapped
case $(cat /run/mode 2>/dev/null) in
fail) set -x; : "$TOKEN"; echo "the backup $((6 * 7)) failed"; exit 7 ;;
hang) rm /run/mode; (trap '' TERM; setsid sleep 777 &); sleep 777 ;;
esac
`

const backupHooks = `hooks:
  - {name: backup, when: pre-remove, script: backup.sh, timeout: 10s, env: {TOKEN: {fromEnv: KEELSON_SECRET_TOKEN}}}
`

const installSlow = `mkdir -p /run/deb/DEBIAN
printf 'Package: slow\nVersion: 1\nArchitecture: all\nMaintainer: lab\nDescription: slow\n' >/run/deb/DEBIAN/control
dpkg-deb -b /run/deb /run/slow.deb; dpkg -i /run/slow.deb`

// shim puts a script before the host's own program of that name.
func shim(c *drive.Cluster, host, name, text string) {
	c.Helper()
	c.On(host, "cat >/usr/local/bin/"+name+" <<'END'\n#!/bin/sh\n"+text+"\nEND\nchmod +x /usr/local/bin/"+name)
}

func sleepers(c *drive.Cluster, host string) string {
	c.Helper()
	return c.On(host, "pgrep -af '^sleep 777' || true")
}

// killOnceAsleep kills a run of Keelson when something that it has started on b sleeps.
func killOnceAsleep(c *drive.Cluster, args ...string) {
	c.Helper()
	p := c.Start(args...)
	c.Eventually("a process sleeps", func() error {
		if p.Ended() {
			c.Fatalf("keelson has ended:\n%s%s", p.Log(), p.Output())
		}
		return has(sleepers(c, "b"), "sleep")
	})
	p.Kill()
}

func noneSleeps(c *drive.Cluster, host string) {
	c.Helper()
	c.Eventually("the processes end", func() error {
		if left := sleepers(c, host); left != "" {
			return errors.New(left)
		}
		return nil
	})
}

func etcdFilesOn(c *drive.Cluster, host string) string {
	c.Helper()
	return c.On(host,
		`find /var/lib/etcd /var/lib/etcd-snapshots \( -name db -o -name '*.db' \) 2>/dev/null | sort || true`)
}

func TestLongNothingIsLeftBehind(t *testing.T) {
	c := drive.New(t, "a", "b")
	c.Env = []string{"KEELSON_SECRET_TOKEN=sword'fish"}
	c.Write("backup.sh", backupHook)
	c.More = backupHooks
	c.Put(drive.All, "a")
	c.Put("etcd, worker", "b")
	const theirs = "/var/lib/etcd/member.removed-20200101T000000Z-abcd"

	chapter(t, c, "a creation is killed and at once run again", func(t *testing.T) {
		shim(c, "b", "ctr", `case $* in *"images import"*)
			! pgrep -f '^sleep 777' || touch /run/overlapped
			if mkdir /run/once; then trap '' TERM; sleep 777; fi ;;
			esac; exec /usr/bin/ctr "$@"`)
		c.Commit("create the cluster")
		killOnceAsleep(c, "reconcile", "--once")
		for _, step := range c.Once(0).Steps {
			equal(t, "the error of "+step.Action, step.Error, "")
		}
		equal(t, "what runs on",
			sleepers(c, "b")+c.On("b", "rm /usr/local/bin/ctr; ls /run/overlapped 2>/dev/null || true"), "")
	})

	chapter(t, c, "a package installation is not cut, and the next pass waits for it", func(t *testing.T) {
		c.On("a", installSlow)
		shim(c, "b", "apt-get",
			`case $* in *" install "*) sleep 777; set -e; echo run >>/run/installations; `+installSlow+` ;; esac`)
		c.More = backupHooks + "packages: {etcd: [slow]}"
		c.Commit("add a package")
		killOnceAsleep(c, "reconcile", "--once")
		next := c.Start("reconcile", "--once", "-o", "json")
		c.Eventually("the next pass waits", func() error {
			return has(c.On("b", "pgrep -a flock || true"), "flock -s")
		})
		c.Start("plan").Exits(0)
		c.On("b", "kill "+strings.Fields(sleepers(c, "b"))[0])
		equal(t, "its steps", len(drive.Decode[state.Pass](next.Exits(0)).Steps), 0)
		equal(t, "the installations", c.On("b", "cat /run/installations"), "run")
	})

	chapter(t, c, "probes that hang do not pile up", func(t *testing.T) {
		// The pod network's script runs it too, with other flags.
		shim(c, "b", "ip", `[ "$*" != "-o -batch -" ] || sleep 777; exec /usr/bin/ip "$@"`)
		killOnceAsleep(c, "plan")
		noneSleeps(c, "b")
		// This stands in for a probe that not even SIGKILL ends.
		c.On("b", "systemd-run -q --unit stuck -p Type=exec flock /run/systemd/system sleep 1000")
		c.Eventually("it has the lock", func() error {
			return has(c.On("b", "flock -n /run/systemd/system true || echo held"), "held")
		})
		contains(t, row(t, c.Once(4), "b").Cause, "an earlier probe hangs")
		equal(t, "what runs on", sleepers(c, "b"), "")
		c.On("b", "rm /usr/local/bin/ip; systemctl stop stuck")
	})

	chapter(t, c, "a failed backup stops the removal, and its output is a secret", func(t *testing.T) {
		c.On("b", "systemctl start keelson-snapshots.service; echo fail >/run/mode")
		c.Put(drive.Worker, "b")
		c.Commit("take etcd off b")
		c.Start("reconcile", "--once").Exits(4, `pre-remove hook "backup" failed`, "the backup 42 failed")
		contains(t, etcdFilesOn(c, "b"), "/member/snap/db", "/scheduled-")
		equal(t, "etcd on b", c.On("b", "systemctl is-active etcd"), "active")
		history := c.Start("state", "history", "--steps").Exits(0, "the backup 42 failed", "***").Output()
		equal(t, "the secret shows", strings.Contains(history, "fish"), false)
		c.Must(filepath.WalkDir(c.State, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() || strings.Contains(path, "/secrets/") {
				return err
			}
			text, err := os.ReadFile(path)
			equal(t, "the output is in "+path, strings.Contains(string(text), "backup 42"), false)
			return err
		}))
	})

	chapter(t, c, "a hook ends at its timeout, and with Keelson", func(t *testing.T) {
		c.On("b", "echo hang >/run/mode")
		contains(t, row(t, c.Once(4), "b").Cause, "past its timeout")
		equal(t, "what runs on", sleepers(c, "b"), "")
		c.On("b", "echo hang >/run/mode")
		killOnceAsleep(c, "reconcile", "--once")
		c.On("b", "echo fail >/run/mode")
		contains(t, row(t, c.Once(4), "b").Cause, "status 7")
		equal(t, "what is left", c.On("b", "ls -d /run/overlapped /var/lib/keelson-hook.* 2>/dev/null || true"), "")
	})

	chapter(t, c, "the data goes after a newer snapshot, but not through a mount", func(t *testing.T) {
		c.On("b", `rm /run/mode; mkdir -p `+theirs+`; touch `+theirs+`/db `+theirs+`/keelson-cluster-other
			mkdir -p /srv/data /var/lib/etcd/member.removed-0/volume; echo precious >/srv/data/file
			mount --bind /srv/data /var/lib/etcd/member.removed-0/volume`)
		contains(t, stepOf(t, c.Once(4), "purge b").Error, "still mounted")
		equal(t, "the volume",
			c.On("b", "cat /srv/data/file; umount /var/lib/etcd/member.removed-0/volume"), "precious")
		contains(t, etcdFilesOn(c, "b"), "/snap/db", "/scheduled-")
		c.Start("state", "show").Exits(0, "etcd data on former members")
		inOrder(t, c.Once(0), "snapshot", "purge b")
		equal(t, "what b keeps", etcdFilesOn(c, "b"), theirs+"/db")
		contains(t, etcdFilesOn(c, "a"), "/after-removal-")
		c.Settled()
	})

	chapter(t, c, "destroy", func(t *testing.T) {
		c.On("a", "echo fail >/run/mode")
		running := invocations(c, services, "a", "b")
		c.Start("destroy", "--purge", "--yes").Exits(1, "the cluster was not destroyed", "--skip-hooks")
		equal(t, "the steps afterwards", len(c.Once(0).Steps), 0)
		equal(t, "what runs", invocations(c, services, "a", "b"), running)

		c.Start("destroy").Exits(3, "It leaves etcd's data and snapshots on a;")
		c.Start("destroy", "--skip-hooks", "--yes").Exits(0, "a keeps etcd's data in /var/lib/etcd", "destroy --purge")
		contains(t, etcdFilesOn(c, "a"), "member.removed-", "/after-removal-")
		c.Start("destroy", "--purge", "--yes").Exits(0)
		equal(t, "what a keeps",
			c.On("a", "ls -A /var/lib/etcd; ls -d /var/lib/keelson* /var/lib/etcd-snapshots 2>/dev/null || true"), "")
		equal(t, "what b keeps", etcdFilesOn(c, "b"), theirs+"/db")
	})
}
