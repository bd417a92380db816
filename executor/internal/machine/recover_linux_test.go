//go:build lab

package machine

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"keelson.dev/keelson/executor/internal/etcd/etcdtest"
	"keelson.dev/keelson/executor/internal/wal"
	"keelson.dev/keelson/internal/expect"
)

// member is a real etcd on loopback.
type member struct {
	t                                *testing.T
	release, name, dir, client, peer string
	process                          *exec.Cmd
	output                           bytes.Buffer
}

func newMember(t *testing.T, release, name string) *member {
	address := etcdtest.Address()
	return &member{
		t: t, release: release, name: name, dir: t.TempDir(),
		client: fmt.Sprintf("http://%s:2379", address), peer: fmt.Sprintf("http://%s:2380", address),
	}
}

func (m *member) program(name string) string {
	cache := cmp.Or(os.Getenv("KEELSON_LAB_CACHE"), filepath.Join(expect.Must(os.UserCacheDir()), "keelson-lab"))
	return filepath.Join(cache, "artifacts", m.release, "linux-amd64", name)
}

func (m *member) start(state string, members ...*member) {
	var peers []string
	for _, other := range members {
		peers = append(peers, other.name+"="+other.peer)
	}
	ctx, cancel := context.WithTimeout(m.t.Context(), 3*time.Minute)
	m.output.Reset()
	process := exec.CommandContext(ctx, m.program("etcd"), "--name", m.name, "--data-dir", m.dir, "--pre-vote",
		"--logger", "zap", "--snapshot-count", "10", "--strict-reconfig-check=false",
		"--listen-client-urls", m.client, "--advertise-client-urls", m.client,
		"--listen-peer-urls", m.peer, "--initial-advertise-peer-urls", m.peer,
		"--initial-cluster", strings.Join(peers, ","), "--initial-cluster-state", state)
	process.Stderr, process.SysProcAttr = &m.output, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	expect.OK(m.t, process.Start())
	m.process = process
	m.t.Cleanup(func() {
		cancel()
		_ = process.Wait() // it reports the kill
	})
}

func (m *member) kill() {
	expect.OK(m.t, m.process.Process.Kill())
	_ = m.process.Wait() // it reports the kill
}

// ask repeats a command of etcdctl until it succeeds with this in its output.
func (m *member) ask(want string, args ...string) string {
	m.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for {
		args := append([]string{"--endpoints", m.client, "--command-timeout", "2s"}, args...)
		output, err := exec.CommandContext(m.t.Context(), m.program("etcdctl"), args...).CombinedOutput()
		if err == nil && strings.Contains(string(output), want) {
			return string(output)
		}
		if time.Now().After(deadline) {
			m.t.Fatalf("etcdctl %v: %v: %s", args, err, output)
		}
	}
}

func (m *member) log() wal.Log {
	m.t.Helper()
	files := strings.Fields(m.script(func(s *script) { s.call("list_log") }))
	log, err := wal.Read(files, func(name string) io.ReadCloser {
		return expect.Must(os.Open(filepath.Join(m.dir, "member", "wal", name)))
	})
	expect.OK(m.t, err)
	return log
}

func (m *member) try(calls func(*script)) (string, error) {
	s := &script{}
	s.set("etcd_dir", m.dir)
	// No unit is active, and none of this machine's may be touched.
	s.call("systemctl() { false; }")
	s.include("etcd", "recover")
	calls(s)
	return shell(m.t, m.t.TempDir(), s.text.String())
}

func (m *member) script(calls func(*script)) string {
	m.t.Helper()
	output, err := m.try(calls)
	if err != nil {
		m.t.Fatalf("%v: %s", err, output)
	}
	return output
}

func (m *member) recover(promote bool) {
	m.t.Helper()
	log := m.log()
	m.script(func(s *script) {
		s.callRecover("token", m.program("etcd"), m.program("etcdctl"), log, promote)
		s.call("rm() { case $2 in /run/*) ;; *) command rm \"$@\" ;; esac; }")
		s.call("restore_etcd token")
	})
	noted := m.script(func(s *script) { s.call("recovered_position token") })
	expect.Same(m.t, fmt.Sprintf(positionFormat, log.Cluster, log.Term, log.Index), noted)
	m.start("existing", m)
}

