//go:build lab

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/state"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

// TestFromCommitToCluster has etcd and the control plane on hosts of their own.
func TestFromCommitToCluster(t *testing.T) {
	c := drive.New(t, "etcd-1", "cp-1", "w-1", "w-2", "w-3")
	first := []string{"etcd-1", "cp-1", "w-1", "w-2"}
	blank := footprints(c, "etcd-1", "cp-1", "w-1", "w-2", "w-3")
	c.Put("etcd", "etcd-1")
	c.Put("controlplane", "cp-1")
	c.Put(drive.Worker, "w-1", "w-2")
	c.Commit("create the cluster")

	chapter(t, c, "mistakes change nothing", func(t *testing.T) {
		mistakes(t, c)
		untouched(c, blank)
	})

	chapter(t, c, "create", func(t *testing.T) {
		c.Start("reconcile", "--once").Exits(0, "joined", "keelson kubeconfig")
		c.Whole()
		c.Create(web("server", 1, on("w-1")) + "---" + web("client", 1, on("w-2")))
		reaches(c, "client", "server")
		equal(t, "the pod's log", c.Kubectl("logs", "deploy/server"), "hello from server")
		contains(t, c.On("w-1", "systemctl show -p Wants multi-user.target"), "kubelet.service", "containerd.service")
		equal(t, "the control plane's taint",
			c.Kubectl("get", "node", "cp-1", "-o", "jsonpath={.spec.taints[*].effect}"), "NoSchedule")
	})

	chapter(t, c, "defaults are secure", func(t *testing.T) {
		createSecret(c)
		stored := c.Etcdctl("etcd-1", "get /registry/secrets/default/word | tr -cd '[:print:]'")
		contains(t, stored, "k8s:enc:secretbox")
		equal(t, "the Secret is readable in etcd", strings.Contains(stored, "swordfish"), false)
		equal(t, "the kubelet's answer to a stranger",
			c.On("w-1", "curl -sk -o /dev/null -w '%{http_code}' https://127.0.0.1:10250/pods"), "401")
		equal(t, "etcd's answer to a stranger",
			c.On("etcd-1", "curl -sk https://127.0.0.1:2379/version || echo refused"), "refused")
		text, err := os.ReadFile(filepath.Join(c.State, "state.json"))
		c.Must(err)
		equal(t, "state.json holds a key", strings.Contains(string(text), "PRIVATE KEY"), false)
	})

	chapter(t, c, "a second pass does nothing", func(t *testing.T) {
		running := invocations(c, services, first...)
		const sudoSessions = "journalctl --sync; journalctl -q _COMM=sudo | grep -c 'session opened'"
		before := c.On("w-1", "touch /run/before; "+sudoSessions)
		equal(t, "the outcome", c.Once(0).Outcome, state.Unchanged)
		equal(t, "the commands that it ran", c.On("w-1", "echo $(($("+sudoSessions+") - "+before+"))"), "1")
		head, hosts, _ := strings.Cut(c.File(), "hosts:\n")
		lines := strings.Split(strings.TrimSpace("." + hosts)[1:], "\n")
		slices.Reverse(lines)
		c.CommitText("reorder the hosts", head+"hosts:\n"+strings.Join(lines, "\n"))
		c.Settled()
		c.Start("plan", "--offline", "--exit-code").Exits(0)
		equal(t, "the outcome", c.Once(0).Outcome, state.Unchanged)
		equal(t, "what runs", invocations(c, services, first...), running)
		equal(t, "what was written", c.On("w-1", "find /etc /opt /usr/local /var/lib/keelson -newer /run/before"), "")
	})

	chapter(t, c, "another cluster's host is refused", func(t *testing.T) {
		running := invocations(c, services, "w-1")
		other := c.Sibling("other")
		other.Put(drive.All, "w-3")
		other.Put(drive.Worker, "w-1")
		other.Commit("take a host of the first cluster")
		refusedBy(t, other.Once(3), "foreign-host")
		equal(t, "what runs", invocations(c, services, "w-1"), running)
		untouched(c, map[string]string{"w-3": blank["w-3"]})
	})

	chapter(t, c, "the loop follows commits", func(t *testing.T) {
		loop := c.Start("reconcile", "--interval", "1h")
		says := func(text string) {
			t.Helper()
			c.Eventually("the loop says "+text, func() error { return has(loop.Output(), text) })
		}
		says("Nothing to do")
		c.Start("reconcile", "--once").Exits(3, "locked by another Keelson")

		bad := c.CommitText("misspell a key", strings.Replace(c.File(), "roles:", "rolse:", 1))
		says("Invalid cluster file at commit " + bad[:12])
		c.Put(drive.Worker, "w-3")
		c.Write("cluster.yaml", c.File())
		c.Start("status").Exits(0, "looping", `"roles"`)
		c.Must(c.NodesAre(first...))

		c.Commit("add a worker")
		c.Eventually("the join begins", func() error { return has(loop.Log(), "w-3: prepare") })
		c.Hosts["w-3"] = drive.Entry{Roles: drive.Worker, More: "labels: {commit: second}"}
		skipped := c.Commit("label it")
		c.Hosts["w-3"] = drive.Entry{Roles: drive.Worker, More: "labels: {commit: third}"}
		says("Applied at commit " + c.Commit("label it again")[:12])
		equal(t, "a pass ran on the commit in between", strings.Contains(loop.Output(), skipped[:12]), false)
		c.Must(c.NodesAre(append(first, "w-3")...))
		equal(t, "the label", c.Kubectl("get", "node", "w-3", "-o", "jsonpath={.metadata.labels.commit}"), "third")
		loop.Terminate().Exits(0)
		c.Start("state", "history").Exits(0, "invalid", "applied")
	})

	chapter(t, c, "a drain honours budgets", func(t *testing.T) {
		c.Create(web("guarded", 1, on("w-3")) + "---\n" + budget("guarded"))
		available(c, "guarded", 1)
		running := invocations(c, services, "w-3")
		c.Drop("w-3")
		c.More = "drain: {timeout: 3s}"
		c.Commit("remove a worker whose pod cannot go")
		contains(t, row(t, c.Once(4), "w-3").Cause, "default/guarded-", "guarded-budget")
		c.Must(c.NodesAre(append(first, "w-3")...))
		equal(t, "what runs", invocations(c, services, "w-3"), running)
	})

	chapter(t, c, "a removed worker is clean, and can join again", func(t *testing.T) {
		c.Kubectl("delete", "poddisruptionbudget", "guarded-budget")
		c.More = ""
		equal(t, "the result", row(t, c.Apply("give the drain its time"), "w-3").Result, state.HostRemoved)
		c.Whole()
		untouched(c, map[string]string{"w-3": blank["w-3"]})
		c.Put(drive.Worker, "w-3")
		c.Apply("add it again")
		reaches(c, "client", "guarded")
	})

	chapter(t, c, "the cluster survives a power cut without Keelson", func(*testing.T) {
		c.Each((*lab.Host).PowerOff, append(first, "w-3")...)
		c.Each((*lab.Host).PowerOn, append(first, "w-3")...)
		reaches(c, "client", "server")
		c.Settled()
	})
}

func mistakes(t *testing.T, c *drive.Cluster) {
	known, err := os.ReadFile(c.Lab.KnownHosts())
	c.Must(err)
	worker := c.Machines["w-1"]
	others := slices.DeleteFunc(strings.SplitAfter(string(known), "\n"), func(line string) bool {
		return strings.Contains(line, worker.HostKey())
	})
	file := filepath.Join(t.TempDir(), "known_hosts")
	c.Must(os.WriteFile(file, []byte(strings.Join(others, "")), 0o600))
	c.Start("reconcile", "--once", "--known-hosts", file).Exits(1, "w-1", "host key not trusted", "keelson trust")
	wrong := fmt.Sprintln(worker.Address, c.Machines["w-2"].HostKey())
	c.Must(os.WriteFile(file, []byte(strings.Join(others, "")+wrong), 0o600))
	c.Start("reconcile", "--once", "--known-hosts", file).Exits(1, "w-1", "host key not trusted")
	c.Start("trust", "w-1", "--known-hosts", file, "--yes").Exits(3, "has changed", "--fingerprint")
	c.Start("trust", "w-1", "--known-hosts", file, "--fingerprint", fingerprintOf(c, "w-1")).Exits(0)
	c.Start("plan", "--known-hosts", file, "--exit-code").Exits(5, "+ add worker")

	for user, problem := range map[string]string{"nobody-here": "SSH login refused", "guest": "cannot become root"} {
		c.Hosts["w-1"] = drive.Entry{Roles: drive.Worker, More: "ssh: {user: " + user + "}"}
		c.Commit("log in as " + user)
		c.Start("reconcile", "--once").Exits(1, "w-1", problem)
	}
	c.Put(drive.Worker, "w-1")
	c.Commit("log in as ops")

	artifacts, binaries := artifactsWithRelease(c, "tampered")
	var sums string
	for _, binary := range binaries {
		sums += strings.Repeat("0", 64) + "  " + filepath.Base(binary) + "\n"
	}
	c.Must(os.WriteFile(filepath.Join(filepath.Dir(binaries[0]), "SHA256SUMS"), []byte(sums), 0o644))
	c.Start("reconcile", "--once", "--artifacts", artifacts).Exits(1, "bad checksum")
}