func eachRelease(t *testing.T, test func(t *testing.T, release string)) {
	for _, release := range []string{etcdtest.Etcd, etcdtest.OldEtcd} {
		t.Run(filepath.Base(release), func(t *testing.T) { test(t, release) })
	}
}

func TestARecoveryKeepsAcknowledgedWritesAndStopsOldMembers(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		a := newMember(t, release, "a")
		b := newMember(t, release, "b")
		c := newMember(t, release, "c")
		for _, m := range []*member{a, b, c} {
			m.start("new", a, b, c)
		}
		c.ask("OK", "put", "key-early", "value")
		c.kill()
		const writes = 15
		for i := range writes {
			a.ask("OK", "put", fmt.Sprint("key-", i), "value")
		}
		leader, follower := a, b
		if strings.Split(b.ask("", "endpoint", "status"), ", ")[4] == "true" {
			leader, follower = b, a
		}
		// The follower's log has this write, and not yet the news that it is committed.
		leader.ask("OK", "put", "key-last", "value")
		follower.kill()
		leader.kill()
		if follower.log().Compare(c.log().Position) <= 0 || follower.log().Cluster != c.log().Cluster {
			t.Fatalf("the follower's log ends at %+v, and that of the member that missed writes at %+v",
				follower.log(), c.log())
		}

		sums := func(pattern string) string {
			return follower.script(func(s *script) {
				s.call(`cd "$etcd_dir"/` + pattern + ` && cksum wal/*.wal snap/*`)
			})
		}
		before := sums("member")
		follower.recover(false)
		expect.Same(t, before, sums("member.removed-*"))
		expect.Same(t, writes+2, strings.Count(follower.ask("", "get", "--prefix", "key-"), "value"))
		expect.Same(t, 1, strings.Count(follower.ask("", "member", "list"), "\n"))

		// These two would be a quorum of the old cluster.
		leader.start("new", a, b, c)
		c.start("new", a, b, c)
		for _, old := range []*member{leader, c} {
			_ = old.process.Wait() // only its output says why it ended
			if !strings.Contains(old.output.String(), "permanently removed") {
				t.Errorf("%s was not told to stop:\n%s", old.name, old.output.String())
			}
		}
		follower.ask("OK", "put", "key-after", "value")
		expect.Same(t, writes+3, strings.Count(follower.ask("", "get", "--prefix", "key-"), "value"))
	})
}

func TestARecoveryWithALearner(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		voter, learner := newMember(t, release, "voter"), newMember(t, release, "learner")
		voter.start("new", voter)
		voter.ask("added", "member", "add", "learner", "--learner", "--peer-urls", learner.peer)
		learner.start("existing", voter, learner)
		// These put the learner into a snapshot of the log, where older releases overlook it.
		for i := range 15 {
			voter.ask("OK", "put", "key", fmt.Sprint("value-", i))
		}
		learner.ask("value-14", "get", "key", "--consistency", "s")
		learner.kill()
		voter.kill()
		for _, m := range []*member{voter, learner} {
			m.recover(true)
			m.ask("value-14", "get", "key")
			expect.Same(t, 1, strings.Count(m.ask(m.name, "member", "list"), "\n"))
			m.kill()
		}
	})
}

func TestARecoveryThatFailsChangesNothing(t *testing.T) {
	m := newMember(t, etcdtest.Etcd, "only")
	m.start("new", m)
	m.ask("OK", "put", "key", "value")
	m.kill()
	expect.OK(t,
		os.WriteFile(filepath.Join(m.dir, "member", "snap", "db"), bytes.Repeat([]byte("rubbish "), 4096), 0o600))
	log := m.log()
	output, err := m.try(func(s *script) {
		s.callRecover("token", m.program("etcd"), m.program("etcdctl"), log, false)
	})
	if err == nil || !strings.Contains(output, "etcd did not start on a copy of the data") {
		t.Fatalf("got %v: %s", err, output)
	}
	expect.Same(t, "member\n", m.script(func(s *script) { s.call(`ls "$etcd_dir"`) }))
	expect.Same(t, log.Position, m.log().Position)
}
